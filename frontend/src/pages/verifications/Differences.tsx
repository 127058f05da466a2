import { NativeSelect } from "@mantine/core";
import { SearchX } from "lucide-react";
import { api, ok } from "../../api/client";
import type { Schemas } from "../../api/types";
import { Empty, Panel } from "../../components/layout";
import { PagedTable } from "../../components/PagedTable";
import { Pill } from "../../components/Status";
import type { Column } from "../../components/Table";
import { useListAddress } from "../../lib/addresses";
import { NOTHING, someOf, words } from "../../lib/format";
import type { Verification } from "./verification";

const FILTERS: Record<string, Schemas["DifferenceKind"][] | undefined> = {
  "Any kind": undefined,
  Missing: ["missing"],
  Extra: ["extra"],
  Different: ["different"],
};

const COLUMNS: Column<Schemas["DifferenceView"]>[] = [
  {
    title: "Kind",
    width: "8rem",
    cell: (each) => <Pill tone={each.is_repaired ? "quiet" : "bad"}>{words(each.kind)}</Pill>,
  },
  {
    title: "Key",
    cell: ({ key }) => (
      <code style={{ overflowWrap: "anywhere" }}>
        {Object.entries(key)
          .map(([name, value]) => `${name} = ${value ?? "NULL"}`)
          .join(", ")}
      </code>
    ),
  },
  {
    title: "Columns that differ",
    cell: (each) => someOf(each.columns, 20) || <span className="quiet">{NOTHING}</span>,
  },
  { title: "Repair", header: null, end: true, cell: (each) => each.is_repaired && <Pill tone="good">Repaired</Pill> },
];

export function Differences({ stream, found }: { stream: string; found: Verification }) {
  const [{ show }, change] = useListAddress({ show: "Any kind" });
  const [path, kind] = [{ name: stream, id: found.id }, FILTERS[show]];
  return (
    <Panel
      title="Differing rows"
      description="Only their keys are stored, and a masked key only as its hash."
      actions={
        <NativeSelect
          aria-label="Show"
          data={Object.keys(FILTERS)}
          value={show}
          onChange={(event) => change({ show: event.target.value })}
        />
      }
      flush
    >
      <PagedTable
        label="Differing rows"
        filters={{ ...path, kind, state: found.state }}
        fetch={(page) =>
          ok(
            api.GET("/api/v1/streams/{name}/verifications/{id}/differences", {
              params: { path, query: { kind, ...page } },
            }),
          )
        }
        columns={COLUMNS}
        keyOf={(each) => each.id}
        empty={<Empty icon={SearchX} title="No such rows" />}
      />
    </Panel>
  );
}
