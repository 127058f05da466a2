import { Skeleton } from "@mantine/core";
import { useVirtualizer } from "@tanstack/react-virtual";
import { useEffect, useRef } from "react";
import type { StreamObject } from "../../api/types";
import { Cells, type Column, Head, type Sorting } from "../../components/Table";
import table from "../../components/Table.module.css";
import classes from "./Objects.module.css";

const ROW_PX = 52;
const WINDOW_STEP = 25;
/** Fetched at a time: what the tallest screen shows, and a step to spare on each side. */
export const WINDOW_ROWS = 125;

interface Props {
  columns: Column<StreamObject>[];
  sorting: Sorting;
  /** The stretch of the list that has been fetched. */
  found: { offset: number; total: number; items: StreamObject[] };
  onOffset: (offset: number) => void;
  /** When it changes, the table goes back to its top. */
  listKey: string;
  isSelected: (item: StreamObject) => boolean;
}

/** Only the rows in view are in the DOM, and only those around them are fetched. */
export function ObjectsTable({ columns, sorting, found, onOffset, listKey, isSelected }: Props) {
  const scroller = useRef<HTMLDivElement>(null);
  const rows = useVirtualizer({
    count: found.total,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_PX,
    overscan: 6,
  });
  const shown = rows.getVirtualItems();
  const offset = Math.max(0, Math.floor((shown[0]?.index ?? 0) / WINDOW_STEP) - 1) * WINDOW_STEP;
  useEffect(() => onOffset(offset), [offset, onOffset]);
  useEffect(() => {
    if (listKey) scroller.current?.scrollTo({ top: 0 });
  }, [listKey]);
  const spacer = (height: number) => height > 0 && <tr style={{ height }} />;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, also by keyboard
    <div ref={scroller} className={`${table.scroller} ${classes.scroller}`} tabIndex={0}>
      <table className={`${table.table} ${classes.fixed}`} aria-label="Objects" aria-rowcount={found.total + 1}>
        <Head columns={columns} sorting={sorting} />
        <tbody>
          {spacer(shown[0]?.start ?? 0)}
          {shown.map(({ index }) => {
            const item = found.items[index - found.offset];
            return (
              <tr
                key={item?.name ?? index}
                style={{ height: ROW_PX }}
                aria-rowindex={index + 2}
                data-selected={(item && isSelected(item)) || undefined}
              >
                {item ? (
                  <Cells columns={columns} item={item} />
                ) : (
                  <td colSpan={3}>
                    <Skeleton height={14} width="60%" />
                  </td>
                )}
              </tr>
            );
          })}
          {spacer(rows.getTotalSize() - (shown.at(-1)?.end ?? 0))}
        </tbody>
      </table>
    </div>
  );
}
