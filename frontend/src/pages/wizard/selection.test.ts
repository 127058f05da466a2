import { expect, test } from "vitest";
import {
  followsNewTables,
  namedBy,
  newTableOf,
  type Selection,
  selector,
  type TableName,
  withSchema,
  withTables,
} from "./selection";

const SCHEMAS = ["a", "ab", '"a.b"'];
const TABLES = ["t", "tmp_1", "tmp_2", '"x*"', '"say ""hi"""', "[x]"];
const ALL = SCHEMAS.flatMap((schema) => TABLES.map((table) => namedBy(`${schema}.${table}`) as TableName));
const PATTERNS = [
  "*.*",
  "a*.*",
  "*.tmp_*",
  "a.*",
  "ab.t*",
  '"a.b".*',
  '"a"."t"',
  "*.t",
  ...ALL.map((each) => each.name),
];

const chosenBy = (selection: Selection) => ALL.filter(selector(selection)).map((each) => each.name);

function seeded(seed: number) {
  let state = seed;
  const below = (limit: number) => {
    state = (state * 48_271) % 2_147_483_647;
    return state % limit;
  };
  return { below, some: <Item>(items: Item[], oneIn: number) => items.filter(() => below(oneIn) === 0) };
}

test.each([
  ["a.tmp_*", ["a.tmp_1", "a.tmp_2"]],
  ['a."x*"', ['a."x*"']],
  ["a.[x]", ["a.[x]"]],
  ["a.t*t", []],
  ["a.*m*_2", ["a.tmp_2"]],
  ["a*b.t", ["ab.t", '"a.b".t']],
  ["A.t", []],
])("%s is read as the server reads it", (pattern, names) => {
  expect(chosenBy({ include: [pattern], exclude: [] })).toEqual(names);
});

test("whatever the patterns, a tick changes only the tables that it is about, and drops no other exclusion", () => {
  for (let seed = 1; seed <= 1000; seed++) {
    const { below, some } = seeded(seed);
    const before = { include: some(PATTERNS, 6), exclude: some(PATTERNS, 9) };
    const [wasChosen, isOn, tables] = [selector(before), below(2) === 0, some(ALL, 5)];
    const wildcards = before.exclude.filter((pattern) => !namedBy(pattern));
    const isFree = selector({ include: ["*.*"], exclude: wildcards });
    function check(after: Selection, ticked: TableName[], isWanted: (table: TableName) => boolean) {
      expect(chosenBy(after), `seed ${seed}`).toEqual(
        ALL.filter((each) => isFree(each) && isWanted(each)).map((each) => each.name),
      );
      const kept = before.exclude.filter((pattern) => !ticked.some((each) => each.name === namedBy(pattern)?.name));
      expect(after.exclude, `seed ${seed}`).toEqual(expect.arrayContaining(kept));
    }
    check(withTables(before, tables, isOn), isOn ? tables : [], (each) =>
      tables.includes(each) ? isOn : wasChosen(each),
    );

    const { namespace } = ALL[below(ALL.length)] as TableName;
    const own = tables.filter((each) => each.namespace === namespace);
    const after = withSchema(before, namespace, own, isOn, ALL);
    check(after, own, (each) => (each.namespace === namespace ? own.includes(each) : wasChosen(each)));
    expect(followsNewTables(after, namespace), `seed ${seed}`).toBe(isOn && isFree(newTableOf(namespace)));
  }
}, 60_000);
