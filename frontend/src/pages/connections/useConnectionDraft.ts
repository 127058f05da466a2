import { useState } from "react";
import type { Connection, ConnectionType, Json, Schemas } from "../../api/types";
import {
  type Answers,
  answersOf,
  documentOf,
  gapsIn,
  hasSecret,
  NO_ANSWERS,
  type Secrets,
  shownFields,
} from "../../forms/answers";
import { nameError, nameFrom } from "../../forms/names";
import { useDraft } from "../../lib/useDraft";
import type { Known } from "./Catalogue";
import { typeOf } from "./describe";

interface Draft {
  type: string;
  name: string;
  answers: Answers;
  /** The paths of the secrets that were given, so that their loss in a reload is noticed. */
  given: string[];
  /** The paths of the stored secrets that are to go. */
  removed: string[];
  etag: string;
}

const LOST = "Give it again: secrets are not kept through a reload.";

/** A connection in the making. Its secrets are only ever in memory. */
export function useConnectionDraft(key: string, known: Known, offered: ConnectionType[], stored?: Connection) {
  const { draft, change, life } = useDraft<Draft>(
    key,
    () => {
      const form = typeOf(stored, known.types)?.form;
      const answers = stored && form ? answersOf(form, stored, stored.secrets) : NO_ANSWERS;
      const type = stored?.type ?? (offered.length === 1 ? offered[0]?.type : undefined) ?? "";
      return { type, name: stored?.name ?? "", answers, given: [], removed: [], etag: stored?.etag ?? "" };
    },
    stored?.etag,
  );
  const [typed, setTyped] = useState<Record<string, string>>({});
  const [pasted, setPasted] = useState<{ url: string; parsed: Schemas["ParsedUrl"] }>();
  const type = offered.find((each) => each.type === draft.type);
  const secrets: Secrets = {
    typed: { ...typed, ...Object.fromEntries(draft.removed.map((path) => [path, null])) },
    stored: stored?.secrets ?? [],
    pasted: pasted?.parsed.secrets ?? [],
  };
  const shown = type ? shownFields(type.form, draft.answers).map((placed) => placed.path) : [];
  const lost = draft.given.filter((path) => shown.includes(path) && !hasSecret(path, { ...secrets, stored: [] }));
  const badName =
    !stored &&
    nameError(
      draft.name,
      known.connections.some((each) => each.name === draft.name),
    );
  const lostErrors = Object.fromEntries(lost.map((path) => [path, LOST]));
  const toggled = (paths: string[], path: string, isIn: boolean) => [
    ...paths.filter((each) => each !== path),
    ...(isIn ? [path] : []),
  ];

  return {
    draft,
    type,
    secrets,
    pasted: pasted?.parsed,
    change,
    life: {
      ...life,
      startOver() {
        setTyped({});
        setPasted(undefined);
        life.startOver();
      },
    },
    lostErrors,
    gaps: { ...(type && gapsIn(type.form, draft.answers, secrets)), ...lostErrors, ...(badName && { name: badName }) },
    document(): Json {
      const fields = type && documentOf(type.form, draft.answers, secrets);
      return { name: draft.name, type: draft.type, ...fields, secrets_from_url: pasted?.url };
    },
    setType(name: string) {
      setTyped({});
      setPasted(undefined);
      change({ type: name, answers: NO_ANSWERS, given: [] });
    },
    setSecret(path: string, value: string | null) {
      setTyped({ ...typed, [path]: value ?? "" });
      change({
        given: toggled(draft.given, path, Boolean(value)),
        removed: toggled(draft.removed, path, value === null),
      });
    },
    paste(parsed: Schemas["ParsedUrl"], url: string) {
      const isOther = (path: string) => parsed.type === draft.type && !parsed.secrets.includes(path);
      const before = parsed.type === draft.type ? draft.answers : NO_ANSWERS;
      // A URL with no port means the usual one.
      const { port: _, ...values } = before.values;
      setPasted({ url, parsed });
      setTyped(Object.fromEntries(Object.entries(typed).filter(([path]) => isOther(path))));
      change({
        type: parsed.type,
        name: draft.name || nameFrom(parsed.fields.database ?? Object.values(parsed.fields)[0] ?? ""),
        answers: { ...before, values: { ...values, ...parsed.fields } },
        given: [...Object.keys(typed).filter((path) => typed[path] && isOther(path)), ...parsed.secrets],
        removed: draft.removed.filter(isOther),
      });
    },
  };
}

export type ConnectionDraft = ReturnType<typeof useConnectionDraft>;
