import { Button, Group, Stack } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { useSearchParams } from "react-router";
import { Sheet } from "../../components/Dialog";
import { Loaded } from "../../components/Loaded";
import { Notice } from "../../components/Notice";
import { fieldErrors, Problems } from "../../components/Problems";
import { gapsIn } from "../../forms/answers";
import { ColumnSettings } from "./ColumnSettings";
import { type Making, tablesOf, targetFormOf, targetOf, withTable } from "./draft";
import { FocusOnError } from "./FocusOnError";
import { refusedOf } from "./mending";
import { useDiscovery, useTableNames } from "./queries";
import { RowFilter } from "./RowFilter";
import { TableAdvanced } from "./TableAdvanced";
import type { TableDraft } from "./tableDraft";
import { useCopied } from "./useCopied";

const TYPING_MS = 200;

/** The table whose settings are open. It is in the address, so that a problem can lead there. */
export function useAskedTable() {
  const [search, setSearch] = useSearchParams();
  return [search.get("table"), (table?: string) => setSearch(table ? { table } : {}, { replace: true })] as const;
}

export function AskedTableSheet({ making }: { making: Making }) {
  const [name, ask] = useAskedTable();
  return name && making.source && <TableSheet key={name} making={making} name={name} onClose={() => ask()} />;
}

/** What the server says of the table's own target, as it is typed. That takes a destination. */
function useTargetErrors({ draft, destination }: Making, name: string) {
  const [settled] = useDebouncedValue(draft, TYPING_MS);
  const own = destination && tablesOf(settled, destination)[name];
  const canAsk = own?.target && destination && !Object.keys(gapsIn(targetFormOf(destination), draft.target)).length;
  const names = useTableNames(draft.destination, canAsk ? targetOf(settled, destination) : undefined, {
    [name]: own ?? {},
  });
  return fieldErrors(names.error, `tables.${name}.`);
}

function TableSheet({ making, name, onClose }: { making: Making; name: string; onClose: () => void }) {
  const { draft, destination } = making;
  const discovery = useDiscovery(making);
  const hasTable = useCopied(making, name);
  const refused = refusedOf(making, name);
  const errors = { ...refused.errors, ...useTargetErrors(making, name) };
  const table = draft.tables[name] ?? {};
  const common = {
    found: discovery.data?.find((each) => each.name === name),
    table,
    errors,
    onChange: (changes: TableDraft) => making.change(withTable(draft, name, changes)),
  };
  const unplaced = Object.entries(errors).filter(([path]) => /^$|^(ex|in)clude_columns|^columns$/.test(path));
  const hashes = Object.values(table.columns ?? {}).some((mapping) => mapping.mask === "hash");
  return (
    <Sheet title={`Settings of ${name}`} size="58rem" onClose={onClose}>
      <Stack gap="md">
        {unplaced.map(([path, message]) => (
          <Notice key={path} tone="bad" title={message} />
        ))}
        <Problems problems={refused.problems.map((problem) => ({ ...problem, object: null }))} />
        {hasTable && (
          <Notice tone="quiet" title="This table is being copied.">
            <p>
              A change to its filter, masks, types or key makes Tailrace backfill or rebuild it. New partitioning or
              clustering takes effect when it is rebuilt.
            </p>
          </Notice>
        )}
        <RowFilter making={making} name={name} />
        <Stack gap={6}>
          <div>
            <h3>Columns</h3>
            <p className="quiet small">
              A type is written as the destination does, such as STRING. A hash keeps equal values equal.
            </p>
          </div>
          <Loaded query={discovery}>{() => <ColumnSettings {...common} />}</Loaded>
          {hashes && destination && !destination.connection.secrets.includes("mask_key") && (
            <Notice tone="warn" title={`A hash needs a mask key, and connection ${draft.destination} has none yet.`} />
          )}
        </Stack>
        <Stack gap={6}>
          <div>
            <h3>Advanced</h3>
            <p className="quiet small">What is not set here is as the stream has it.</p>
          </div>
          <TableAdvanced {...common} making={making} hasTable={hasTable} />
        </Stack>
        {discovery.data && <FocusOnError making={making} errors={errors} />}
        <Group justify="flex-end">
          <Button onClick={onClose}>Done</Button>
        </Group>
      </Stack>
    </Sheet>
  );
}
