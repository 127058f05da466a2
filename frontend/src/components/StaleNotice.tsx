import { Button } from "@mantine/core";
import { Notice } from "./Notice";

export function StaleNotice({ what, onStartOver }: { what: string; onStartOver: () => void }) {
  const action = (
    <Button variant="default" size="xs" onClick={onStartOver}>
      Start over from what it is now
    </Button>
  );
  return (
    <Notice tone="warn" title={`The ${what} has been changed since you began.`} actions={action}>
      <p>Your edit would undo that change, so it cannot be saved.</p>
    </Notice>
  );
}
