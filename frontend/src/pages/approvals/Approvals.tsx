import { SegmentedControl } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Stamp } from "lucide-react";
import { Link } from "react-router";
import { api, ok } from "../../api/client";
import { LIVE_MS } from "../../api/queries";
import { Empty, Page, Panel } from "../../components/layout";
import { PagedTable } from "../../components/PagedTable";
import { Status } from "../../components/Status";
import { type Column, Table } from "../../components/Table";
import { Ago } from "../../components/Time";
import { objectAddress, streamAddress, useListAddress } from "../../lib/addresses";
import { words } from "../../lib/format";
import { useStream } from "../streams/StreamPage";
import { type Approval, extentOf, WORK } from "./approval";
import { Decision } from "./Decision";

const FILTERS: Record<string, Approval["state"][] | undefined> = {
  All: undefined,
  Pending: ["pending"],
  Decided: ["approved", "declined", "withdrawn"],
};

const OWNER: Column<Approval> = {
  title: "Object",
  cell: ({ stream, object }) => (
    <>
      <Link to={objectAddress(stream, object)}>{object}</Link>
      <div className="small">
        <Link to={streamAddress(stream)}>{stream}</Link>
      </div>
    </>
  ),
};
const COLUMNS: Column<Approval>[] = [
  {
    title: "Work, and why it waits",
    width: "45%",
    cell: (each) => (
      <>
        <p>
          <b>{words(WORK[each.kind].noun)}.</b> {each.message}
        </p>
        <p className="quiet small">{extentOf(each)}</p>
      </>
    ),
  },
  { title: "Asked", wideOnly: true, cell: (each) => <Ago time={each.created_at} /> },
  {
    title: "Decision",
    cell: ({ state, decided_at, decided_by }) => (
      <>
        <Status state={state} tone={state === "pending" ? "warn" : undefined} />
        {decided_at && (
          <div className="quiet small">
            {decided_by ? `By ${decided_by}` : "No longer needed"}, <Ago time={decided_at} />
          </div>
        )}
      </>
    ),
  },
  { title: "Actions", header: null, end: true, cell: (each) => <Decision approval={each} /> },
];

export function ApprovalsPage() {
  return (
    <Page title="Approvals" subtitle="Work that would delete or spend much waits here for a person.">
      <Approvals />
    </Page>
  );
}

export const ApprovalsTab = () => <Approvals stream={useStream().stream.name} />;

function Approvals({ stream }: { stream?: string }) {
  const [{ show }, change] = useListAddress({ show: "All" });
  const filters = { stream, state: FILTERS[show] };
  return (
    <Panel
      flush
      actions={
        <SegmentedControl
          aria-label="Show"
          data={Object.keys(FILTERS)}
          value={show}
          onChange={(next) => change({ show: next })}
        />
      }
    >
      <PagedTable
        label="Approvals"
        filters={filters}
        fetch={(page) => ok(api.GET("/api/v1/approvals", { params: { query: { ...filters, ...page } } }))}
        refreshMs={LIVE_MS}
        columns={[OWNER, ...COLUMNS]}
        keyOf={(each) => each.id}
        empty={
          <Empty
            icon={Stamp}
            title={show === "Decided" ? "Nothing has been decided yet" : "Nothing waits for approval"}
          >
            Tailrace asks before it backfills, rebuilds or verifies a large table by itself, and before it sweeps many
            rows away. The limits are among a stream's settings.
          </Empty>
        }
      />
    </Panel>
  );
}

/** One object's, if it has any. */
export function DecidedApprovals({ stream, object }: { stream: string; object: string }) {
  const query = { stream, object, state: FILTERS.Decided, limit: 10 };
  const items = useQuery({
    queryKey: ["approvals", query],
    queryFn: () => ok(api.GET("/api/v1/approvals", { params: { query } })),
    refetchInterval: 2 * LIVE_MS,
  }).data?.items;
  if (!items?.length) return null;
  return (
    <Panel title="Approvals" flush>
      <Table label="Approvals" columns={COLUMNS} items={items} keyOf={(each) => each.id} />
    </Panel>
  );
}
