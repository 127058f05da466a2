import { useMemo, useState } from "react";
import type { Schemas } from "../../api/types";
import { Figure, Figures, Panel } from "../../components/layout";
import { Status } from "../../components/Status";
import { type Column, Pager, pageOf, SearchBox, Table } from "../../components/Table";
import { count, counted, dollars, size } from "../../lib/format";
import { costliestFirst, totalsOf } from "./costs";

const MONTH_DAYS = 30;
const FEW = 10;

const COLUMNS: Column<Schemas["PlannedObject"]>[] = [
  {
    title: "Table",
    cell: (each) => (
      <>
        <div>{each.name}</div>
        {each.destination_table ? <code className="quiet">{each.destination_table}</code> : <Status state="left_out" />}
      </>
    ),
  },
  { title: "Key", wideOnly: true, cell: (each) => each.key.join(", ") || "No key" },
  { title: "Rows, about", cell: (each) => count(each.estimated_rows), end: true },
  { title: "Size", cell: (each) => size(each.size_bytes), end: true },
];

const COSTS: Column<Schemas["PlannedObject"]>[] = [
  { title: "A day", cell: (each) => dollars(each.cost?.daily_usd), end: true },
  {
    title: "Why",
    width: "38%",
    cell: ({ cost, destination_table }) =>
      !cost ? (
        destination_table && <p className="quiet small">The source has not estimated its size yet.</p>
      ) : (
        <div className="small">
          <p className="quiet">{cost.basis}</p>
          {cost.advice && cost.daily_usd >= 0.01 && (
            <details>
              <summary>How to lower it</summary>
              {cost.advice}
            </details>
          )}
        </div>
      ),
  },
];

/** The tables that would be copied, and what each would cost. */
export function Planned({ report, hasPrices }: { report: Schemas["Validation"]; hasPrices?: boolean }) {
  const [{ search, page }, setView] = useState({ search: "", page: "1" });
  const sorted = useMemo(() => costliestFirst(report.objects ?? []), [report]);
  const found = sorted.filter((each) => each.name.toLowerCase().includes(search.trim().toLowerCase()));
  const [{ offset, limit }, totals] = [pageOf(page), totalsOf(sorted)];
  // With no estimate at all, $0.00 would read as free.
  const total = (usd = 0) => dollars(totals.unknown < totals.copied ? usd : null);
  const lacking = totals.unknown > 0 && `Without ${counted(totals.unknown, "table")} of unknown size`;
  return (
    <>
      {hasPrices && (
        <Figures>
          <Figure
            label="Estimated cost a day"
            value={total(report.daily_usd)}
            note={lacking || "If every table changes all day"}
          />
          <Figure
            label={`In ${MONTH_DAYS} days`}
            value={total((report.daily_usd ?? 0) * MONTH_DAYS)}
            note="At list prices, with no free allowance"
          />
          <Figure label="A backfill of all" value={total(totals.backfillUsd)} note="Once" />
          <Figure
            label="Size at the source"
            value={size(totals.bytes || null)}
            note={`In ${counted(totals.copied - totals.unknown, "table")}`}
          />
        </Figures>
      )}
      <Panel
        title="Tables"
        description={hasPrices ? "The costliest first." : "The largest first."}
        actions={
          sorted.length > FEW && (
            <SearchBox label="Search tables" value={search} onChange={(text) => setView({ search: text, page: "1" })} />
          )
        }
        flush
      >
        <Table
          label="Tables"
          items={found.slice(offset, offset + limit)}
          keyOf={(each) => each.name}
          maxHeight="24rem"
          columns={hasPrices ? [...COLUMNS, ...COSTS] : COLUMNS}
          empty={
            <p className="quiet" style={{ padding: "1rem" }}>
              No table matches.
            </p>
          }
        />
        <Pager page={page} total={found.length} onPage={(next) => setView({ search, ...next })} />
      </Panel>
    </>
  );
}
