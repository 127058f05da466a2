import type { Summary } from "../../api/types";
import type { Tone } from "../../components/Status";
import { count, counted, duration } from "../../lib/format";

/** Totals are estimates, so only a backfill that is complete is at 100. */
export function percentOf(done: number, estimate: number | null, isComplete: boolean): number {
  return isComplete ? 100 : Math.min(99, Math.floor((100 * done) / Math.max(1, estimate ?? Number.POSITIVE_INFINITY)));
}

/** All of a stream's backfills as one. Undefined while none has been asked for. */
export function backfillOf({ backfill, state }: Summary): { percent: number; tone: Tone; text: string } | undefined {
  const { active = 0, pending = 0, failed = 0, stopped = 0, completed = 0, not_started = 0 } = backfill.states;
  const asked = active + pending + failed + stopped + completed;
  if (!asked) return undefined;
  const percent = percentOf(backfill.rows_done, backfill.estimated_rows, completed === asked);
  if (failed) return { percent, tone: "bad", text: `${count(failed)} failed` };
  if (active + pending) {
    const left = backfill.eta_seconds ? `${duration(Math.ceil(backfill.eta_seconds))} left` : undefined;
    return {
      percent,
      tone: state === "running" ? "busy" : "quiet",
      text: left ?? `${counted(active + pending, "table")} to go`,
    };
  }
  if (stopped) return { percent, tone: "warn", text: `${count(stopped)} stopped` };
  return { percent, tone: "good", text: not_started ? `${count(not_started)} not started` : "Complete" };
}

export const throughputOf = (summary: Summary) =>
  summary.state === "running" ? summary.recent_rows_per_second.at(-1) : undefined;
