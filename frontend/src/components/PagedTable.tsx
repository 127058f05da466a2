import { keepPreviousData, useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { SLOW_MS } from "../api/queries";
import type { Listed } from "../api/types";
import { useListAddress } from "../lib/addresses";
import { Loaded } from "./Loaded";
import { type Column, Pager, pageOf, Table } from "./Table";

interface Props<Item> {
  label: string;
  /** Whatever else `fetch` depends on. */
  filters?: object;
  fetch: (page: { limit: number; offset: number }) => Promise<Listed<Item>>;
  columns: Column<Item>[];
  keyOf: (item: Item) => string | number;
  empty: ReactNode;
  refreshMs?: number;
  /** Only the first so many, where the address's page is another list's. */
  most?: number;
}

/** One of the API's lists, kept up to date, with its page in the address. */
export function PagedTable<Item>({ filters, fetch, refreshMs = SLOW_MS / 2, most, ...table }: Props<Item>) {
  const [{ page }, change] = useListAddress({});
  const list = useQuery({
    queryKey: ["list", table.label, filters, page],
    queryFn: () => fetch(most ? { limit: most, offset: 0 } : pageOf(page)),
    refetchInterval: refreshMs,
    placeholderData: keepPreviousData,
  });
  return (
    <Loaded query={list} inset>
      {({ items, total }) => (
        <>
          <Table {...table} items={items} />
          {!most && <Pager page={page} total={total} onPage={change} />}
        </>
      )}
    </Loaded>
  );
}
