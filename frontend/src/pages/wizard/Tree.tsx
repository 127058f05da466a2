import { Checkbox } from "@mantine/core";
import { useVirtualizer } from "@tanstack/react-virtual";
import { ChevronDown, ChevronRight, KeyRound } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useId, useRef } from "react";
import { Pill } from "../../components/Status";
import { counted, short, size } from "../../lib/format";
import type { Node } from "./nodes";
import { totalOf } from "./queries";
import classes from "./Tree.module.css";

const ROW_PX = 34;
const PAGE_ROWS = 10;

export interface Tick {
  checked: boolean | "mixed";
  disabled?: boolean;
  note?: string;
}

interface Props {
  nodes: Node[];
  active: Node | undefined;
  tickOf: (node: Node) => Tick;
  onActive: (node: Node) => void;
  onTick: (node: Node) => void;
  onToggle: (node: Node) => void;
}

/** Only the rows in view are in the DOM. Arrows move and open, and Space ticks. */
export function Tree({ nodes, active, tickOf, onActive, onTick, onToggle }: Props) {
  const scroller = useRef<HTMLDivElement>(null);
  const id = useId();
  const rows = useVirtualizer({
    count: nodes.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_PX,
    overscan: 8,
  });
  const at = active ? nodes.indexOf(active) : 0;
  const shown = rows.getVirtualItems();

  function moveTo(index: number) {
    const within = Math.max(0, Math.min(nodes.length - 1, index));
    onActive(nodes[within] as Node);
    rows.scrollToIndex(within);
  }
  function onKeyDown(event: KeyboardEvent) {
    if (!active || event.altKey || event.ctrlKey || event.metaKey) return;
    const parent = () => nodes.findLastIndex((node, index) => index < at && node.level < active.level);
    const act = {
      ArrowDown: () => moveTo(at + 1),
      ArrowUp: () => moveTo(at - 1),
      PageDown: () => moveTo(at + PAGE_ROWS),
      PageUp: () => moveTo(at - PAGE_ROWS),
      Home: () => moveTo(0),
      End: () => moveTo(nodes.length),
      ArrowRight: () => (active.isOpen ? moveTo(at + 1) : active.isOpen === false && onToggle(active)),
      ArrowLeft: () => (active.isOpen ? onToggle(active) : active.level > 1 && moveTo(parent())),
      " ": () => tickOf(active).disabled || onTick(active),
    }[event.key];
    if (act) event.preventDefault();
    act?.();
  }

  return (
    <div
      ref={scroller}
      className={classes.tree}
      role="tree"
      aria-label="Tables and columns"
      aria-activedescendant={shown.some((row) => row.index === at) ? `${id}-${at}` : undefined}
      tabIndex={0}
      onKeyDown={onKeyDown}
    >
      <div role="presentation" style={{ height: rows.getTotalSize(), position: "relative" }}>
        {shown.map(({ index, start }) => {
          const node = nodes[index] as Node;
          const [tick, [label, ...cells]] = [tickOf(node), cellsOf(node)];
          const Chevron = node.isOpen ? ChevronDown : ChevronRight;
          return (
            // biome-ignore lint/a11y/useFocusableInteractive: the tree keeps the focus, and names its active row
            // biome-ignore lint/a11y/useKeyWithClickEvents: the tree takes the keys
            <div
              key={node.key}
              id={`${id}-${index}`}
              className={classes.row}
              style={{ top: start, height: ROW_PX }}
              role="treeitem"
              aria-level={node.level}
              aria-expanded={node.isOpen}
              aria-checked={tick.checked}
              data-active={index === at || undefined}
              onClick={({ target }) => {
                const part = (target as Element).closest("[data-part]")?.getAttribute("data-part");
                onActive(node);
                if (part === "toggle" && node.isOpen !== undefined) onToggle(node);
                if (part === "tick" && !tick.disabled) onTick(node);
              }}
            >
              <span className={classes.name} style={{ paddingInlineStart: `${(node.level - 1) * 1.4}rem` }}>
                <span className={classes.target} data-part="toggle">
                  {node.isOpen !== undefined && <Chevron size={15} />}
                </span>
                <span className={classes.target} data-part="tick">
                  <Checkbox.Indicator
                    size="xs"
                    checked={tick.checked === true}
                    indeterminate={tick.checked === "mixed"}
                    disabled={tick.disabled}
                  />
                </span>
                {label}
                {tick.note && <Pill tone="quiet">{tick.note}</Pill>}
              </span>
              {cells.map((cell, place) => (
                // biome-ignore lint/suspicious/noArrayIndexKey: the columns never change
                <span key={place} className="quiet small clipped">
                  {cell}
                </span>
              ))}
            </div>
          );
        })}
      </div>
    </div>
  );
}

function cellsOf(node: Node): ReactNode[] {
  const named = (name: string, after?: ReactNode) => (
    <>
      <span className="clipped" title={name}>
        {name}
      </span>{" "}
      {after}
    </>
  );
  if (node.kind === "schema") {
    return [
      named(node.namespace),
      counted(node.tables.length, "table"),
      short(totalOf(node.tables, "estimated_rows")),
      size(totalOf(node.tables, "size_bytes")),
    ];
  }
  const { table } = node;
  if (node.kind === "column") {
    const mark = table.key.includes(node.column.name) && (
      <KeyRound size={13} className="quiet" aria-label="Key" role="img" />
    );
    return [named(node.column.name, mark), node.column.source_type];
  }
  const warning = table.warnings.length > 0 && <Pill tone="warn">{counted(table.warnings.length, "warning")}</Pill>;
  const mark = table.problem ? <Pill tone="bad">Needs a fix</Pill> : warning;
  return [
    named(table.table, mark),
    table.key.join(", ") || "No key",
    short(table.estimated_rows),
    size(table.size_bytes),
  ];
}
