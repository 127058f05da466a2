import { Button } from "@mantine/core";
import { ChevronDown } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Form, FormField } from "../api/types";
import { Cards } from "../components/Wizard";
import { useCan } from "../shell/session";
import {
  chosenOption,
  fieldsNamed,
  hasSecret,
  NO_SECRETS,
  neededBy,
  type Section,
  sectionKey,
  sectionsOf,
  textOf,
} from "./answers";
import { type Filling, SchemaField } from "./SchemaField";
import classes from "./SchemaForm.module.css";

export function FormSection(props: { title: string; description?: string; children: ReactNode }) {
  return (
    <div className={classes.section}>
      <div>
        <h3>{props.title}</h3>
        {props.description && <p className="quiet small">{props.description}</p>}
      </div>
      <div className={classes.fields}>{props.children}</div>
    </div>
  );
}

/** Takes a whole line of a FormSection. */
export function Whole({ children }: { children: ReactNode }) {
  return <div className={classes.whole}>{children}</div>;
}

/** Shut until it is asked for, or has something in it. */
export function Advanced({ title, isInUse, children }: { title: string; isInUse: boolean; children: ReactNode }) {
  const [isOpen, setOpen] = useState(isInUse);
  if (isInUse && !isOpen) setOpen(true);
  return (
    <FormSection title={title}>
      {isOpen ? (
        children
      ) : (
        <div>
          <Button
            variant="subtle"
            size="compact-sm"
            rightSection={<ChevronDown size={14} />}
            onClick={() => setOpen(true)}
          >
            Show {title.toLowerCase()}
          </Button>
        </div>
      )}
    </FormSection>
  );
}

interface Props {
  form: Form;
  /** Of the fields that are in no section. */
  title: string;
  filling: Filling;
  /** Goes at the end of the section that it is asked about. */
  after?: (section: Section) => ReactNode;
}

/** Any connector's settings, drawn from what the API says of them. */
export function SchemaForm({ form, title, filling, after }: Props) {
  const isInUse = (field: FormField) =>
    field.name in filling.errors ||
    hasSecret(field.name, filling.secrets ?? NO_SECRETS) ||
    textOf({ path: field.name, field }, filling.answers) !== String(field.default ?? "");
  return sectionsOf(form, title).map((section) => {
    const Frame = section.is_advanced ? Advanced : FormSection;
    return (
      <Frame key={section.title} title={section.title} isInUse={fieldsNamed(form, section.fields).some(isInUse)}>
        <SectionFields form={form} section={section} prefix="" filling={filling} />
        {after?.(section)}
      </Frame>
    );
  });
}

function SectionFields(props: { form: Form; section: Section; prefix: string; filling: Filling }) {
  const { form, section, prefix, filling } = props;
  const { answers, onAnswers } = filling;
  const isAdmin = useCan("admin");
  const chosen = chosenOption(section, answers, prefix);
  const draw = (field: FormField) => {
    const [path, group] = [prefix + field.name, field.group];
    if (!group) return <SchemaField key={path} path={path} field={field} filling={filling} />;
    return sectionsOf(group, "").map((inner) => (
      <SectionFields key={path + inner.title} form={group} section={inner} prefix={`${path}.`} filling={filling} />
    ));
  };
  const cards = (section.options ?? [])
    .filter((option) => isAdmin || !option.admin_only || option === chosen)
    .map(({ title, description }) => ({ value: title, title, description }));
  return (
    <>
      {fieldsNamed(form, section.fields).map(draw)}
      {cards.length > 1 && (
        <Cards
          label={section.title}
          showLabel={Boolean(prefix)}
          cards={cards}
          value={chosen?.title ?? ""}
          onChange={(title) =>
            onAnswers({ ...answers, options: { ...answers.options, [sectionKey(prefix, section)]: title } })
          }
        />
      )}
      {fieldsNamed(form, chosen?.fields).map((field) => draw(neededBy(chosen?.fields ?? [], field)))}
    </>
  );
}
