import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Grid2x2 } from "lucide-react";
import { api, ok } from "../../api/client";
import { LIVE_MS } from "../../api/queries";
import type { Schemas, StreamObject } from "../../api/types";
import { Loaded } from "../../components/Loaded";
import { Empty, Panel } from "../../components/layout";
import { Status } from "../../components/Status";
import { type Column, Pager, pageOf, Table } from "../../components/Table";
import { useListAddress } from "../../lib/addresses";
import { count, counted, duration, NOTHING } from "../../lib/format";
import type { ObjectPath } from "./Destination";

type Chunk = Schemas["ChunkView"];

/** Each source bounds its chunks in its own way. Other kinds than a copy keep their working state there. */
function rangeOf({ kind, bounds }: Chunk): string {
  if (kind !== "copy") return "";
  const textOf = (value: unknown) => (Array.isArray(value) ? value.join(" · ") : JSON.stringify(value));
  const parts = Object.entries(bounds ?? {}).filter(([, value]) => value !== null);
  return parts.map(([name, value]) => `${name} ${textOf(value)}`).join(", ");
}

const KINDS: Record<Chunk["kind"], string> = {
  copy: "Copy",
  sweep: "Sweep",
  swap: "Swap tables",
  truncate: "Truncate",
  verify: "Verify",
};

const COLUMNS: Column<Chunk>[] = [
  { title: "Kind", cell: (chunk) => KINDS[chunk.kind] },
  {
    title: "State",
    cell: ({ state }) => <Status state={state} label={state === "held" ? "Needs approval" : undefined} />,
  },
  {
    title: "Range",
    cell: (chunk) => (
      <div className="clipped quiet small" style={{ maxWidth: "10rem" }} title={rangeOf(chunk)}>
        {rangeOf(chunk) || NOTHING}
      </div>
    ),
  },
  { title: "Rows", end: true, cell: (chunk) => count(chunk.rows) },
  { title: "Attempts", end: true, cell: (chunk) => chunk.attempts },
  {
    title: "Took",
    end: true,
    cell: ({ started_at, completed_at }) =>
      duration(started_at && completed_at ? (Date.parse(completed_at) - Date.parse(started_at)) / 1000 : null),
  },
];

export function Chunks({ path, item }: { path: ObjectPath; item: StreamObject }) {
  const [{ page }, change] = useListAddress({});
  const { state, chunks_done } = item.backfill;
  const query = { sort: "-id" as const, ...pageOf(page) };
  const chunks = useQuery({
    queryKey: ["chunks", path, query, state, item.is_sweeping, item.generation],
    queryFn: () => ok(api.GET("/api/v1/streams/{name}/objects/{object}/backfill/chunks", { params: { path, query } })),
    refetchInterval: state === "completed" && !item.is_sweeping ? false : LIVE_MS,
    placeholderData: keepPreviousData,
  });
  return (
    <Panel
      title="Chunks"
      description={`${chunks.data?.total ? `${counted(chunks_done, "chunk")} done. ` : ""}They are cut as a backfill goes; the latest is first.`}
      flush
    >
      <Loaded query={chunks} inset>
        {({ items, total }) => (
          <>
            <Table
              label="Chunks"
              columns={COLUMNS}
              items={items}
              keyOf={(chunk) => chunk.id}
              maxHeight="21rem"
              empty={<Empty icon={Grid2x2} title="No chunks" />}
            />
            <Pager page={page} total={total} onPage={change} />
          </>
        )}
      </Loaded>
    </Panel>
  );
}
