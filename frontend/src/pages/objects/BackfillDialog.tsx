import { api, named, ok } from "../../api/client";
import type { Schemas } from "../../api/types";
import { announce, Dialog } from "../../components/Dialog";
import { Notice } from "../../components/Notice";
import { count, counted, someOf } from "../../lib/format";
import { type Action, applies, type BackfillState } from "./backfills";

// Keeps a request well inside the limit on a body's size.
const NAMES_PER_REQUEST = 2000;

export interface Asked {
  action: Action;
  /** By name. Those that the action does not apply to are passed over. */
  states: Map<string, BackfillState>;
}

async function inBulk(stream: string, action: Action, names: string[], backfill_states: BackfillState[]) {
  const result: Schemas["BulkResult"] = { changed: [], unchanged: [], refused: [] };
  for (let first = 0; first < names.length; first += NAMES_PER_REQUEST) {
    const body = { objects: names.slice(first, first + NAMES_PER_REQUEST), backfill_states };
    const part = await ok(api.POST(`/api/v1/streams/{name}/backfill/${action}`, { ...named(stream), body }));
    result.changed.push(...part.changed);
    result.refused.push(...part.refused);
  }
  return result;
}

interface Props {
  stream: Schemas["StreamView"];
  asked: Asked;
  onDone?: () => void;
  onClose: () => void;
}

export function BackfillDialog({ stream, asked: { action, states }, onDone, onClose }: Props) {
  const namesIn = (test: (state: BackfillState) => boolean) =>
    [...states].filter(([, state]) => test(state)).map(([name]) => name);
  const [again, unfinished] = [
    namesIn((state) => state === "completed"),
    namesIn((state) => state !== "completed" && applies(action, state)),
  ];
  // Copying a finished table again must be asked for on its own, never as a side effect of a wide selection.
  const isAgain = action === "start" && !unfinished.length;
  const names = isAgain ? again : unfinished;
  const wanted: BackfillState[] =
    action === "stop" ? ["pending", "active"] : isAgain ? ["completed"] : ["not_started", "stopped", "failed"];
  const verb = action === "start" ? "Start" : "Stop";
  const what = names.length === 1 ? "backfill" : counted(names.length, "backfill");
  return (
    <Dialog
      title={names.length === 1 ? `${verb} the backfill of ${names[0]}?` : `${verb} ${what}?`}
      verb={`${verb} ${what}`}
      act={() => inBulk(stream.name, action, names, wanted)}
      onDone={({ changed, refused: [refused, ...more] }) => {
        const refusal = refused ? ` ${count(1 + more.length)} refused: ${refused.message}` : "";
        announce(`${action === "start" ? "Started" : "Stopped"} ${counted(changed.length, "backfill")}.${refusal}`);
        onDone?.();
      }}
      onClose={onClose}
    >
      {names.length > 1 && <p className="quiet">{someOf(names)}</p>}
      {action === "stop" ? (
        <p>
          Finished chunks are kept, and changes go on flowing. The destination lacks the other rows until the backfill
          is started again.
        </p>
      ) : isAgain ? (
        <Notice tone="warn" title="This reads every row from the source again.">
          <p>
            Delete the destination table first. While it holds rows, the new backfill is refused, and nothing there is
            changed.
          </p>
        </Notice>
      ) : (
        <p>
          Existing rows are read from the source, within the stream's limits. A backfill that was stopped goes on from
          its finished chunks.
        </p>
      )}
      {states.size > names.length && (
        <p className="quiet">
          The other {count(states.size - names.length)} that you selected{" "}
          {action === "stop" ? "are not under way" : "are done, under way or left out"}, and stay as they are.
        </p>
      )}
      {action === "start" && ["paused", "failed_permanently"].includes(stream.state) && (
        <p>It waits until the stream is resumed.</p>
      )}
    </Dialog>
  );
}
