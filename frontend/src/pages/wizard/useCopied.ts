import { useQuery } from "@tanstack/react-query";
import { api, ok } from "../../api/client";
import type { Making } from "./draft";
import { namedBy, selector } from "./selection";

/** Whether a table of the stream that is being edited has its destination table already. */
export function useCopied({ stored, hasStarted }: Making, name: string): boolean {
  const path = { name: stored?.name ?? "", object: name };
  const table = namedBy(name);
  const item = useQuery({
    queryKey: ["object", path],
    queryFn: () => ok(api.GET("/api/v1/streams/{name}/objects/{object}", { params: { path } })),
    enabled: hasStarted && Boolean(table && selector(stored)(table)),
  }).data;
  return item?.generation != null;
}
