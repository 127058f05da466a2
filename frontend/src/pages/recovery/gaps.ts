import type { Problem, Schemas, Stream } from "../../api/types";

export type Choices = Schemas["RecoveryChoices"];
export type Start = NonNullable<Schemas["RecoverOptions"]["start"]>;

const GAP_CODES = [
  "slot_lost",
  "log_purged",
  "publication_lost",
  "source_replaced",
  "source_rewound",
  "failover_lost_commits",
  "log_given_up",
];

/** Why the log does not go on from the stream's checkpoint. */
export function gapOf({ error, checkpoint }: Stream): Problem | undefined {
  return error && GAP_CODES.includes(error.code) ? error : (checkpoint?.gap ?? undefined);
}

export const canRecover = (stream: Stream) => Boolean(stream.checkpoint) && !stream.deleting && !stream.backfill?.only;

/** Those that the source can serve, the safest first. */
export function startsOf({ gap, holds_checkpoint, next_available, obstacle }: Choices): Start[] {
  const checkpoint: Start[] = holds_checkpoint ? ["checkpoint"] : [];
  if (obstacle) return checkpoint;
  // With no gap, the next available position is the checkpoint.
  const next: Start[] = gap && next_available ? ["next_available"] : [];
  const given: Start[] = next_available ? ["position"] : [];
  return [...next, ...checkpoint, "latest", ...given];
}
