import { NoRows, Panel } from "../../components/layout";
import { Pager, pageOf } from "../../components/Table";
import { useListAddress } from "../../lib/addresses";
import type { EventKind } from "../../lib/kinds";
import { Events } from "./Events";
import { useStream } from "./StreamPage";

const KINDS: EventKind[] = [
  "schema_changed",
  "truncated",
  "healing",
  "swept",
  "rebuilt",
  "object_parked",
  "object_resumed",
];

export const SchemaHistoryTab = () => <SchemaHistory stream={useStream().stream.name} />;

/** A stream's, or one object's. */
export function SchemaHistory({ stream, object }: { stream: string; object?: string }) {
  // An object's page has other lists, which turn their pages by `page`.
  const [{ history }, change] = useListAddress({ history: "1" });
  return (
    <Panel title="Schema history" description="What was altered or truncated, and what Tailrace did about it." flush>
      <Events
        stream={stream}
        query={{ kind: KINDS, object, ...pageOf(history) }}
        empty={<NoRows>Nothing has been altered.</NoRows>}
        after={(total) => <Pager page={history} total={total} onPage={({ page }) => change({ history: page })} />}
      />
    </Panel>
  );
}
