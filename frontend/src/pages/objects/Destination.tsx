import { Button, Group } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Columns3, KeyRound, Rows3 } from "lucide-react";
import { api, ok } from "../../api/client";
import { JOB } from "../../api/queries";
import type { Schemas, StreamObject } from "../../api/types";
import { Loaded } from "../../components/Loaded";
import { Empty, Panel } from "../../components/layout";
import { Pill } from "../../components/Status";
import { type Column, Table } from "../../components/Table";
import { MASKED } from "../streams/settings";

export interface ObjectPath {
  name: string;
  object: string;
}

const MAPPING: Column<Schemas["MappedColumn"]>[] = [
  {
    title: "Source column",
    cell: (each) => (
      <Group gap={6} wrap="nowrap">
        {each.name} {each.is_key && <KeyRound size={13} className="quiet" role="img" aria-label="Key" />}
      </Group>
    ),
  },
  { title: "Source type", cell: (each) => <code className="quiet">{each.source_type}</code> },
  {
    title: "Destination column",
    cell: (each) => (
      <Group gap={6}>
        {each.destination_name ?? <Pill tone="quiet">Left out</Pill>}
        {each.mask && <Pill tone="busy">{MASKED[each.mask]}</Pill>}
      </Group>
    ),
  },
  { title: "Destination type", cell: (each) => <code className="quiet">{each.destination_type}</code> },
];

export function ColumnMapping({ path, item }: { path: ObjectPath; item: StreamObject }) {
  const columns = useQuery({
    queryKey: ["columns", path, item.generation, item.columns],
    queryFn: () => ok(api.GET("/api/v1/streams/{name}/objects/{object}/destination/columns", { params: { path } })),
  });
  return (
    <Panel title="Columns" description="Each one's name and type, at both ends." flush>
      <Loaded query={columns} inset>
        {({ items }) => (
          <Table
            label="Columns"
            columns={MAPPING}
            items={items}
            keyOf={(each) => each.name}
            maxHeight="21rem"
            empty={<Empty icon={Columns3} title="They are mapped once it has started" />}
          />
        )}
      </Loaded>
    </Panel>
  );
}

export function RowPreview({ path }: { path: ObjectPath }) {
  const preview = useQuery({
    queryKey: [JOB, "preview", path],
    queryFn: () => ok(api.POST("/api/v1/streams/{name}/objects/{object}/destination/preview", { params: { path } })),
    enabled: false,
    gcTime: 0,
  });
  const isAsked = preview.isFetching || preview.isFetched;
  const action = (
    <Button variant="default" size="xs" onClick={() => preview.isFetching || preview.refetch()}>
      {isAsked ? "Read them again" : "Preview rows"}
    </Button>
  );
  const cell = (text: string | null | undefined) => (
    <div className={text === null ? "quiet small" : "clipped"} style={{ maxWidth: "22rem" }} title={text ?? undefined}>
      {text ?? <i>NULL</i>}
    </div>
  );
  return (
    <Panel
      title="Rows in the destination"
      description={
        preview.data?.note ??
        "Any 20, read when you ask, which is noted in the audit log. BigQuery may bill it for up to 1 GiB."
      }
      actions={action}
      flush
    >
      {isAsked && (
        <Loaded query={preview} working="A worker is reading the destination…" inset>
          {({ columns, rows }) => (
            <Table
              label="Rows in the destination"
              columns={columns.map((title, place) => ({ title, cell: (row: (string | null)[]) => cell(row[place]) }))}
              items={rows}
              keyOf={(_, index) => index}
              maxHeight="24rem"
              empty={<Empty icon={Rows3} title="The table has no rows" />}
            />
          )}
        </Loaded>
      )}
    </Panel>
  );
}
