/** What an edit does to the tables that are being copied already. */

import type { Schemas } from "../../api/types";
import { namedBy, selector } from "./selection";
import { tableDraftOf } from "./tableDraft";

type Settings = Schemas["NewStream"];
type Options = Schemas["TableOptions"];

/** As text that does not depend on the order of keys, nor on whether what is not set is null or absent. */
function canonical(value: unknown): string {
  const isMap = (each: unknown) => Boolean(each) && typeof each === "object" && !Array.isArray(each);
  const tidied = (each: object) => Object.entries(each).filter(([, inner]) => inner != null);
  return JSON.stringify(value ?? null, (_, each) => (isMap(each) ? Object.fromEntries(tidied(each).sort()) : each));
}

/** All that decides which rows and values are copied. A column's new name does not. */
function contentOf(options: Options = {}): string {
  const {
    filter,
    key = [],
    sequence_column,
    exclude_columns = [],
    include_columns,
    columns = {},
  } = tableDraftOf(options);
  const mapped = Object.entries(columns)
    .filter(([, { type, mask }]) => type || mask)
    .map(([name, { type, mask, value }]) => [name, { type, mask, value }]);
  return canonical([
    filter || null,
    key,
    sequence_column || null,
    exclude_columns.toSorted(),
    include_columns?.toSorted() ?? null,
    Object.fromEntries(mapped),
  ]);
}

/** Those whose rows must be copied again. */
export function recopiedBy(before: Settings, after: Settings): string[] {
  const [wasChosen, isChosen] = [selector(before), selector(after)];
  return Object.keys({ ...before.tables, ...after.tables }).filter((name) => {
    const table = namedBy(name);
    const stays = table && wasChosen(table) && isChosen(table);
    return stays && contentOf(before.tables?.[name]) !== contentOf(after.tables?.[name]);
  });
}

/** A table keeps the partitioning and clustering that it was made with. */
export const changesLayout = (differences: { field: string }[]) =>
  differences.some(({ field }) => /(^|\.)target\.(partition|cluster_by)(\.|$)/.test(field));
