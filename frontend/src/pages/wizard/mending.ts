/** Where in the wizard a problem is mended. */

import type { Problem } from "../../api/types";
import { fieldErrors } from "../../components/Problems";
import type { Making, Step, StreamDraft } from "./draft";
import type { TableDraft } from "./tableDraft";

export interface Place {
  step: Step;
  /** Whose own settings are opened there. */
  table?: string;
}

/** By the start of a problem's field or code. */
const STEPS: [RegExp, Step][] = [
  [/^(target|destination_|dataset_|partition_|costly_table)/, "destination"],
  [/^(include|exclude|tables|no_tables|pattern_|unknown_(table|column)|key_column|would_remove)/, "tables"],
  [/^(source_options|publication_|slot_)/, "source"],
  [/^(backfill|alerts|policies|recovery|verify|approvals)/, "backfill"],
];
const OF_ONE_TABLE = /^(mapping_unfit|key_unfit|target_unfit|unknown_column|costly_table|partition_outside_window)$/;

export function placeOf(problem: Problem, draft: StreamDraft): Place | undefined {
  const table = tableOf(problem, draft);
  const step = table ? "tables" : STEPS.find(([start]) => start.test(problem.field ?? problem.code))?.[1];
  return step && { step, table };
}

function tableOf({ field, code, object }: Problem, draft: StreamDraft): string | undefined {
  if (!field) return (OF_ONE_TABLE.test(code) && object) || undefined;
  // A name holds dots, so it cannot be told from the path alone.
  return Object.keys(draft.tables).find((name) => `${field}.`.startsWith(`tables.${name}.`));
}

/** What the review said of a table, less what has been changed since. `errors` go by their paths within it. */
export function refusedOf({ refused, draft }: Pick<Making, "refused" | "draft">, name: string) {
  const [now = {}, then = {}] = [draft.tables[name], refused?.of.tables[name]];
  const isSame = (path: string) => {
    const setting = path.split(".")[0] as keyof TableDraft | "";
    return setting ? now[setting] === then[setting] : draft.tables[name] === refused?.of.tables[name];
  };
  const errors = Object.entries(fieldErrors(refused, `tables.${name}.`)).filter(([path]) => isSame(path));
  const problems = refused?.problems.filter((each) => !each.field && each.object === name && isSame("")) ?? [];
  return { errors: Object.fromEntries(errors), problems };
}
