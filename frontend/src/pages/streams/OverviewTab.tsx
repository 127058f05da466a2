import { Button, Group, SegmentedControl } from "@mantine/core";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { CirclePlay } from "lucide-react";
import { lazy, Suspense } from "react";
import { Link } from "react-router";
import { api, ok } from "../../api/client";
import { LIVE_MS, SLOW_MS } from "../../api/queries";
import type { Stream, Summary } from "../../api/types";
import { Loaded, Loading } from "../../components/Loaded";
import { Empty, Panel } from "../../components/layout";
import { Notice } from "../../components/Notice";
import { Problems } from "../../components/Problems";
import { lettersAddress, objectAddress, streamAddress, useListAddress } from "../../lib/addresses";
import { count, counted } from "../../lib/format";
import { useCan } from "../../shell/session";
import { problemsOf } from "../objects/backfills";
import { RecoveryFacts } from "../recovery/RecoveryFacts";
import { DiffersNotice } from "../verifications/DiffersNotice";
import { Events } from "./Events";
import { useStream } from "./StreamPage";

const Charts = lazy(() => import("./Charts"));
const MOST_PROBLEMS = 3;
const HALTS = { paused: "Paused, with their changes skipped", dropped: "Gone from the source" };
const RANGES: Record<string, number> = {
  "15m": 900,
  "1h": 3600,
  "6h": 21_600,
  "24h": 86_400,
  "7d": 604_800,
  "30d": 2_592_000,
};

export function NotStarted() {
  return (
    <Panel>
      <Empty icon={CirclePlay} title="This stream has not been started">
        Nothing has been made at either end. {useCan("operator") ? "Once you start it," : "Once an operator starts it,"}{" "}
        its tables and figures appear here.
      </Empty>
    </Panel>
  );
}

export function OverviewTab() {
  const { stream, summary } = useStream();
  const [{ range }, change] = useListAddress({ range: "15m" });
  const seconds = RANGES[range] ?? 900;
  const history = useQuery({
    queryKey: ["history", stream.name, seconds],
    queryFn: () =>
      ok(api.GET("/api/v1/streams/{name}/history", { params: { path: { name: stream.name }, query: { seconds } } })),
    refetchInterval: ({ state }) => Math.max(LIVE_MS, Math.min(60, state.data?.step_seconds ?? 0) * 1000),
    placeholderData: keepPreviousData,
  });
  if (stream.state === "not_started") return <NotStarted />;
  return (
    <>
      <Troubles stream={stream} summary={summary} />
      <Group justify="flex-end">
        <SegmentedControl
          aria-label="Time range"
          size="xs"
          data={Object.keys(RANGES)}
          value={range}
          onChange={(next) => change({ range: next })}
        />
      </Group>
      <Loaded query={history}>
        {(found) => (
          <Suspense fallback={<Loading />}>
            <Charts history={found} stream={stream} />
          </Suspense>
        )}
      </Loaded>
      {stream.last_recovery && (
        <Panel title="Last recovery">
          <RecoveryFacts recovery={stream.last_recovery} />
        </Panel>
      )}
      <Panel title="Latest events" actions={<Link to={`${streamAddress(stream.name)}/events`}>All events</Link>} flush>
        <Events stream={stream.name} query={{ limit: 6 }} />
      </Panel>
    </>
  );
}

/** The objects' errors, and the alerts that say something more. */
function Troubles({ stream, summary }: { stream: Stream; summary: Summary }) {
  const { name } = stream;
  const objects = useQuery({
    queryKey: ["troubled", name, summary.objects_with_problems],
    queryFn: () =>
      ok(
        api.GET("/api/v1/streams/{name}/objects", {
          params: { path: { name }, query: { has_problem: true, limit: MOST_PROBLEMS } },
        }),
      ),
    enabled: summary.objects_with_problems > 0,
    refetchInterval: SLOW_MS,
  }).data;
  const alerts = useQuery({
    queryKey: ["firing", name, summary.alerts],
    queryFn: () => ok(api.GET("/api/v1/alerts", { params: { query: { stream: name, resolved: false } } })),
    enabled: summary.alerts.length > 0,
    refetchInterval: SLOW_MS,
  }).data;
  const isShownElsewhere = (kind: string) =>
    /^(objects_|approval_needed|stream_failed|cleanup_stuck|log_unmeasured)/.test(kind);
  return (
    <>
      {alerts?.items
        .filter((alert) => !isShownElsewhere(alert.kind))
        .map((alert) => (
          <Notice key={alert.id} tone="warn" title={alert.message}>
            <p>{alert.fix}</p>
          </Notice>
        ))}
      {summary.dead_letters > 0 && (
        <Notice
          tone="warn"
          title={`The copy is incomplete: the destination would not take ${counted(summary.dead_letters, "row")}.`}
          actions={
            <Button component={Link} to={lettersAddress(name)} variant="default" size="xs">
              Show the dead letters
            </Button>
          }
        />
      )}
      <Problems
        problems={
          objects?.items.flatMap((item) =>
            item.name === stream.error?.object ? [] : problemsOf(item, stream).slice(0, 1),
          ) ?? []
        }
        actionsFor={(problem) => (
          <Button component={Link} to={objectAddress(name, problem.object ?? "")} variant="default" size="xs">
            Open the object
          </Button>
        )}
      />
      {objects?.items
        .filter((item) => item.verification_state === "different")
        .map((item) => (
          <DiffersNotice key={item.name} stream={name} object={item.name} />
        ))}
      {Object.entries(HALTS)
        .filter(([state]) => summary.object_states[state])
        .map(([state, title]) => (
          <Notice
            key={state}
            tone="warn"
            title={`${title}: ${counted(summary.object_states[state] ?? 0, "object")}.`}
            actions={
              <Button component={Link} to={`${streamAddress(name)}/objects?show=${state}`} variant="default" size="xs">
                Show the {state} objects
              </Button>
            }
          />
        ))}
      {objects && objects.total > MOST_PROBLEMS && (
        <Link to={`${streamAddress(name)}/objects?show=problems`}>
          All {count(objects.total)} objects with problems
        </Link>
      )}
    </>
  );
}
