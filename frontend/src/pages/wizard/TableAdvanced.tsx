import { MultiSelect, NativeSelect } from "@mantine/core";
import type { ConnectionType, Form } from "../../api/types";
import { Notice } from "../../components/Notice";
import { answersOf, documentOf, NO_ANSWERS, sectionsOf } from "../../forms/answers";
import { atFields } from "../../forms/errors";
import { Fold, Folds } from "../../forms/Fold";
import { FoldedSection } from "../../forms/SchemaForm";
import type { Known } from "../connections/Catalogue";
import { type Making, targetFormOf } from "./draft";
import type { Discovered } from "./queries";
import { isLeftOut, newNameOf, type TableDraft } from "./tableDraft";

interface Props {
  making: Making;
  found?: Discovered;
  table: TableDraft;
  errors: Record<string, string>;
  hasTable: boolean;
  onChange: (changes: TableDraft) => void;
}

/** A table's key and order, and what it overrides of the stream's target. */
export function TableAdvanced(props: Props) {
  const { making, table, hasTable, onChange } = props;
  const type = making.destination?.type ?? likelyDestination(making.known);
  if (!type?.table_form) {
    return (
      <Folds>
        <KeyAndOrder {...props} />
      </Folds>
    );
  }
  const form = withFixed(type.table_form, type.stream_form);
  const streamForm = making.destination ? targetFormOf(making.destination) : type.stream_form;
  const answers = table.target ?? NO_ANSWERS;
  const ofTarget = Object.entries(props.errors).filter(([path]) => `${path}.`.startsWith("target."));
  const errors = atFields(form, answers, Object.fromEntries(ofTarget.map(([path, text]) => [path.slice(7), text])));
  const filling = {
    answers,
    onAnswers: (target: typeof answers) => onChange({ target }),
    errors,
    hasStarted: hasTable,
    beneath: answersOf(streamForm, documentOf(streamForm, making.draft.target)).values,
  };
  return (
    <>
      {errors[""] && <Notice tone="bad" title={errors[""]} />}
      <Folds>
        <KeyAndOrder {...props} />
        {sectionsOf(form, "Where rows go").map((section) => (
          <FoldedSection key={section.title} form={form} section={section} prefix="" filling={filling} />
        ))}
      </Folds>
      {!making.destination && (
        <p className="quiet small">
          These settings are for {type.title}. For another kind of destination, choose that first, and come back.
        </p>
      )}
    </>
  );
}

/** Tables are chosen before the destination is. */
function likelyDestination({ types, connections }: Known): ConnectionType | undefined {
  const destinations = types.filter((each) => each.role === "destination");
  return destinations.find(({ type }) => connections.some((each) => each.type === type)) ?? destinations[0];
}

/** What is fixed for a stream is so for each table that has been made. */
function withFixed(form: Form, streamForm: Form): Form {
  const fixed = streamForm.fields.filter((field) => field.fixed_once_started).map((field) => field.name);
  return {
    ...form,
    fields: form.fields.map((field) => ({ ...field, fixed_once_started: fixed.includes(field.name) })),
  };
}

function KeyAndOrder({ found, table, errors, onChange }: Props) {
  const [key, sequence] = [table.key ?? [], table.sequence_column ?? ""];
  const copied = found?.columns.map(({ name }) => name).filter((name) => !isLeftOut(table, name)) ?? [];
  const named = (column: string) => newNameOf(table, column);
  const data = [...new Set([...copied, ...key, sequence])]
    .filter(Boolean)
    .map((value) => ({ value, label: named(value) }));
  const keyError = Object.entries(errors).find(([path]) => `${path}.`.startsWith("key."))?.[1];
  const changes = [key.length ? `Key: ${key.map(named).join(", ")}` : "", sequence && `Sequence: ${named(sequence)}`];
  return (
    <Fold
      title="Key and order"
      holds={["Key", "Sequence column"]}
      changes={changes.filter(Boolean)}
      hasError={Boolean(keyError || errors.sequence_column)}
    >
      <MultiSelect
        label="Key"
        description="In place of the primary key. No two rows may share it."
        placeholder={key.length ? undefined : found?.key.map(named).join(", ") || "None"}
        searchable
        limit={100}
        data={data}
        comboboxProps={{ keepMounted: false }}
        withScrollArea={false}
        styles={{ dropdown: { maxHeight: "14rem", overflowY: "auto" } }}
        error={keyError}
        value={key}
        onChange={(columns) => onChange({ key: columns })}
      />
      <NativeSelect
        label="Sequence column"
        description="Orders a key's changes in place of the log. An integer, or hex text."
        data={[{ value: "", label: "None" }, ...data]}
        error={errors.sequence_column}
        value={sequence}
        onChange={(event) => onChange({ sequence_column: event.target.value })}
      />
    </Fold>
  );
}
