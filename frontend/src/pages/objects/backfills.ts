import type { Problem, Schemas, StreamObject } from "../../api/types";

export type BackfillState = Schemas["BackfillState"];
export type Action = "start" | "stop";

const APPLIES: Record<Action, BackfillState[]> = {
  start: ["not_started", "stopped", "failed", "completed"],
  stop: ["pending", "active"],
};

export const applies = (action: Action, state: BackfillState) => APPLIES[action].includes(state);

/** The backfill's error comes first: it is the later one, and says why the way back failed. */
export function problemsOf({ name, error, backfill }: StreamObject): Problem[] {
  const found = [backfill.error, error?.message === backfill.error?.message ? null : error];
  return found.flatMap((problem) => (problem ? { ...problem, object: name } : []));
}
