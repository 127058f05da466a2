import { Group, NativeSelect } from "@mantine/core";
import { SearchX } from "lucide-react";
import { api, ok } from "../../api/client";
import type { Schemas } from "../../api/types";
import { Empty, Panel } from "../../components/layout";
import { PagedTable } from "../../components/PagedTable";
import { Status } from "../../components/Status";
import { type Column, SearchBox } from "../../components/Table";
import { At } from "../../components/Time";
import { useListAddress } from "../../lib/addresses";
import { NOTHING, words } from "../../lib/format";

const OUTCOMES = [
  { value: "", label: "Any outcome" },
  { value: "done", label: "Done" },
  { value: "denied", label: "Denied" },
];

const COLUMNS: Column<Schemas["AuditView"]>[] = [
  { title: "Time", width: "11rem", cell: (each) => <At time={each.at} /> },
  {
    title: "Who",
    cell: (each) => (
      <>
        {each.actor ?? NOTHING}
        {each.token && <div className="quiet small">with token {each.token}</div>}
      </>
    ),
  },
  { title: "Action", cell: (each) => words(each.action) },
  {
    title: "Details",
    cell: ({ details, path }) => (
      <span className={details.length ? "" : "quiet"} style={{ overflowWrap: "anywhere" }}>
        {details.join(" ") || path}
      </span>
    ),
  },
  { title: "From", wideOnly: true, cell: (each) => <span className="quiet">{each.address}</span> },
  { title: "Outcome", end: true, cell: (each) => <Status state={each.outcome} /> },
];

export function AuditLog() {
  const [{ actor, outcome }, change] = useListAddress({ actor: "", outcome: "" });
  const filters = {
    actor: actor.trim().toLowerCase() || undefined,
    outcome: (outcome || undefined) as Schemas["Outcome"] | undefined,
  };
  const actions = (
    <Group gap="xs">
      <SearchBox label="A user's whole name" value={actor} onChange={(text) => change({ actor: text })} />
      <NativeSelect
        aria-label="Outcome"
        data={OUTCOMES}
        value={outcome}
        onChange={(event) => change({ outcome: event.target.value })}
      />
    </Group>
  );
  return (
    <Panel title="Audit log" description="Every change, test, sign-in and refusal." actions={actions} flush>
      <PagedTable
        label="Audit log"
        filters={filters}
        fetch={(page) => ok(api.GET("/api/v1/audit-log", { params: { query: { ...filters, ...page } } }))}
        columns={COLUMNS}
        keyOf={(each) => each.id}
        empty={<Empty icon={SearchX} title="No entry matches" />}
      />
    </Panel>
  );
}
