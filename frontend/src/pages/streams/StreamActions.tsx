import { Button, Checkbox, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { LifeBuoy, Pause, Pencil, Play, Trash2 } from "lucide-react";
import { useState } from "react";
import { Link, useNavigate } from "react-router";
import { api, named, ok } from "../../api/client";
import type { Json, Stream } from "../../api/types";
import { announce, Dialog } from "../../components/Dialog";
import { streamAddress } from "../../lib/addresses";
import { canRecover, gapOf } from "../recovery/gaps";

interface Props {
  stream: Stream;
  onClose: () => void;
}

export function StreamActions({ stream, onRecover }: { stream: Stream; onRecover: () => void }) {
  const [open, setOpen] = useState<"start" | "pause" | "delete">();
  const { name, state, deleting } = stream;
  const resume = useMutation({
    mutationFn: () => ok(api.POST("/api/v1/streams/{name}/resume", named(name))),
    onError: (error) => announce(`${error.message} ${error.fix}`),
  });
  const dialog = { stream, onClose: () => setOpen(undefined) };
  const isIn = (...states: Stream["state"][]) => !deleting && states.includes(state);
  return (
    <>
      {isIn("not_started") && (
        <Button leftSection={<Play size={15} />} onClick={() => setOpen("start")}>
          Start
        </Button>
      )}
      {isIn("paused", "draining", "failed_permanently", "failed") && (
        <Button
          variant={gapOf(stream) ? "default" : "filled"}
          leftSection={<Play size={15} />}
          loading={resume.isPending}
          onClick={() => resume.mutate()}
        >
          {state === "failed" ? "Retry now" : "Resume"}
        </Button>
      )}
      {isIn("starting", "running", "failed") && (
        <Button variant="default" leftSection={<Pause size={15} />} onClick={() => setOpen("pause")}>
          Pause
        </Button>
      )}
      {canRecover(stream) && (
        <Button variant="default" leftSection={<LifeBuoy size={15} />} onClick={onRecover}>
          Recover
        </Button>
      )}
      {!deleting && (
        <Button
          variant="default"
          leftSection={<Pencil size={15} />}
          component={Link}
          to={`${streamAddress(name)}/edit/${state === "not_started" ? "source" : "tables"}`}
        >
          Edit
        </Button>
      )}
      <Button variant="default" leftSection={<Trash2 size={15} />} onClick={() => setOpen("delete")}>
        {deleting ? "Force the deletion" : "Delete"}
      </Button>
      {open === "start" && <StartDialog {...dialog} />}
      {open === "pause" && <PauseDialog {...dialog} />}
      {open === "delete" && <DeleteDialog {...dialog} />}
    </>
  );
}

function StartDialog({ stream, onClose }: Props) {
  const [options, setOptions] = useState({ skipsBackfill: false, position: "" });
  const navigate = useNavigate();
  const body = { backfill: !options.skipsBackfill, position: options.position.trim() || null };
  return (
    <Dialog
      title={`Start ${stream.name}?`}
      verb="Validate and start"
      act={() => ok(api.POST("/api/v1/streams/{name}/start", { ...named(stream.name), body }))}
      onDone={() => navigate(`${streamAddress(stream.name)}/objects`)}
      onClose={onClose}
    >
      <p>
        Tailrace checks both ends, and then creates the destination's tables. From then on, the connections and where
        rows go are fixed.
      </p>
      {!stream.backfill?.only && (
        <>
          {stream.backfill?.auto && (
            <Checkbox
              label="Skip the backfill"
              description="For tables that were copied by other means. Tables that join later are still backfilled."
              checked={options.skipsBackfill}
              onChange={(event) => setOptions({ ...options, skipsBackfill: event.target.checked })}
            />
          )}
          <TextInput
            label="Read the log from"
            description="A position, as the source's own tools print it."
            placeholder="Now"
            value={options.position}
            onChange={(event) => setOptions({ ...options, position: event.target.value })}
          />
        </>
      )}
    </Dialog>
  );
}

function PauseDialog({ stream, onClose }: Props) {
  return (
    <Dialog
      title={`Pause ${stream.name}?`}
      verb="Pause stream"
      act={() => ok(api.POST("/api/v1/streams/{name}/pause", named(stream.name)))}
      onClose={onClose}
    >
      <p>Its tasks store their progress and stop. When it is resumed, it goes on from there.</p>
      {!stream.backfill?.only && (
        <p>Meanwhile changes wait in the source's log. A long pause can outlast that log, or fill its disk.</p>
      )}
    </Dialog>
  );
}

function DeleteDialog({ stream, onClose }: Props) {
  const { name } = stream;
  // As it was when the dialog opened: the stream is `deleting` as soon as the first request is sent.
  const [force] = useState(stream.deleting);
  const [typed, setTyped] = useState("");
  const navigate = useNavigate();
  const [hasRun, ownSlot] = [stream.state !== "not_started", (stream.source_options as Json | undefined)?.slot];
  return (
    <Dialog
      title={`Delete ${name}?`}
      verb={force ? "Delete, and leave it all behind" : "Delete stream"}
      destructive
      disabled={hasRun && typed.trim() !== name}
      act={() => ok(api.DELETE("/api/v1/streams/{name}", { params: { path: { name }, query: { force } } }))}
      onDone={(remaining) => {
        if (remaining) return;
        announce(`Deleted stream ${name}.`);
        void navigate("/streams");
      }}
      onClose={onClose}
    >
      {!hasRun && <p>It has never run, so only its settings are lost.</p>}
      {hasRun && (
        <>
          <ul>
            <li>Its settings, its history and its place in the source's log are lost for good.</li>
            {force ? (
              <li>
                What it made at the source stays there. Remove that yourself: a replication slot that is left behind
                fills the source's disk.
              </li>
            ) : (
              !stream.backfill?.only && (
                <li>Anything that it made at the source, such as a replication slot, is removed.</li>
              )
            )}
            {typeof ownSlot === "string" && (
              <li>Slot {ownSlot} is your own. It stays, and holds the log until you drop it.</li>
            )}
            <li>The destination's tables stay, and no longer follow the source.</li>
          </ul>
          <TextInput
            label={`Type ${name} to confirm`}
            autoComplete="off"
            data-autofocus
            value={typed}
            onChange={(event) => setTyped(event.target.value)}
          />
        </>
      )}
    </Dialog>
  );
}
