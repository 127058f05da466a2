import { expect, test } from "vitest";
import type { Schemas } from "../../api/types";
import { dollars } from "../../lib/format";
import { changesLayout, recopiedBy } from "./consequences";
import { costliestFirst, totalsOf } from "./costs";
import { lossesOf } from "./losses";

test("the costliest come first, and a table with no estimate is counted as such", () => {
  const planned = (name: string, daily_usd?: number) => ({
    ...{ name, destination_table: name, key: [], estimated_rows: null },
    cost: daily_usd === undefined ? null : { daily_usd, backfill_usd: 1, basis: "", advice: null },
  });
  const objects = [planned("unknown"), planned("free", 0), planned("dear", 12)];
  expect(costliestFirst(objects).map((each) => each.name)).toEqual(["dear", "free", "unknown"]);
  expect(totalsOf(objects)).toMatchObject({ unknown: 1, backfillUsd: 2 });
  expect([0, 0.004, 1234.5, null].map(dollars)).toEqual(["$0.00", "< $0.01", "$1,234.50", "–"]);
});

test("an edit copies a table again if its rows or values change, and not for a new name", () => {
  const stream = (tables: Schemas["NewStream"]["tables"]) => ({
    name: "s",
    source: "a",
    destination: "b",
    include: ["s.*"],
    exclude: ["s.gone"],
    tables,
  });
  const before = stream({
    "s.renamed": { key: ["id"], filter: null, exclude_columns: ["a", "b"] },
    "s.unfiltered": { filter: "a = 1" },
  });
  const after = stream({
    "s.renamed": { key: ["pk"], columns: { id: { name: "pk" } }, exclude_columns: ["b", "a"] },
    "s.masked": { columns: { email: { mask: "hash" } } },
    "s.gone": { filter: "a = 1" },
  });
  expect(recopiedBy(before, after)).toEqual(["s.unfiltered", "s.masked"]);
  const fields = ["target.partition.by", "tables.s.t.target.cluster_by", "target.partition_decorator"];
  expect(fields.map((field) => changesLayout([{ field }]))).toEqual([true, true, false]);
});

test("each destructive choice is told, with the tables that differ", () => {
  expect(lossesOf({ target: { existing_rows: "keep" } })).toEqual([]);
  const tables = {
    "s.kept": { target: { existing_rows: "keep" } },
    "s.plain": {},
    "s.trimmed": { target: { existing_rows: "run_sql", existing_rows_sql: "DELETE" } },
  } as const;
  expect(lossesOf({ target: { existing_rows: "drop" }, tables })).toEqual([
    { text: "Destination tables that exist, but for those of s.kept, s.trimmed, will lose all their rows." },
    { text: "For s.trimmed, destination tables that exist will have your SQL run on them.", sql: "DELETE" },
  ]);
});
