import { Textarea } from "@mantine/core";
import { CircleStop, Play, RotateCcw, Undo2 } from "lucide-react";
import { useState } from "react";
import { api, inParts, named, ok } from "../../api/client";
import type { Schemas, Stream, StreamObject } from "../../api/types";
import { announce, Dialog } from "../../components/Dialog";
import { Notice } from "../../components/Notice";
import { count, counted, someOf } from "../../lib/format";
import { type Action, canBackfillSome, hasEarlierCopy, targetsOf, wasCopied } from "./backfills";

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
  for (const objects of inParts(targets.map((item) => item.name))) {
    const body = { objects, backfill_states };
    const part = await ok(api.POST(`/api/v1/streams/{name}/backfill/${action}`, { ...named(stream), body }));
    result.changed.push(...part.changed);
    result.refused.push(...part.refused);
  }
  return result;
}

async function startSome(name: string, object: string, where: string): ReturnType<typeof inBulk> {
  const request = { params: { path: { name, object } }, body: { where } };
  await ok(api.POST("/api/v1/streams/{name}/objects/{object}/backfill/start", request));
  return { changed: [object], refused: [] };
}

interface Props {
  stream: Stream;
  asked: Asked;
  onDone?: () => void;
  onClose: () => void;
}

export function BackfillDialog({ stream, asked: { action, items }, onDone, onClose }: Props) {
  const targets = targetsOf(action, items);
  const [where, setWhere] = useState("");
  const single = action === "start" && targets.length === 1 ? targets.find(canBackfillSome) : undefined;
  const isPartial = Boolean(single && where.trim());
  const names = targets.map((item) => item.name);
  const verb = action === "start" ? "Start" : "Stop";
  const what = names.length === 1 ? "backfill" : counted(names.length, "backfill");
  return (
    <Dialog
      title={names.length === 1 ? `${verb} the backfill of ${names[0]}?` : `${verb} ${what}?`}
      verb={`${verb} ${what}`}
      act={() =>
        single && isPartial ? startSome(stream.name, single.name, where) : inBulk(stream.name, action, targets)
      }
      fields={["where"]}
      onDone={({ changed, refused: [refused, ...more] }) => {
        const refusal = refused ? ` ${count(1 + more.length)} refused: ${refused.message}` : "";
        announce(`${action === "start" ? "Started" : "Stopped"} ${counted(changed.length, "backfill")}.${refusal}`);
        onDone?.();
      }}
      onClose={onClose}
    >
      {(errors) => (
        <>
          {names.length > 1 && <p className="quiet">{someOf(names)}</p>}
          {action === "stop" ? (
            <Stopping targets={targets} />
          ) : (
            <Starting targets={targets} stream={stream} isPartial={isPartial} />
          )}
          {single && (
            <Textarea
              label="Only rows where"
              description="As after WHERE, by the source's names. Empty for the whole table."
              placeholder="created_at >= '2025-01-01'"
              classNames={{ input: "code" }}
              rows={2}
              resize="vertical"
              spellCheck={false}
              error={errors.where}
              value={where}
              onChange={(event) => setWhere(event.target.value)}
            />
          )}
          {items.length > names.length && (
            <p className="quiet">
              This does not apply to the rest of your selection ({count(items.length - names.length)}).
            </p>
          )}
        </>
      )}
    </Dialog>
  );
}

function Stopping({ targets }: { targets: StreamObject[] }) {
  return (
    <>
      {targets.some(hasEarlierCopy) && (
        <p>Where a second backfill has failed, the earlier copy stands, and goes on following the source.</p>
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

function Starting({ targets, stream, isPartial }: { targets: StreamObject[]; stream: Stream; isPartial: boolean }) {
  const modes = targets.filter(wasCopied).map((item) => item.write_mode);
  return (
    <>
      <p>
        Existing rows are read from the source, within the stream's limits. A backfill that was stopped goes on from its
        finished chunks.
      </p>
      {modes.includes("merge") && (
        <p>
          {isPartial
            ? "The rows that meet the condition are written over those in the destination, and none is deleted."
            : "They are written over those in the destination. A sweep then deletes the rows that the source no longer has."}
        </p>
      )}
      {modes.includes("append") && (
        <Notice tone="warn" title="An appended table keeps its rows, and gets those of the backfill once more.">
          <p>For a table with each row once, rebuild it instead.</p>
        </Notice>
      )}
      {targets.some((item) => item.state === "paused") && <p>An object that is paused is resumed by this.</p>}
      <WaitsForStream stream={stream} />
    </>
  );
}

export function WaitsForStream({ stream }: { stream: Stream }) {
  return ["paused", "failed_permanently"].includes(stream.state) && <p>It waits until the stream is resumed.</p>;
}
