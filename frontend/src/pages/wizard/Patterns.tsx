import { Textarea } from "@mantine/core";
import { useState } from "react";
import { Panel } from "../../components/layout";
import { Advanced } from "../../forms/SchemaForm";
import type { Making } from "./draft";
import { isPattern, namedBy } from "./selection";

/** A line that was there stays as it is: a table's name can end in a space. */
function linesOf(text: string, before: string[]): string[] {
  const known = new Set(before);
  return text.split("\n").flatMap((line) => (known.has(line) ? line : line.trim() || []));
}

/** The same selection as the tree's, as it is stored. */
export function Patterns({ making }: { making: Making }) {
  const { draft, change } = making;
  return (
    <Panel>
      <Advanced title="Patterns" isInUse={!draft.include.every(isPattern) || !draft.exclude.every(namedBy)}>
        <Lines
          label="Include"
          description="One schema.table a line, where * matches anything."
          lines={draft.include}
          onChange={(include) => change({ include })}
        />
        <Lines
          label="Exclude"
          description="These win over those to include."
          lines={draft.exclude}
          onChange={(exclude) => change({ exclude })}
        />
      </Advanced>
    </Panel>
  );
}

function Lines({
  lines,
  onChange,
  ...common
}: {
  label: string;
  description: string;
  lines: string[];
  onChange: (lines: string[]) => void;
}) {
  const [typed, setTyped] = useState<string>();
  const wrong = typed === undefined ? lines.find((line) => !isPattern(line)) : undefined;
  return (
    <Textarea
      {...common}
      rows={4}
      spellCheck={false}
      error={wrong && `${wrong} is not of the form schema.table.`}
      value={typed ?? lines.join("\n")}
      onChange={(event) => {
        setTyped(event.target.value);
        onChange(linesOf(event.target.value, lines));
      }}
      onBlur={() => setTyped(undefined)}
    />
  );
}
