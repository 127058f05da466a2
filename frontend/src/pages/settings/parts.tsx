import { Button, Group, Stack } from "@mantine/core";
import { Plus } from "lucide-react";
import type { ReactNode } from "react";
import { Sheet } from "../../components/Dialog";
import { Copyable } from "../../components/Notice";

export function AddButton({ label, onClick }: { label: string; onClick: () => void }) {
  return (
    <Button leftSection={<Plus size={16} />} onClick={onClick}>
      {label}
    </Button>
  );
}

/** By its label, what each button of a row does. */
export function RowActions({ of, actions }: { of: string; actions: Record<string, () => void> }) {
  return (
    <Group gap={2} justify="flex-end" wrap="nowrap">
      {Object.entries(actions).map(([label, onClick]) => (
        <Button key={label} variant="subtle" size="compact-sm" aria-label={`${label}: ${of}`} onClick={onClick}>
          {label}
        </Button>
      ))}
    </Group>
  );
}

export function ShownOnce(props: {
  title: string;
  what: string;
  secret: string;
  onClose: () => void;
  children: ReactNode;
}) {
  return (
    <Sheet title={props.title} size="40rem" onClose={props.onClose}>
      <Stack gap="sm">
        <p>{props.children} Copy it now: it is shown only this once.</p>
        <Copyable text={props.secret} what={props.what} />
        <Group justify="flex-end">
          <Button onClick={props.onClose}>Done</Button>
        </Group>
      </Stack>
    </Sheet>
  );
}
