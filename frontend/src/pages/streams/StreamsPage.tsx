import { Button, Group, NativeSelect, Stack, Text } from "@mantine/core";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Plus, SearchX, Waypoints } from "lucide-react";
import { Link } from "react-router";
import { api, ok } from "../../api/client";
import { LIVE_MS } from "../../api/queries";
import type { Summary } from "../../api/types";
import { Loaded } from "../../components/Loaded";
import { Empty, Page, Panel } from "../../components/layout";
import { Bar, Pill } from "../../components/Status";
import { type Column, Pager, pageOf, SearchBox, Table } from "../../components/Table";
import { approvalsAddress, lettersAddress, streamAddress, useListAddress } from "../../lib/addresses";
import { count, counted, duration, NOTHING, rate, size } from "../../lib/format";
import { ALERTS } from "../../lib/kinds";
import { useCan } from "../../shell/session";
import { backfillOf, throughputOf } from "./progress";
import { StreamStatus } from "./StreamStatus";

const FILTERS: Record<string, Summary["state"][] | undefined> = {
  "Any state": undefined,
  Running: ["starting", "running"],
  Failed: ["failed", "failed_permanently"],
  Paused: ["draining", "paused"],
  "Not started": ["not_started"],
  Completed: ["completed"],
};

const COLUMNS: Column<Summary>[] = [
  {
    title: "Stream",
    sort: "name",
    cell: ({ name, source, destination }) => (
      <>
        <Link to={streamAddress(name)}>{name}</Link>
        <div className="quiet small">
          {source} → {destination}
        </div>
      </>
    ),
  },
  { title: "State", sort: "state", cell: (each) => <StreamStatus stream={each} /> },
  {
    title: "Freshness",
    end: true,
    cell: (each) => (
      <span className="toned" data-tone={each.alerts.includes("stream_lagging") ? "bad" : undefined}>
        {duration(each.state === "completed" ? null : each.freshness_seconds)}
      </span>
    ),
  },
  {
    title: "Throughput",
    end: true,
    cell: (each) => (
      <Group gap="xs" justify="flex-end" wrap="nowrap">
        <Sparkline values={each.recent_rows_per_second} />
        <span style={{ minWidth: "3.4rem" }}>{rate(throughputOf(each))}</span>
      </Group>
    ),
  },
  { title: "Objects", end: true, wideOnly: true, cell: (each) => count(each.objects || null) },
  { title: "Retained log", end: true, wideOnly: true, cell: (each) => size(each.retained_log_bytes) },
  { title: "Backfill", width: "15%", cell: (each) => <Backfill summary={each} /> },
  { title: "Problems", width: "20%", cell: (each) => <Troubles summary={each} /> },
];

export function StreamsPage() {
  const [{ q, state, sort, page }, change] = useListAddress({ q: "", state: "Any state", sort: "name" });
  const query = { q: q || undefined, state: FILTERS[state], sort: sort as "name", ...pageOf(page) };
  const streams = useQuery({
    queryKey: ["overview", query],
    queryFn: () => ok(api.GET("/api/v1/overview", { params: { query } })),
    refetchInterval: LIVE_MS,
    placeholderData: keepPreviousData,
  });
  const canEdit = useCan("operator");
  const create = (label: string) =>
    canEdit && (
      <Button component={Link} to="/new/stream" leftSection={<Plus size={16} />}>
        {label}
      </Button>
    );
  if (streams.data?.total === 0 && !streams.isPlaceholderData && !query.q && !query.state) {
    return (
      <Page title="Streams">
        <Panel>
          <Empty icon={Waypoints} title="No streams yet" action={create("Create your first stream")}>
            A stream copies tables from a database, and then keeps the copy up to date from its log.{" "}
            {canEdit
              ? "The wizard connects to both ends, and checks them before anything is made."
              : "An operator can create one."}
          </Empty>
        </Panel>
      </Page>
    );
  }
  const filters = (
    <Group gap="xs">
      <SearchBox label="Search streams" value={q} onChange={(text) => change({ q: text })} />
      <NativeSelect
        aria-label="State"
        data={Object.keys(FILTERS)}
        value={state}
        onChange={(event) => change({ state: event.target.value })}
      />
    </Group>
  );
  return (
    <Page title="Streams" actions={create("New stream")}>
      <Panel flush actions={filters}>
        <Loaded query={streams} inset>
          {({ items, total }) => (
            <>
              <Table
                label="Streams"
                columns={COLUMNS}
                items={items}
                keyOf={(each) => each.name}
                sorting={{ sort, onSort: (next) => change({ sort: next }) }}
                empty={<Empty icon={SearchX} title="No stream matches" />}
              />
              <Pager page={page} total={total} onPage={change} />
            </>
          )}
        </Loaded>
      </Panel>
    </Page>
  );
}

function Sparkline({ values }: { values: number[] }) {
  const [width, height, highest] = [72, 22, Math.max(...values)];
  if (values.length < 2 || !highest) return null;
  const points = values.map(
    (value, index) => `${(index * width) / (values.length - 1)},${height - 1 - (value * (height - 2)) / highest}`,
  );
  return (
    <svg width={width} height={height} aria-hidden="true" data-wide-only>
      <polyline points={points.join(" ")} fill="none" stroke="var(--accent)" strokeWidth={1.5} strokeLinejoin="round" />
    </svg>
  );
}

function Backfill({ summary }: { summary: Summary }) {
  const backfill = backfillOf(summary);
  if (!backfill) return <span className="quiet">{NOTHING}</span>;
  return (
    <Stack gap={3}>
      <span className="small">
        {backfill.percent}% <span className="quiet">· {backfill.text}</span>
      </span>
      <Group>
        <Bar {...backfill} label={`Backfill of ${summary.name}`} />
      </Group>
    </Stack>
  );
}

function Troubles({ summary }: { summary: Summary }) {
  const { error, holdup, objects_with_problems: objects } = summary;
  const alerts = summary.alerts.filter((kind) => !kind.startsWith("objects_") && !(error && kind === "stream_failed"));
  if (!error && !holdup && !objects && !alerts.length) return <span className="quiet">None</span>;
  return (
    <Group gap={4}>
      {(error || holdup) && (
        <Text
          size="xs"
          lineClamp={2}
          className="toned"
          data-tone={error ? "bad" : "quiet"}
          title={error?.message ?? holdup ?? ""}
        >
          {error?.message ?? holdup}
        </Text>
      )}
      {objects > 0 && (
        <Link to={`${streamAddress(summary.name)}/objects?show=problems`}>
          <Pill tone="bad">{counted(objects, "object")}</Pill>
        </Link>
      )}
      {summary.dead_letters > 0 && (
        <Link to={lettersAddress(summary.name)}>
          <Pill tone="warn">{counted(summary.dead_letters, "dead letter")}</Pill>
        </Link>
      )}
      {alerts.map((kind) => (
        <Link key={kind} to={kind === "approval_needed" ? approvalsAddress(summary.name) : streamAddress(summary.name)}>
          <Pill tone="warn">{ALERTS[kind]}</Pill>
        </Link>
      ))}
    </Group>
  );
}
