import { Button, VisuallyHidden } from "@mantine/core";
import { Check } from "lucide-react";
import { type ReactNode, useEffect, useId, useRef } from "react";
import { words } from "../lib/format";
import type { DraftLife } from "../lib/useDraft";
import { Discard, DraftNotice } from "./DraftControls";
import classes from "./Wizard.module.css";

interface Props<Step extends string> {
  steps: readonly Step[];
  step: Step;
  /** The step that the address names. */
  asked: string | undefined;
  /** The first that still lacks something. Later ones cannot be opened yet. */
  furthest: Step;
  onStep: (step: Step, replace?: boolean) => void;
  /** Next was asked for while this step lacks something. */
  onIncomplete: () => void;
  onCancel: () => void;
  life: DraftLife;
  isStale: boolean;
  /** In place of Next, on the last step. */
  finish: ReactNode;
  children: ReactNode;
}

export function Wizard<Step extends string>(props: Props<Step>) {
  const { steps, step, onStep } = props;
  const [index, furthest] = [steps.indexOf(step), steps.indexOf(props.furthest)];
  const [before, after] = [steps[index - 1], steps[index + 1]];
  const form = useRef<HTMLFormElement>(null);
  const heading = useRef<HTMLHeadingElement>(null);
  const shown = useRef(step);
  useEffect(() => {
    if (shown.current !== step) heading.current?.focus();
    shown.current = step;
  }, [step]);
  // Or the wizard would jump ahead by itself, as soon as this step is complete.
  useEffect(() => {
    if (props.asked && props.asked !== step) onStep(step, true);
  }, [props.asked, step, onStep]);
  function next() {
    if (after && index < furthest) return onStep(after);
    props.onIncomplete();
    requestAnimationFrame(() => form.current?.querySelector<HTMLElement>('[aria-invalid="true"]')?.focus());
  }
  return (
    <form
      ref={form}
      className={classes.content}
      noValidate
      onSubmit={(event) => {
        event.preventDefault();
        event.stopPropagation();
        next();
      }}
    >
      <ol className={classes.steps} aria-label="Steps">
        {steps.map((each, place) => (
          <li key={each}>
            <button
              type="button"
              className={classes.step}
              aria-current={each === step ? "step" : undefined}
              data-done={place < index || undefined}
              disabled={place > furthest}
              onClick={() => onStep(each)}
            >
              <span className={classes.number} aria-hidden>
                {place < index ? <Check size={14} /> : place + 1}
              </span>
              {words(each)}
            </button>
          </li>
        ))}
      </ol>
      <VisuallyHidden>
        <h2 ref={heading} tabIndex={-1}>
          Step {index + 1} of {steps.length}: {words(step)}
        </h2>
      </VisuallyHidden>
      <DraftNotice life={props.life} isStale={props.isStale} />
      {props.children}
      <div className={classes.footer}>
        <Discard life={props.life} onDiscard={props.onCancel} />
        {before && (
          <Button variant="default" onClick={() => onStep(before)}>
            Back
          </Button>
        )}
        {after ? <Button type="submit">Next</Button> : props.finish}
      </div>
    </form>
  );
}

/** The step that an address asks for, unless an earlier one still lacks something. */
export function reachable<Step extends string>(
  steps: readonly Step[],
  asked: string | undefined,
  furthest: Step,
): Step {
  const index = Math.max(0, steps.indexOf(asked as Step));
  return index > steps.indexOf(furthest) ? furthest : (steps[index] as Step);
}

export interface Card {
  value: string;
  title: string;
  description?: ReactNode;
  disabled?: boolean;
}

interface CardsProps {
  label: string;
  showLabel?: boolean;
  cards: Card[];
  value: string;
  onChange: (value: string) => void;
  /** For a list of any length, whose cards keep one width. */
  wide?: boolean;
  disabled?: boolean;
}

/** One choice among a few, each with its explanation. */
export function Cards({ label, showLabel, cards, value, onChange, wide, disabled }: CardsProps) {
  const id = useId();
  return (
    <fieldset className={classes.cards} data-wide={wide} aria-label={label} disabled={disabled}>
      {showLabel && <legend>{label}</legend>}
      {cards.map((card, index) => (
        <label key={card.value} className={classes.card}>
          <input
            type="radio"
            name={id}
            aria-label={card.title}
            aria-describedby={`${id}-${index}`}
            checked={card.value === value}
            disabled={card.disabled}
            onChange={() => onChange(card.value)}
          />
          <div>
            <div className={classes.cardTitle}>{card.title}</div>
            <div className="quiet small" id={`${id}-${index}`}>
              {card.description}
            </div>
          </div>
        </label>
      ))}
    </fieldset>
  );
}
