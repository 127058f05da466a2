import { Button, CloseButton, Group, TextInput, VisuallyHidden } from "@mantine/core";
import { ArrowDown, ArrowUp, Search } from "lucide-react";
import type { ReactNode } from "react";
import { count } from "../lib/format";
import classes from "./Table.module.css";

export const PAGE_SIZE = 50;

export interface Column<Item> {
  title: string;
  cell: (item: Item) => ReactNode;
  /** In place of the title; `null` leaves that to screen readers. */
  header?: ReactNode;
  width?: string;
  /** Figures and buttons keep to the end of the line. */
  end?: boolean;
  /** Left out at a tablet's width. */
  wideOnly?: boolean;
  /** The API's `sort` that a first click asks for. */
  sort?: string;
}

export interface Sorting {
  sort: string;
  onSort: (sort: string) => void;
}

const flags = <Item,>(column: Column<Item>) => ({ "data-end": column.end, "data-wide-only": column.wideOnly });
const reversed = (sort: string) => (sort.startsWith("-") ? sort.slice(1) : `-${sort}`);

export function Head<Item>({ columns, sorting }: { columns: Column<Item>[]; sorting?: Sorting }) {
  return (
    <thead>
      <tr>
        {columns.map((column) => {
          const own = column.sort;
          const isSorted = sorting && own && [own, reversed(own)].includes(sorting.sort);
          const direction = sorting?.sort.startsWith("-") ? "descending" : "ascending";
          const Arrow = direction === "descending" ? ArrowDown : ArrowUp;
          return (
            <th
              key={column.title}
              scope="col"
              style={{ width: column.width }}
              aria-sort={isSorted ? direction : undefined}
              {...flags(column)}
            >
              {sorting && own ? (
                <button
                  type="button"
                  className={classes.sorter}
                  onClick={() => sorting.onSort(isSorted ? reversed(sorting.sort) : own)}
                >
                  {column.title}
                  {isSorted && <Arrow size={12} />}
                </button>
              ) : column.header === null ? (
                <VisuallyHidden>{column.title}</VisuallyHidden>
              ) : (
                (column.header ?? column.title)
              )}
            </th>
          );
        })}
      </tr>
    </thead>
  );
}

export function Cells<Item>({ columns, item }: { columns: Column<Item>[]; item: Item }) {
  return columns.map((column) => (
    <td key={column.title} {...flags(column)}>
      {column.cell(item)}
    </td>
  ));
}

interface Props<Item> {
  label: string;
  columns: Column<Item>[];
  items: Item[];
  keyOf: (item: Item, index: number) => string | number;
  sorting?: Sorting;
  maxHeight?: string;
  /** In place of a table with no rows. */
  empty?: ReactNode;
}

export function Table<Item>({ label, columns, items, keyOf, sorting, maxHeight, empty }: Props<Item>) {
  if (!items.length) return empty;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, also by keyboard
    <div className={classes.scroller} style={{ maxHeight }} tabIndex={0}>
      <table className={classes.table} aria-label={label}>
        <Head columns={columns} sorting={sorting} />
        <tbody>
          {items.map((item, index) => (
            <tr key={keyOf(item, index)}>
              <Cells columns={columns} item={item} />
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** The API's parameters for the page that an address names. */
export function pageOf(page: string) {
  return { limit: PAGE_SIZE, offset: (Math.max(1, Number.parseInt(page, 10) || 1) - 1) * PAGE_SIZE };
}

export function Pager(props: { page: string; total: number; onPage: (change: { page: string }) => void }) {
  const { offset } = pageOf(props.page);
  const [index, last] = [offset / PAGE_SIZE + 1, Math.ceil(props.total / PAGE_SIZE)];
  if (!offset && last <= 1) return null;
  const button = (label: string, to: number, disabled: boolean) => (
    <Button variant="default" size="xs" disabled={disabled} onClick={() => props.onPage({ page: String(to) })}>
      {label}
    </Button>
  );
  return (
    <div className={classes.pager}>
      <span className="quiet small">
        {index <= last &&
          `${count(offset + 1)}–${count(Math.min(props.total, offset + PAGE_SIZE))} of ${count(props.total)}`}
      </span>
      <Group gap="xs">
        {button("Previous", Math.max(1, Math.min(index - 1, last)), index === 1)}
        {button("Next", index + 1, index >= last)}
      </Group>
    </div>
  );
}

export function SearchBox(props: { label: string; value: string; onChange: (text: string) => void }) {
  return (
    <TextInput
      role="searchbox"
      aria-label={props.label}
      placeholder={props.label}
      w="16rem"
      maxLength={200}
      autoComplete="off"
      leftSection={<Search size={15} />}
      rightSection={
        props.value && <CloseButton size="sm" aria-label="Clear the search" onClick={() => props.onChange("")} />
      }
      value={props.value}
      onChange={(event) => props.onChange(event.target.value)}
      // Or Enter would submit the wizard's step.
      onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
    />
  );
}
