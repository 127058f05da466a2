import type { Connection, ConnectionType, Form, Json, Problem, Schemas, Stream } from "../../api/types";
import { type Answers, answersOf, documentOf, NO_ANSWERS } from "../../forms/answers";
import { layerOf, withDefaults } from "../../forms/layers";
import type { Known } from "../connections/Catalogue";
import { typeOf } from "../connections/describe";
import { type Healing, healingOf } from "../streams/healing";
import { matcher, namedBy, type Selection } from "./selection";
import { optionsOf, type TableDraft, tableDraftOf } from "./tableDraft";

export const STEPS = ["source", "tables", "destination", "backfill", "review"] as const;
export type Step = (typeof STEPS)[number];

export interface StreamDraft extends Selection {
  /** Null until it is typed. */
  name: string | null;
  source: string;
  destination: string;
  sourceOptions: Answers;
  target: Answers;
  tables: Record<string, TableDraft>;
  backfill: Schemas["BackfillOptions"];
  alerts: Schemas["AlertLimits"];
  healing: Healing;
  etag: string;
}

export interface End {
  connection: Connection;
  type: ConnectionType;
}

/** What each step is given. */
export interface Making {
  draft: StreamDraft;
  change: (changes: Partial<StreamDraft>) => void;
  known: Known;
  source?: End;
  destination?: End;
  /** The stream that is being edited. */
  stored?: Stream;
  hasStarted: boolean;
  /** Next was asked for too early, so what is lacking is pointed out. */
  isChecked: boolean;
  /** What the review found wrong with `of`, once someone has gone from there to mend it. */
  refused?: { problems: Problem[]; of: StreamDraft };
}

export function endNamed(name: string, role: ConnectionType["role"], known: Known): End | undefined {
  const connection = known.connections.find((each) => each.name === name);
  const type = typeOf(connection, known.types);
  return connection && type?.role === role ? { connection, type } : undefined;
}

export function emptyDraft(): StreamDraft {
  const ends = { source: "", destination: "", sourceOptions: NO_ANSWERS, target: NO_ANSWERS };
  return { name: null, ...ends, include: [], exclude: [], tables: {}, backfill: {}, alerts: {}, healing: {}, etag: "" };
}

export function draftOf(stream: Stream, known: Known): StreamDraft {
  const {
    name,
    source,
    destination,
    etag,
    include = [],
    exclude = [],
    tables = {},
    backfill = {},
    alerts = {},
  } = stream;
  const answers = (end: End | undefined, settings = {}) =>
    end ? answersOf(end.type.stream_form, settings) : NO_ANSWERS;
  const tableForm = endNamed(destination, "destination", known)?.type.table_form;
  return {
    ...{ name, source, destination, etag, include, exclude, backfill, alerts },
    healing: healingOf(stream),
    tables: Object.fromEntries(
      Object.entries(tables).map(([table, options]) => [table, tableDraftOf(options, tableForm)]),
    ),
    sourceOptions: answers(endNamed(source, "source", known), stream.source_options),
    target: answers(endNamed(destination, "destination", known), stream.target),
  };
}

export const nameOf = (draft: StreamDraft) => draft.name ?? `${draft.source}-to-${draft.destination}`.slice(0, 60);

export const connectionDefaults = (destination?: End) => (destination?.connection.defaults ?? {}) as Json;

/** With the connection's defaults as the values in force. */
export const targetFormOf = (destination: End): Form =>
  withDefaults(destination.type.stream_form, connectionDefaults(destination));

export function targetOf(draft: StreamDraft, destination: End) {
  return layerOf(targetFormOf(destination), draft.target) as NonNullable<Schemas["NewStream"]["target"]>;
}

export function tablesOf(draft: StreamDraft, destination: End): Record<string, Schemas["TableOptions"]> {
  // The draft keeps the settings of a table that was unticked, in case it is ticked again. The server would refuse them.
  const isMentioned = matcher([...draft.include, ...draft.exclude]);
  const tables = Object.entries(draft.tables).flatMap(([name, own]) => {
    const [table, options] = [namedBy(name), optionsOf(own, destination.type.table_form)];
    return (!table || isMentioned(table)) && Object.keys(options).length ? [[name, options]] : [];
  });
  return Object.fromEntries(tables);
}

export function withTable(draft: StreamDraft, name: string, changes: TableDraft): Partial<StreamDraft> {
  return { tables: { ...draft.tables, [name]: { ...draft.tables[name], ...changes } } };
}

export function streamOf(draft: StreamDraft, source: End, destination: End): Schemas["NewStream"] {
  return {
    name: nameOf(draft),
    source: draft.source,
    destination: draft.destination,
    include: draft.include,
    exclude: draft.exclude,
    tables: tablesOf(draft, destination),
    target: targetOf(draft, destination),
    source_options: documentOf(source.type.stream_form, draft.sourceOptions),
    backfill: draft.backfill,
    ...draft.healing,
    alerts: draft.alerts,
  };
}
