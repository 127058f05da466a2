import { Button, Checkbox, Group, Stack, TextInput } from "@mantine/core";
import type { UseMutationResult } from "@tanstack/react-query";
import { useState } from "react";
import type { ApiError } from "../../api/client";
import type { Schemas, Stream } from "../../api/types";
import { Notice } from "../../components/Notice";
import { ProblemNotice, Refusal } from "../../components/Problems";
import { type Card, Cards } from "../../components/Wizard";
import { type Choices, type Start, startsOf } from "./gaps";

interface Props {
  choices: Choices;
  recover: UseMutationResult<Stream, ApiError, Schemas["RecoverOptions"]>;
  onAskAgain: () => unknown;
  onClose: () => void;
}

function cardsOf({ gap, checkpoint, next_available, latest }: Choices): Record<Start, Omit<Card, "value">> {
  const checked = gap ? "Nothing is backfilled, and every object is verified." : "No change is missed.";
  return {
    next_available: {
      title: "The next available position",
      description: `${next_available}, the oldest that the source still offers.`,
    },
    checkpoint: { title: "The checkpoint", description: `${checkpoint}, where the stream has got to. ${checked}` },
    latest: { title: "The latest position", description: `Now, at about ${latest}. All before that is skipped.` },
    position: { title: "A given position", description: `From ${next_available} to ${latest}.` },
  };
}

export function RecoverForm({ choices, recover, onAskAgain, onClose }: Props) {
  const [starts, cards] = [startsOf(choices), cardsOf(choices)];
  const [start, setStart] = useState(starts[0]);
  const [position, setPosition] = useState("");
  const [backfill, setBackfill] = useState(true);
  const skips = Boolean(start) && start !== "checkpoint";
  const again = (
    <Button variant="default" size="xs" onClick={() => onAskAgain()}>
      Check again
    </Button>
  );
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        recover.mutate({ start, backfill, position: start === "position" ? position.trim() : null });
      }}
    >
      <Stack gap="sm">
        <Explanation choices={choices} />
        {choices.obstacle && <ProblemNotice problem={choices.obstacle} actions={again} />}
        {start && (
          <Cards
            label="Go on from"
            showLabel
            cards={starts.map((value) => ({ value, ...cards[value] }))}
            value={start}
            onChange={(value) => setStart(value as Start)}
          />
        )}
        {start === "position" && (
          <TextInput
            label="Position"
            description="As the source's own tools print it."
            autoComplete="off"
            required
            value={position}
            onChange={(event) => setPosition(event.target.value)}
          />
        )}
        {skips && (
          <Checkbox
            label="Backfill every object"
            description="Copies the rows as they are now, and sweeps those that the source no longer has. Changes flow meanwhile. One that was never backfilled is passed over."
            checked={backfill}
            onChange={(event) => setBackfill(event.target.checked)}
          />
        )}
        {skips && !backfill && (
          <Notice tone="warn" title="Without a backfill, the copy stays wrong.">
            <p>
              Rows that were added, changed or deleted in the gap stay as they were. Each object keeps a warning until
              you backfill it, or verify and repair it.
            </p>
          </Notice>
        )}
        <Refusal error={recover.error} />
        <Group justify="flex-end" gap="xs" mt="xs">
          <Button variant="default" onClick={onClose}>
            Cancel
          </Button>
          <Button
            type="submit"
            color={skips && !backfill ? "red" : undefined}
            disabled={!start}
            loading={recover.isPending}
          >
            {!skips ? "Recover" : backfill ? "Recover and backfill" : "Recover without a backfill"}
          </Button>
        </Group>
      </Stack>
    </form>
  );
}

function Explanation({ choices: { gap, checkpoint, holds_checkpoint } }: { choices: Choices }) {
  if (!gap) {
    return (
      <Notice tone="good" title="There is no gap, so this stream needs no recovery.">
        <p>
          The source still has its log from <code>{checkpoint}</code>. Go on from a later position only to skip changes,
          such as a backlog that would take longer than a backfill.
        </p>
      </Notice>
    );
  }
  return (
    <Notice tone="warn" title={gap.message}>
      <p>
        The copy has every change up to <code>{checkpoint}</code>.{" "}
        {holds_checkpoint
          ? "The source offers its log from there, but that may not be all that happened to its tables."
          : "The source cannot give the changes that came next, so only a backfill or a repair makes the copy equal again."}{" "}
        An appended table's history never gets the changes that are skipped.
      </p>
    </Notice>
  );
}
