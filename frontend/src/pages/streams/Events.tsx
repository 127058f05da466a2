import { NativeSelect } from "@mantine/core";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { History } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { api, ok } from "../../api/client";
import { LIVE_MS } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { Loaded } from "../../components/Loaded";
import { Empty, Panel } from "../../components/layout";
import { Pill } from "../../components/Status";
import { type Column, Pager, pageOf, Table } from "../../components/Table";
import { At } from "../../components/Time";
import { objectAddress, useListAddress } from "../../lib/addresses";
import { words } from "../../lib/format";
import { EVENTS, type EventKind } from "../../lib/kinds";
import { useStream } from "./StreamPage";

type Event = Schemas["EventView"];

const TROUBLE = (Object.keys(EVENTS) as EventKind[]).filter((kind) => EVENTS[kind][1] === "bad");
const FILTERS: Record<string, EventKind[] | undefined> = {
  "All events": undefined,
  Problems: TROUBLE,
  Backfills: ["backfill_requested", "backfill_stopped", "backfill_failed", "backfill_completed"],
  "Tables and columns": [
    "object_added",
    "object_removed",
    "object_left_out",
    "object_parked",
    "object_paused",
    "object_resumed",
    "schema_changed",
    "columns_restored",
    "table_prepared",
  ],
  Verifications: ["verified", "verification_failed"],
  Approvals: ["approval_needed", "approval_decided"],
  "Gaps and recoveries": ["gap_found", "recovered"],
  "Dead letters": ["rows_rejected", "dead_letters_retried", "dead_letters_discarded"],
  "Edits, starts and pauses": ["created", "edited", "started", "pausing", "paused", "resumed", "deleting"],
};

function Label({ kind, code }: Event) {
  const [label, tone = "quiet"] = EVENTS[kind];
  if (kind === "verified" && code === "different") return <Pill tone="bad">Found different</Pill>;
  return <Pill tone={tone}>{kind === "schema_changed" && code ? words(code) : label}</Pill>;
}

export function EventsTab() {
  const { stream } = useStream();
  const [{ show, page }, change] = useListAddress({ show: "All events" });
  return (
    <Panel
      flush
      actions={
        <NativeSelect
          aria-label="Show"
          data={Object.keys(FILTERS)}
          value={show}
          onChange={(event) => change({ show: event.target.value })}
        />
      }
    >
      <Events
        stream={stream.name}
        query={{ kind: FILTERS[show], ...pageOf(page) }}
        after={(total) => <Pager page={page} total={total} onPage={change} />}
      />
    </Panel>
  );
}

interface Props {
  stream: string;
  query: { kind?: EventKind[]; object?: string; limit: number; offset?: number };
  empty?: ReactNode;
  after?: (total: number) => ReactNode;
}

export function Events({ stream, query, empty, after }: Props) {
  const events = useQuery({
    queryKey: ["events", stream, query],
    queryFn: () => ok(api.GET("/api/v1/streams/{name}/events", { params: { path: { name: stream }, query } })),
    refetchInterval: 2 * LIVE_MS,
    placeholderData: keepPreviousData,
  });
  const columns: Column<Event>[] = [
    { title: "Time", width: "11rem", cell: (each) => <At time={each.at} /> },
    { title: "Event", width: "10rem", cell: (each) => <Label {...each} /> },
    {
      title: "What happened",
      cell: ({ kind, object, message }) => (
        <>
          {object && !query.object && (
            <>
              <Link to={objectAddress(stream, object)}>{object}</Link>:
            </>
          )}{" "}
          {kind.startsWith("alert_") ? message.replace(/^\w+: /, "").replace(/^\w+/, words) : message}
        </>
      ),
    },
    { title: "By", end: true, cell: (each) => each.actor ?? <span className="quiet">Tailrace</span> },
  ];
  return (
    <Loaded query={events} inset>
      {({ items, total }) => (
        <>
          <Table
            label="Events"
            columns={columns}
            items={items}
            keyOf={(each) => each.id}
            empty={empty ?? <Empty icon={History} title="No such events" />}
          />
          {after?.(total)}
        </>
      )}
    </Loaded>
  );
}
