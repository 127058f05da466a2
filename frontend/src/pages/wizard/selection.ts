/** A stream's `include` and `exclude`, read as the server reads them, and edited by ticking boxes. */

export interface Selection {
  include: string[];
  exclude: string[];
}

export interface TableName {
  name: string;
  namespace: string;
  table: string;
}

interface Part {
  text: string;
  /** Undefined if it has a wildcard. */
  literal?: string;
  matches: (name: string) => boolean;
}

const QUOTED = '"(?:[^"]|"")+"';
const PATTERN = new RegExp(`^(${QUOTED}|[^."]+)\\.(${QUOTED}|[^"]+)$`);
// No table is called this, so only a wildcard matches it.
const ANY_NEW_TABLE = "\0";

const quoted = (part: string) => (/[."*]/.test(part) ? `"${part.replaceAll('"', '""')}"` : part);

function part(text: string): Part {
  if (text.startsWith('"') || !text.includes("*")) {
    const literal = text.startsWith('"') ? text.slice(1, -1).replaceAll('""', '"') : text;
    return { text, literal, matches: (name) => name === literal };
  }
  const [first = "", ...middle] = text.split("*");
  const last = middle.pop() ?? "";
  function matches(name: string) {
    let from = first.length;
    for (const piece of middle) {
      const at = name.indexOf(piece, from);
      if (at < 0) return false;
      from = at + piece.length;
    }
    return name.startsWith(first) && name.endsWith(last) && from <= name.length - last.length;
  }
  return { text, matches };
}

function parse(pattern: string): [namespace: Part, table: Part] | undefined {
  const [, namespace, table] = PATTERN.exec(pattern) ?? [];
  return namespace && table ? [part(namespace), part(table)] : undefined;
}

export const isPattern = (text: string) => parse(text) !== undefined;

/** The table that a pattern with no wildcard names. */
export function namedBy(pattern: string): TableName | undefined {
  const [namespace, table] = parse(pattern)?.map((each) => each.literal) ?? [];
  return namespace && table ? { name: `${quoted(namespace)}.${quoted(table)}`, namespace, table } : undefined;
}

/** Quick for thousands of names, as ticking gives. */
export function matcher(patterns: string[]): (table: TableName) => boolean {
  const names = new Set(patterns.map((pattern) => namedBy(pattern)?.name));
  const wild = patterns.filter((pattern) => !namedBy(pattern)).map(parse);
  return (each) =>
    names.has(each.name) || wild.some((parts) => parts?.[0].matches(each.namespace) && parts[1].matches(each.table));
}

export function selector({ include = [], exclude = [] }: Partial<Selection> = {}): (table: TableName) => boolean {
  const [isIncluded, isExcluded] = [matcher(include), matcher(exclude)];
  return (table) => isIncluded(table) && !isExcluded(table);
}

export const newTableOf = (namespace: string): TableName => ({ name: ANY_NEW_TABLE, namespace, table: ANY_NEW_TABLE });
export const followsNewTables = (selection: Selection, namespace: string) => selector(selection)(newTableOf(namespace));

/** Finds the wildcard that excludes a table. It may guard tables yet to come, so no tick removes one. */
export function barrier(exclude: string[]): (table: TableName) => string | undefined {
  const wildcards = exclude
    .filter((pattern) => !namedBy(pattern))
    .map((pattern) => [pattern, matcher([pattern])] as const);
  return (table) => wildcards.find(([, isMatched]) => isMatched(table))?.[0];
}

/** Selects or deselects these, as far as the excluding wildcards allow, and leaves each other table as it is. */
export function withTables(selection: Selection, tables: TableName[], isOn: boolean): Selection {
  const barrierOf = barrier(selection.exclude);
  const free = tables.filter((table) => !barrierOf(table));
  const names = new Set(free.map((table) => table.name));
  const others = (patterns: string[]) => patterns.filter((pattern) => !names.has(namedBy(pattern)?.name ?? ""));
  const namesOf = (some: TableName[]) => some.map((table) => table.name);
  if (!isOn) {
    const rest = { include: others(selection.include), exclude: selection.exclude };
    return { ...rest, exclude: [...rest.exclude, ...namesOf(free.filter(selector(rest)))] };
  }
  const isIncluded = matcher(selection.include);
  return {
    include: [...selection.include, ...namesOf(free.filter((table) => !isIncluded(table)))],
    exclude: others(selection.exclude),
  };
}

/** Has exactly `chosen` of this schema selected, and says whether tables that are created in it later will be. */
export function withSchema(
  selection: Selection,
  namespace: string,
  chosen: TableName[],
  follows: boolean,
  all: TableName[],
): Selection {
  const elsewhere = [...new Set(all.map((table) => table.namespace))].filter((each) => each !== namespace);
  // A wildcard for schemas that reaches this one is spelt out for the others.
  const apart = (patterns: string[]) =>
    patterns.flatMap((pattern) => {
      const parts = parse(pattern);
      if (!parts?.[0].matches(namespace)) return pattern;
      return elsewhere.filter(parts[0].matches).map((other) => `${quoted(other)}.${parts[1].text}`);
    });
  const isOwn = (pattern: string) => parse(pattern)?.[0].literal === namespace;
  const coversAll = (pattern: string) => followsNewTables({ include: [pattern], exclude: [] }, namespace);
  const shared = selection.include.filter((pattern) => !isOwn(pattern));
  const include = follows ? [...shared, ...(shared.some(coversAll) ? [] : [`${quoted(namespace)}.*`])] : apart(shared);
  const names = new Set(chosen.map((table) => table.name));
  const unwanted = all.filter((table) => table.namespace === namespace && !names.has(table.name));
  return withTables(withTables({ include, exclude: selection.exclude }, chosen, true), unwanted, false);
}
