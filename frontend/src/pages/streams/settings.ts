import type { Schemas } from "../../api/types";

/** The server's own, for a stream that has not been stored yet. */
export const BACKFILL_DEFAULTS: Required<Schemas["BackfillOptions"]> = {
  auto: true,
  exclude: [],
  only: false,
  method: "incremental",
  chunk_rows: 100_000,
  max_tasks: 4,
  max_rows_per_second: null,
};
export const ALERT_DEFAULTS = { lag_seconds: 300, retained_log_bytes: 10 * 2 ** 30, failing_seconds: 60 };

const BOTH = {
  value: "both",
  title: "Existing rows, and changes",
  description: "Each table is backfilled while its changes flow. Nothing is locked.",
  options: { auto: true, only: false },
};
export const MODES = [
  BOTH,
  {
    value: "changes",
    title: "Changes only",
    description: "Existing rows are left out until you start a table's backfill yourself.",
    options: { auto: false, only: false },
  },
  {
    value: "once",
    title: "Existing rows, once",
    description: "The stream then ends. It reads no log, and makes nothing at the source.",
    options: { auto: true, only: true, exclude: undefined },
  },
];

export const METHODS = [
  {
    value: "incremental",
    title: "In chunks",
    description: "Short reads, several at once. After a stop it goes on where it was.",
  },
  {
    value: "full_dump",
    title: "In one snapshot",
    description: "One long read of each table, which starts over if it is interrupted.",
  },
];

export const MASKED = { hash: "Hashed", nullify: "Always NULL", constant: "Constant" };

export function modeOf({ auto = true, only = false }: Schemas["BackfillOptions"]) {
  return MODES.find(({ options }) => options.auto === auto && options.only === only) ?? BOTH;
}

/** With the defaults in place of what is not set. */
export function filled<Values extends object>(defaults: Values, given: object = {}): Values {
  return { ...defaults, ...Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)) };
}
