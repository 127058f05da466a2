import { Button, Stack } from "@mantine/core";
import { Database, Plus } from "lucide-react";
import { useSearchParams } from "react-router";
import type { ConnectionType } from "../../api/types";
import { Sheet } from "../../components/Dialog";
import { Empty, Panel } from "../../components/layout";
import { Notice } from "../../components/Notice";
import { Cards } from "../../components/Wizard";
import { NO_ANSWERS } from "../../forms/answers";
import { FIXED } from "../../forms/SchemaField";
import { words } from "../../lib/format";
import { ConnectionWizard } from "../connections/ConnectionWizard";
import { addressOf } from "../connections/describe";
import { endNamed, type Making, type StreamDraft } from "./draft";

type Role = ConnectionType["role"];

const PURPOSES = { source: "The database to copy from.", destination: "Where the copy goes." };

/** Another source has other tables, and another type has other settings. */
export function withEnd(making: Making, role: Role, name: string): Partial<StreamDraft> {
  if (making.draft[role] === name) return {};
  const isSameType = making[role]?.type === endNamed(name, role, making.known)?.type;
  if (role === "destination") return { destination: name, ...(!isSameType && { target: NO_ANSWERS }) };
  return { source: name, ...(!isSameType && { sourceOptions: NO_ANSWERS, include: [], exclude: [], tables: {} }) };
}

/** Chooses a connection, or makes one without leaving the stream's wizard. */
export function EndPicker({ making, end: role }: { making: Making; end: Role }) {
  const { known, draft, hasStarted } = making;
  const [search, setSearch] = useSearchParams();
  const choose = (name: string) => making.change(withEnd(making, role, name));
  const cards = known.connections
    .flatMap((connection) => endNamed(connection.name, role, known) ?? [])
    .filter(({ connection }) => !hasStarted || connection.name === draft[role])
    .map(({ connection, type }) => ({
      value: connection.name,
      title: connection.name,
      description: `${type.title} · ${addressOf(connection, type)}`,
    }));
  const create = !hasStarted && (
    <Button
      variant={cards.length ? "default" : "filled"}
      size={cards.length ? "xs" : "sm"}
      leftSection={<Plus size={14} />}
      onClick={() =>
        setSearch({ new: known.types.filter((each) => each.role === role).length > 1 ? "type" : "details" })
      }
    >
      New {role}
    </Button>
  );
  return (
    <Panel title={words(role)} description={hasStarted ? FIXED : PURPOSES[role]} actions={cards.length > 0 && create}>
      <Stack gap="sm">
        {cards.length ? (
          <Cards label={words(role)} wide cards={cards} value={draft[role]} onChange={choose} disabled={hasStarted} />
        ) : (
          <Empty icon={Database} title={`No ${role} yet`} action={create}>
            Make one here. What you have chosen so far stays as it is.
          </Empty>
        )}
        {making.isChecked && !making[role] && <Notice tone="bad" title={`Choose a ${role}, or make one.`} />}
      </Stack>
      {search.has("new") && (
        <Sheet title={`New ${role}`} size="62rem" onClose={() => setSearch({})}>
          <ConnectionWizard
            known={known}
            end={role}
            step={search.get("new") ?? undefined}
            onStep={(step, replace) => setSearch({ new: step }, { replace })}
            onCancel={() => setSearch({})}
            onDone={(name) => {
              choose(name);
              setSearch({}, { replace: true });
            }}
          />
        </Sheet>
      )}
    </Panel>
  );
}
