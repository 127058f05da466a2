import { Button, Checkbox, NativeSelect, TagsInput, TextInput } from "@mantine/core";
import type { FormField } from "../api/types";
import { Cards } from "../components/Wizard";
import { words } from "../lib/format";
import { type Answers, hasSecret, NO_SECRETS, type Secrets, textOf } from "./answers";
import { FileField } from "./FileField";
import { SecretInput } from "./SecretInput";

const MOST_CARDS = 3;
export const FIXED = "It cannot be changed once a stream has started.";

export interface Filling {
  answers: Answers;
  onAnswers: (answers: Answers) => void;
  errors: Record<string, string>;
  secrets?: Secrets;
  onSecret?: (path: string, value: string | null) => void;
  hasStarted?: boolean;
  /** By path, the id of a <datalist>. */
  suggestions?: Record<string, string>;
}

export function SchemaField({ path, field, filling }: { path: string; field: FormField; filling: Filling }) {
  const { answers, onAnswers, secrets = NO_SECRETS } = filling;
  const value = field.is_secret ? (secrets.typed[path] ?? "") : textOf({ path, field }, answers);
  const set = (text: string) =>
    field.is_secret
      ? filling.onSecret?.(path, text)
      : onAnswers({ ...answers, values: { ...answers.values, [path]: text } });
  const disabled = field.fixed_once_started && filling.hasStarted;
  const common = {
    label: field.title,
    description: disabled ? FIXED : field.description,
    error: filling.errors[path],
    required: field.required,
    disabled,
  };
  const isKept = field.is_secret && !value && hasSecret(path, secrets);
  const kept = secrets.pasted.includes(path) ? "From the pasted URL" : "Stored, and kept unless you give another";
  const remove = () => filling.onSecret?.(path, null);

  if (field.kind === "file") {
    const onRemove = field.is_secret ? remove : () => set("");
    return (
      <FileField
        {...common}
        value={value}
        isSecret={field.is_secret}
        kept={isKept ? kept : undefined}
        onChange={set}
        onRemove={onRemove}
      />
    );
  }
  if (field.is_secret) {
    const removal = isKept && {
      rightSectionWidth: "5rem",
      rightSection: (
        <Button variant="subtle" size="compact-xs" aria-label={`Remove ${field.title}`} onClick={remove}>
          Remove
        </Button>
      ),
    };
    return (
      <SecretInput
        {...common}
        {...removal}
        autoComplete="new-password"
        placeholder={isKept ? kept : undefined}
        value={value}
        onChange={(event) => set(event.target.value)}
      />
    );
  }
  if (field.kind === "boolean") {
    return <Checkbox {...common} checked={value === "true"} onChange={(event) => set(String(event.target.checked))} />;
  }
  if (field.kind === "list") {
    return <TagsInput {...common} value={value ? value.split("\n") : []} onChange={(items) => set(items.join("\n"))} />;
  }
  if (field.kind === "choice" && field.choices.length <= MOST_CARDS && field.default != null) {
    const cards = field.choices.map((choice) => ({ ...choice, title: words(choice.value) }));
    return <Cards label={field.title} showLabel cards={cards} value={value} onChange={set} disabled={disabled} />;
  }
  if (field.kind === "choice") {
    return (
      <NativeSelect
        {...common}
        description={field.choices.find((choice) => choice.value === value)?.description ?? common.description}
        data={[...(field.default == null ? [""] : []), ...field.choices.map((choice) => choice.value)]}
        value={value}
        onChange={(event) => set(event.target.value)}
      />
    );
  }
  return (
    <TextInput
      {...common}
      placeholder={field.example ?? undefined}
      inputMode={field.kind === "number" ? "decimal" : undefined}
      list={filling.suggestions?.[path]}
      autoComplete="off"
      autoCapitalize="none"
      spellCheck={false}
      value={value}
      onChange={(event) => set(event.target.value)}
    />
  );
}
