import { CircleStop, Play, RotateCcw, Undo2 } from "lucide-react";
import { api, named, ok } from "../../api/client";
import type { Schemas, Stream, StreamObject } from "../../api/types";
import { announce, Dialog } from "../../components/Dialog";
import { Copyable, Notice } from "../../components/Notice";
import { count, counted, someOf } from "../../lib/format";
import { type Action, hasEarlierCopy, targetsOf, wasCopied } from "./backfills";

// Keeps a request well inside the limit on a body's size.
const NAMES_PER_REQUEST = 2000;

export interface Asked {
  action: Action;
  /** Those that the action does not apply to are passed over. */
  items: StreamObject[];
}

export function ActionMark({ action, item }: { action: Action; item: StreamObject }) {
  const [stop, start] = [
    hasEarlierCopy(item) ? Undo2 : CircleStop,
    item.backfill.state === "completed" ? RotateCcw : Play,
  ];
  const Icon = action === "stop" ? stop : start;
  return <Icon size={15} />;
}

async function inBulk(stream: string, action: Action, targets: StreamObject[]) {
  const result: Omit<Schemas["BulkResult"], "unchanged"> = { changed: [], refused: [] };
  // One that has completed since it was ticked is not copied again.
  const backfill_states = action === "start" ? [...new Set(targets.map((item) => item.backfill.state))] : undefined;
  for (let first = 0; first < targets.length; first += NAMES_PER_REQUEST) {
    const body = { objects: targets.slice(first, first + NAMES_PER_REQUEST).map((item) => item.name), backfill_states };
    const part = await ok(api.POST(`/api/v1/streams/{name}/backfill/${action}`, { ...named(stream), body }));
    result.changed.push(...part.changed);
    result.refused.push(...part.refused);
  }
  return result;
}

interface Props {
  stream: Stream;
  asked: Asked;
  onDone?: () => void;
  onClose: () => void;
}

export function BackfillDialog({ stream, asked: { action, items }, onDone, onClose }: Props) {
  const targets = targetsOf(action, items);
  const names = targets.map((item) => item.name);
  const verb = action === "start" ? "Start" : "Stop";
  const what = names.length === 1 ? "backfill" : counted(names.length, "backfill");
  return (
    <Dialog
      title={names.length === 1 ? `${verb} the backfill of ${names[0]}?` : `${verb} ${what}?`}
      verb={`${verb} ${what}`}
      act={() => inBulk(stream.name, action, targets)}
      onDone={({ changed, refused: [refused, ...more] }) => {
        const refusal = refused ? ` ${count(1 + more.length)} refused: ${refused.message}` : "";
        announce(`${action === "start" ? "Started" : "Stopped"} ${counted(changed.length, "backfill")}.${refusal}`);
        onDone?.();
      }}
      onClose={onClose}
    >
      {names.length > 1 && <p className="quiet">{someOf(names)}</p>}
      {action === "stop" ? <Stopping targets={targets} /> : <Starting targets={targets} stream={stream} />}
      {items.length > names.length && (
        <p className="quiet">
          This does not apply to the rest of your selection ({count(items.length - names.length)}).
        </p>
      )}
    </Dialog>
  );
}

function Stopping({ targets }: { targets: StreamObject[] }) {
  return (
    <>
      {targets.some(hasEarlierCopy) && (
        <p>Where a second backfill was refused, the earlier copy stands, and goes on following the source.</p>
      )}
      {!targets.every(hasEarlierCopy) && (
        <p>
          Finished chunks are kept, and changes go on flowing. The destination lacks the other rows until the backfill
          is started again.
        </p>
      )}
    </>
  );
}

function Starting({ targets, stream }: { targets: StreamObject[]; stream: Stream }) {
  const filled = targets.filter(wasCopied).flatMap((item) => item.destination_table ?? []);
  return (
    <>
      <p>
        Existing rows are read from the source, within the stream's limits. A backfill that was stopped goes on from its
        finished chunks.
      </p>
      {filled.length > 0 && (
        <Notice tone="warn" title={`Delete the destination ${filled.length === 1 ? "table" : "tables"} first.`}>
          <p>A backfill would leave rows behind that are gone from the source, so it is refused while there are any.</p>
          <Copyable text={filled.join("\n")} what={filled.length === 1 ? "name" : "names"} />
        </Notice>
      )}
      {["paused", "failed_permanently"].includes(stream.state) && <p>It waits until the stream is resumed.</p>}
    </>
  );
}
