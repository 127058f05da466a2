import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import { api, named, ok } from "../../api/client";
import { JOB, onRequest } from "../../api/queries";
import type { Schemas } from "../../api/types";
import type { Making } from "./draft";
import { selector } from "./selection";

export type Discovered = Schemas["DiscoveredTable"];

const MOST_NAMED = 1000;
const byName = new Intl.Collator("en", { numeric: true }).compare;

export function totalOf(tables: Discovered[] | undefined, field: "estimated_rows" | "size_bytes"): number {
  return tables?.reduce((total, each) => total + (each[field] ?? 0), 0) ?? 0;
}

export function useDiscovery({ source }: Making) {
  const { name = "", etag } = source?.connection ?? {};
  return useQuery({
    queryKey: [JOB, "discover", name, etag],
    async queryFn() {
      const { items } = await ok(api.POST("/api/v1/connections/{name}/discover", named(name)));
      return items.sort((a, b) => byName(a.namespace, b.namespace) || byName(a.table, b.table));
    },
    structuralSharing: false,
    ...onRequest,
  });
}

export function useChosenTables(making: Making): Discovered[] | undefined {
  const tables = useDiscovery(making).data;
  const { include, exclude } = making.draft;
  return useMemo(() => tables?.filter(selector({ include, exclude })), [tables, include, exclude]);
}

/** Of thousands of tables, those that share a name go first, since only they can collide. */
export function useTableNames(
  destination: string,
  target: Schemas["NewStream"]["target"] | undefined,
  chosen: Discovered[] = [],
) {
  const tables = useMemo(() => {
    const namesakes = [...Map.groupBy(chosen, (each) => each.table).values()].sort((a, b) => b.length - a.length);
    return namesakes
      .flat()
      .slice(0, MOST_NAMED)
      .map((each) => each.name);
  }, [chosen]);
  return useQuery({
    queryKey: [JOB, "name-tables", destination, target, tables],
    queryFn: ({ signal }) =>
      target && ok(api.POST("/api/v1/drafts/name-tables", { body: { destination, target, tables }, signal })),
    enabled: target !== undefined,
    placeholderData: keepPreviousData,
    gcTime: 0,
    ...onRequest,
  });
}
