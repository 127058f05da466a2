import { Button, Group } from "@mantine/core";
import { useState } from "react";
import type { DraftLife } from "../lib/useDraft";
import { Notice } from "./Notice";

/** `isStale`: what is being edited has been changed by someone else. */
export function DraftNotice({ life, isStale }: { life: DraftLife; isStale: boolean }) {
  const startOver = (label: string) => (
    <Button variant="default" size="xs" onClick={life.startOver}>
      {label}
    </Button>
  );
  if (isStale) {
    return (
      <Notice
        tone="warn"
        title="This has been changed since you began."
        actions={startOver("Start over from what it is now")}
      >
        <p>Your edit would undo that change, so it cannot be saved.</p>
      </Notice>
    );
  }
  return (
    life.isResumed && (
      <Group gap="xs">
        <span className="quiet">This is your unsaved draft, as you left it.</span>
        {startOver("Start over")}
      </Group>
    )
  );
}

export function Discard({ life, onDiscard }: { life: DraftLife; onDiscard: () => void }) {
  const [isAsking, setAsking] = useState(false);
  function discard() {
    life.forget();
    onDiscard();
  }
  return (
    <Group gap="xs">
      <Button variant="subtle" onClick={life.isChanged ? () => setAsking(!isAsking) : discard}>
        {!life.isChanged ? "Cancel" : isAsking ? "Keep the draft" : "Discard"}
      </Button>
      {life.isChanged && isAsking && (
        <Button color="red" onClick={discard}>
          Discard all steps
        </Button>
      )}
    </Group>
  );
}
