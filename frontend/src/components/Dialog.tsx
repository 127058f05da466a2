import { Button, Group, Modal, Stack } from "@mantine/core";
import { notifications } from "@mantine/notifications";
import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useEffect, useState } from "react";
import { fieldErrors, Refusal } from "./Problems";

export function announce(message: string) {
  notifications.show({ message, role: "status" });
}

/** Open for as long as it is rendered. Focus then goes back to where it was. */
export function Sheet(props: { title: string; size?: string; onClose: () => void; children: ReactNode }) {
  const [opener] = useState(() => document.activeElement as HTMLElement | null);
  useEffect(() => () => opener?.focus(), [opener]);
  return (
    <Modal opened title={props.title} size={props.size ?? "32rem"} onClose={props.onClose} closeOnClickOutside={false}>
      {props.children}
    </Modal>
  );
}

interface Props<Result> {
  title: string;
  /** On the button that does it. */
  verb: string;
  destructive?: boolean;
  disabled?: boolean;
  act: () => Promise<Result>;
  onDone?: (result: Result) => void;
  onClose: () => void;
  /** Those whose errors the children show themselves. */
  fields?: string[];
  children: ReactNode | ((errors: Record<string, string>) => ReactNode);
}

/** Asks, acts, and stays open with the reason if that is refused. */
export function Dialog<Result>(props: Props<Result>) {
  const action = useMutation({
    mutationFn: props.act,
    onSuccess(result) {
      props.onClose();
      props.onDone?.(result);
    },
  });
  const errors = fieldErrors(action.error);
  const isShownAtField = props.fields?.some((field) => field in errors);
  return (
    <Sheet title={props.title} onClose={props.onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          event.stopPropagation();
          action.mutate();
        }}
      >
        <Stack gap="sm">
          {typeof props.children === "function" ? props.children(errors) : props.children}
          {!isShownAtField && <Refusal error={action.error} />}
          <Group justify="flex-end" gap="xs" mt="xs">
            <Button variant="default" onClick={props.onClose}>
              Cancel
            </Button>
            <Button
              type="submit"
              color={props.destructive ? "red" : undefined}
              disabled={props.disabled}
              loading={action.isPending}
            >
              {props.verb}
            </Button>
          </Group>
        </Stack>
      </form>
    </Sheet>
  );
}
