/** One table's own settings, while they are being made. */

import type { Form, Schemas } from "../../api/types";
import { type Answers, answersOf, NO_ANSWERS } from "../../forms/answers";
import { layerOf } from "../../forms/layers";
import { counted } from "../../lib/format";
import { withoutEmpty } from "../../lib/yaml";
import { MASKED } from "../streams/settings";

type Options = Schemas["TableOptions"];
export type Mapping = Schemas["ColumnMapping"];

/** Unlike the API's, its `key` and `sequence_column` go by the source's names, so that they follow a rename. */
export type TableDraft = Omit<Options, "target"> & { target?: Answers };

export function mappingOf({ columns = {} }: Pick<Options, "columns"> = {}, column: string): Mapping {
  // A column can be called `constructor`.
  return (Object.hasOwn(columns, column) && columns[column]) || {};
}

export const isLeftOut = ({ exclude_columns, include_columns }: TableDraft, column: string) =>
  Boolean(exclude_columns?.includes(column) || (include_columns && !include_columns.includes(column)));

export const newNameOf = (table: TableDraft, column: string) => mappingOf(table, column).name || column;

export function withMapping(table: TableDraft, column: string, changes: Mapping): TableDraft {
  const mapping = tidied({ ...mappingOf(table, column), ...changes });
  const columns = Object.entries({ ...table.columns, [column]: mapping });
  return { columns: Object.fromEntries(columns.filter(([name]) => name !== column || Object.keys(mapping).length)) };
}

/** The server refuses `mask: null`, and takes a value only with the constant mask, where it may be empty. */
function tidied({ name, type, mask, value }: Mapping): Mapping {
  return {
    ...(name && { name }),
    ...(type && { type }),
    ...(mask && { mask }),
    ...(mask === "constant" && { value: value ?? "" }),
  };
}

export function tableDraftOf(options: Options, form?: Form | null): TableDraft {
  const renamed = Object.entries(options.columns ?? {});
  const sourceName = (name: string) => renamed.find(([, mapping]) => mapping.name === name)?.[0] ?? name;
  return {
    ...options,
    key: options.key?.map(sourceName),
    sequence_column: options.sequence_column && sourceName(options.sequence_column),
    target: form ? answersOf(form, options.target ?? {}) : NO_ANSWERS,
  };
}

export function optionsOf(table: TableDraft, form?: Form | null): Options {
  // The draft keeps the mapping of a column that was left out, in case it is brought back.
  const mapped = Object.entries(table.columns ?? {}).filter(([column]) => !isLeftOut(table, column));
  return withoutEmpty({
    ...table,
    columns: Object.fromEntries(mapped.map(([column, mapping]) => [column, tidied(mapping)])),
    filter: table.filter?.trim() && table.filter,
    key: table.key?.map((column) => newNameOf(table, column)),
    sequence_column: table.sequence_column && newNameOf(table, table.sequence_column),
    target: form ? layerOf(form, table.target ?? NO_ANSWERS) : {},
  });
}

/** For its row in the tree. */
export function tableNote(table: TableDraft = {}): string | undefined {
  const {
    exclude_columns: left = [],
    include_columns: only,
    columns = {},
    filter,
    key,
    sequence_column,
  } = optionsOf(table);
  const masked = Object.values(columns).filter((mapping) => mapping.mask).length;
  const hasMore =
    Object.values(columns).some((mapping) => mapping.name || mapping.type) ||
    key ||
    sequence_column ||
    Object.values(table.target?.values ?? {}).some(Boolean);
  const notes = [
    left.length && `${counted(left.length, "column")} left out`,
    only && `Only ${counted(only.length, "column")}`,
    masked && `${masked} masked`,
    filter && "Filtered",
    hasMore && "Own settings",
  ];
  return notes.filter(Boolean).join(" · ") || undefined;
}

export function columnNote({ name, type, mask }: Mapping): string | undefined {
  return [name && `As ${name}`, type, mask && MASKED[mask]].filter(Boolean).join(" · ") || undefined;
}
