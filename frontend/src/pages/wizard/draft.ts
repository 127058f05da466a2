import type { Connection, ConnectionType, Schemas, Stream } from "../../api/types";
import { type Answers, answersOf, documentOf, NO_ANSWERS } from "../../forms/answers";
import type { Known } from "../connections/Catalogue";
import { typeOf } from "../connections/describe";
import { matcher, namedBy, type Selection } from "./selection";

export const STEPS = ["source", "tables", "destination", "backfill", "review"] as const;
export type Step = (typeof STEPS)[number];

export interface StreamDraft extends Selection {
  /** Null until it is typed. */
  name: string | null;
  source: string;
  destination: string;
  sourceOptions: Answers;
  target: Answers;
  tables: Record<string, Schemas["TableOptions"]>;
  backfill: Schemas["BackfillOptions"];
  alerts: Schemas["AlertLimits"];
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
}

export function endNamed(name: string, role: ConnectionType["role"], known: Known): End | undefined {
  const connection = known.connections.find((each) => each.name === name);
  const type = typeOf(connection, known.types);
  return connection && type?.role === role ? { connection, type } : undefined;
}

export function emptyDraft(): StreamDraft {
  const ends = { source: "", destination: "", sourceOptions: NO_ANSWERS, target: NO_ANSWERS };
  return { name: null, ...ends, include: [], exclude: [], tables: {}, backfill: {}, alerts: {}, etag: "" };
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
  return {
    ...{ name, source, destination, etag, include, exclude, tables, backfill, alerts },
    sourceOptions: answers(endNamed(source, "source", known), stream.source_options),
    target: answers(endNamed(destination, "destination", known), stream.target),
  };
}

export const nameOf = (draft: StreamDraft) => draft.name ?? `${draft.source}-to-${draft.destination}`.slice(0, 60);

export function targetOf(draft: StreamDraft, destination: End) {
  return documentOf(destination.type.stream_form, draft.target) as Schemas["NewStream"]["target"];
}

export function streamOf(draft: StreamDraft, source: End, destination: End): Schemas["NewStream"] {
  // The draft keeps the settings of a table that was unticked, in case it is ticked again. The server would refuse them.
  const isMentioned = matcher([...draft.include, ...draft.exclude]);
  const tables = Object.entries(draft.tables).filter(([name, options]) => {
    const table = namedBy(name);
    return (!table || isMentioned(table)) && Object.values(options).some((value) => String(value));
  });
  return {
    name: nameOf(draft),
    source: draft.source,
    destination: draft.destination,
    include: draft.include,
    exclude: draft.exclude,
    tables: Object.fromEntries(tables),
    target: targetOf(draft, destination),
    source_options: documentOf(source.type.stream_form, draft.sourceOptions),
    backfill: draft.backfill,
    alerts: draft.alerts,
  };
}
