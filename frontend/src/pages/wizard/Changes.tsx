import type { Schemas, Stream } from "../../api/types";
import { Panel } from "../../components/layout";
import { Notice } from "../../components/Notice";
import { Table } from "../../components/Table";
import { NOTHING, someOf } from "../../lib/format";
import { changesLayout, recopiedBy } from "./consequences";
import { namedBy, selector } from "./selection";

const MOST_NAMED = 20;

/** Of a list, the items that the other side lacks come first. */
function shown(value: unknown, other: unknown): string {
  if (!Array.isArray(value)) return String(value ?? NOTHING);
  const others = new Set(Array.isArray(other) ? other : []);
  const sorted = value.toSorted((a, b) => Number(others.has(a)) - Number(others.has(b)));
  return someOf(sorted, 8) || "None";
}

/** What saving an edit would do. */
export function Changes({
  report: { change, objects = [] },
  stored,
  edited,
}: {
  report: Schemas["DraftValidation"];
  stored: Stream;
  edited: Schemas["NewStream"];
}) {
  const wasChosen = selector(stored);
  const joining = objects.flatMap(({ name }) => namedBy(name) ?? []).filter((table) => !wasChosen(table));
  const hasStarted = stored.state !== "not_started";
  const recopied = hasStarted ? recopiedBy(stored, edited) : [];
  return (
    <>
      {change.notes.map((note) => (
        <Notice key={note} tone="bad" title={note}>
          <p>
            What is in the destination stays, and no longer follows the source. A table can only come back by a new
            backfill.
          </p>
        </Notice>
      ))}
      {recopied.length > 0 && (
        <Notice tone="warn" title={`Copied again: ${someOf(recopied, MOST_NAMED)}.`}>
          <p>
            A changed filter, mask, key, type or choice of columns makes Tailrace backfill the table, or rebuild it if
            it no longer fits. A large one waits for approval. In an appended table, what was written before stays until
            it is rebuilt.
          </p>
        </Notice>
      )}
      {hasStarted && changesLayout(change.differences) && (
        <Notice tone="busy" title="New partitioning and clustering take effect when a table is rebuilt.">
          <p>Tables that exist stay as they are until you press Rebuild on their pages.</p>
        </Notice>
      )}
      {joining.length > 0 && (
        <Notice
          tone="busy"
          title={`Newly copied: ${someOf(
            joining.map((table) => table.name),
            MOST_NAMED,
          )}.`}
        />
      )}
      {stored.state === "failed_permanently" && (
        <Notice tone="warn" title="The stream has failed, and saving does not resume it.">
          <p>
            {stored.error?.object} {stored.error?.message} {stored.error?.fix}
          </p>
        </Notice>
      )}
      <Panel
        title="What changes"
        description={
          stored.state === "running" && "The stream takes it on within moments, and misses nothing meanwhile."
        }
        flush
      >
        <Table
          label="What changes"
          items={change.differences}
          keyOf={(each) => each.field}
          maxHeight="20rem"
          columns={[
            { title: "Setting", cell: (each) => <code>{each.field}</code> },
            { title: "Now", cell: (each) => shown(each.before, each.after) },
            { title: "After saving", cell: (each) => shown(each.after, each.before) },
          ]}
          empty={
            <p className="quiet" style={{ padding: "1rem" }}>
              Nothing yet.
            </p>
          }
        />
      </Panel>
    </>
  );
}
