import type { Schemas, StreamObject } from "../../api/types";
import { count } from "../../lib/format";
import { percentOf } from "../streams/progress";

export type Verification = Schemas["VerificationView"];

export const CAUSES: Record<Verification["cause"], string> = {
  request: "On request",
  schedule: "On schedule",
  failover: "After a failover",
  unlogged_changes: "After unlogged changes",
};

export const isUnfinished = ({ state }: Verification) => ["pending", "running", "repairing"].includes(state);

export const differing = ({ missing, extra, different }: Verification) => missing + extra + different;

export const canBeVerified = ({ state, key }: StreamObject) =>
  ["flowing", "backfill_only"].includes(state) && Boolean(key?.length);

/** With too many differences to list, a repair has become a backfill already. */
export const canBeRepaired = ({ state, is_outdated, error }: Verification) =>
  state === "different" && !is_outdated && !["cannot_repair", "too_many_differences"].includes(error?.code ?? "");

/** Each end is read once. */
export const percentRead = (each: Verification) =>
  percentOf(each.source_rows + each.destination_rows, 2 * each.estimated_rows || null, false);

export function findingsOf(each: Verification): string {
  const kinds = (["missing", "extra", "different", "repaired"] as const).filter((kind) => each[kind]);
  return kinds.map((kind) => `${count(each[kind])} ${kind}`).join(", ");
}
