import type { Schemas } from "../../api/types";
import type { Discovered } from "./queries";

interface Placed {
  key: string;
  level: 1 | 2 | 3;
  /** Undefined for a leaf. */
  isOpen?: boolean;
}

export type SchemaNode = Placed & { kind: "schema"; namespace: string; tables: Discovered[] };
export type Node =
  | SchemaNode
  | (Placed & { kind: "table"; table: Discovered })
  | (Placed & { kind: "column"; table: Discovered; column: Schemas["DiscoveredColumn"] });

export interface Indexed {
  table: Discovered;
  name: string;
  columns: string;
}

export function indexed(tables: Discovered[]): Indexed[] {
  const columnsOf = (table: Discovered) => table.columns.map((column) => column.name).join("\n");
  return tables.map((table) => ({
    table,
    name: `${table.namespace}.${table.table}`.toLowerCase(),
    columns: columnsOf(table).toLowerCase(),
  }));
}

/**
 * The rows on show. A search finds tables by their own names or their columns', and opens them at such columns.
 * `toggled` has the keys of the rows that the user has opened or shut against that.
 */
export function nodesOf(index: Indexed[], search: string, toggled: Set<string>): Node[] {
  const text = search.trim().toLowerCase();
  const found = index.filter((each) => each.name.includes(text) || each.columns.includes(text));
  const nodes: Node[] = [];
  for (const [namespace, members] of Map.groupBy(found, (each) => each.table.namespace)) {
    const key = `schema ${namespace}`;
    nodes.push({
      kind: "schema",
      key,
      level: 1,
      namespace,
      tables: members.map((each) => each.table),
      isOpen: !toggled.has(key),
    });
    for (const { table, name } of toggled.has(key) ? [] : members) {
      const [tableKey, isByColumn] = [`table ${table.name}`, !name.includes(text)];
      const isOpen = toggled.has(tableKey) !== isByColumn;
      nodes.push({ kind: "table", key: tableKey, level: 2, table, isOpen });
      for (const column of isOpen ? table.columns : []) {
        if (isByColumn && !column.name.toLowerCase().includes(text)) continue;
        nodes.push({ kind: "column", key: `column ${table.name}\0${column.name}`, level: 3, table, column });
      }
    }
  }
  return nodes;
}
