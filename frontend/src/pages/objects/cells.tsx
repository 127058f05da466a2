import { Group, Stack } from "@mantine/core";
import type { Stream, StreamObject } from "../../api/types";
import { Bar, Pill, Status, toneOf } from "../../components/Status";
import { Ago } from "../../components/Time";
import { duration, NOTHING, rate, words } from "../../lib/format";
import { percentOf } from "../streams/progress";

/** An object is `flowing` even while its stream is not, which would mislead beside a paused or failed one, and while it lacks rows. */
export function ObjectStatus({ item, stream }: { item: StreamObject; stream: Stream }) {
  const isHeld = item.state === "flowing" && stream.state !== "running";
  if (item.state === "flowing" && item.dead_letters) return <Status state="incomplete" />;
  if (item.state === "flowing" && item.is_sweeping && !isHeld) return <Status state="sweeping" />;
  return isHeld ? <Status state="waiting" /> : <Status state={item.state} />;
}

/** When a verification last found it equal, unless a later one did not. */
export function LastEqual({ item }: { item: StreamObject }) {
  if (item.verification_state === "different") return <Pill tone="bad">Differs</Pill>;
  return <Ago time={item.last_equal_at} never="Never" />;
}

export function BackfillProgress({ item, stream }: { item: StreamObject; stream: Stream }) {
  const { state, rows_done, estimated_rows } = item.backfill;
  if (state === "unsupported") return <span className="quiet">{NOTHING}</span>;
  const shown = state === "active" && stream.state !== "running" ? "waiting" : state;
  const percent = percentOf(rows_done, estimated_rows, state === "completed");
  return (
    <Stack gap={3}>
      <Group justify="space-between" gap={4} wrap="nowrap" className="small" data-tone={toneOf(shown)}>
        <span className="toned">{words(shown)}</span>
        {!["not_started", "completed", "failed"].includes(state) && <span className="quiet">{percent}%</span>}
      </Group>
      <Group>
        <Bar percent={percent} tone={toneOf(shown)} label={`Backfill of ${item.name}`} />
      </Group>
    </Stack>
  );
}

/** A rate that was measured before a pause is no rate now. A complete backfill keeps its average. */
export function paceOf({ backfill }: StreamObject, stream: Stream) {
  const isMoving = backfill.state === "active" && stream.state === "running";
  return {
    rate: rate(isMoving || backfill.state === "completed" ? backfill.rows_per_second || null : null),
    eta: duration(isMoving && backfill.eta_seconds !== null ? Math.ceil(backfill.eta_seconds) : null),
  };
}
