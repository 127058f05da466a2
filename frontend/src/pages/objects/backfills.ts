import type { Problem, Stream, StreamObject } from "../../api/types";

export type Action = "start" | "stop";

const isIn = (item: StreamObject, ...states: StreamObject["backfill"]["state"][]) =>
  states.includes(item.backfill.state);

/** A backfill of it would find rows in its destination table. */
export const wasCopied = (item: StreamObject) => item.backfill.completed_at !== null || item.state === "parked";

/** A second backfill has failed. Stopping that one leaves the first standing. */
export const hasEarlierCopy = (item: StreamObject) =>
  isIn(item, "failed") && item.state === "flowing" && wasCopied(item);

/** Those of a selection that the action is done to. */
export function targetsOf(action: Action, items: StreamObject[]): StreamObject[] {
  if (action === "stop") return items.filter((item) => isIn(item, "pending", "active") || hasEarlierCopy(item));
  const present = items.filter((item) => item.state !== "dropped");
  // Copying a finished table again must be asked for on its own, never as a side effect of a wide selection.
  if (present.every((item) => isIn(item, "completed"))) return present;
  return present.filter((item) => isIn(item, "not_started", "stopped", "failed"));
}

export const applies = (action: Action, item: StreamObject) => targetsOf(action, [item]).length > 0;

export function labelOf(action: Action, item: StreamObject): string {
  if (action === "stop") return hasEarlierCopy(item) ? "Keep the earlier copy" : "Stop backfill";
  return isIn(item, "completed") ? "Backfill again" : "Start backfill";
}

/** One whose backfill is pending has been resumed already. */
export const canResume = (item: StreamObject, stream: Stream) =>
  stream.error?.object === item.name || (["paused", "parked"].includes(item.state) && !isIn(item, "pending"));

export const canRebuild = (item: StreamObject) =>
  item.generation !== null && !["dropped", "left_out"].includes(item.state);

export const canPause = (item: StreamObject, stream: Stream) =>
  canRebuild(item) && item.state !== "paused" && !stream.backfill?.only;

/** Any other has a backfill to finish, or needs a whole one. */
export const canBackfillSome = (item: StreamObject) =>
  ["flowing", "backfill_only"].includes(item.state) && isIn(item, "completed", "not_started");

/** The latest first. An object with no key stops its whole stream, which then holds the error. */
export function problemsOf({ name, error, backfill, sweep_error }: StreamObject, stream: Stream): Problem[] {
  const found = [backfill.error, stream.error?.object === name ? stream.error : null, error, sweep_error].filter(
    (each) => each !== null,
  );
  const distinct = new Map(found.map((problem) => [problem.message, { ...problem, object: name }]));
  return [...distinct.values()];
}
