import { useDebouncedValue } from "@mantine/hooks";
import type { Schemas } from "../../api/types";
import { Loaded } from "../../components/Loaded";
import { Panel } from "../../components/layout";
import { fieldErrors, Problems } from "../../components/Problems";
import { Table } from "../../components/Table";
import { gapsIn } from "../../forms/answers";
import { SchemaForm } from "../../forms/SchemaForm";
import { count } from "../../lib/format";
import { type End, type Making, targetOf } from "./draft";
import { EndPicker } from "./EndPicker";
import { useChosenTables, useTableNames } from "./queries";

const TYPING_MS = 200;
const MOST_SHOWN = 6;

export function DestinationStep({ making }: { making: Making }) {
  return (
    <>
      <EndPicker making={making} end="destination" />
      {making.destination && <Target making={making} destination={making.destination} />}
    </>
  );
}

function Target({ making, destination }: { making: Making; destination: End }) {
  const { draft, change, hasStarted } = making;
  const form = destination.type.stream_form;
  const [settled] = useDebouncedValue(draft, TYPING_MS);
  const chosen = useChosenTables(making);
  // A stream that has started keeps the names that it gave then, which the review shows.
  const canName = !hasStarted && !Object.keys(gapsIn(form, settled.target)).length;
  const names = useTableNames(draft.destination, canName ? targetOf(settled, destination) : undefined, chosen);
  const refused = fieldErrors(names.error, "target.");
  const errors = { ...refused, ...(making.isChecked && gapsIn(form, draft.target)) };
  const total = chosen?.length ?? 0;
  return (
    <>
      <Panel>
        <SchemaForm
          form={form}
          title="Where rows go"
          filling={{ answers: draft.target, onAnswers: (target) => change({ target }), errors, hasStarted }}
        />
      </Panel>
      {!hasStarted && (
        <Panel title="Names" description={total > MOST_SHOWN && `${MOST_SHOWN} of ${count(total)} tables.`} flush>
          {canName && !Object.keys(refused).length ? (
            <Loaded query={names} inset>
              {(named) => <Names items={named?.items ?? []} />}
            </Loaded>
          ) : (
            <p className="quiet" style={{ padding: "1rem" }}>
              Once the form is filled in, this shows where each table will go.
            </p>
          )}
        </Panel>
      )}
    </>
  );
}

function Names({ items }: { items: Schemas["TableName"][] }) {
  const problems = items.flatMap((each) => each.problem ?? []);
  return (
    <>
      {problems.length > 0 && (
        <div style={{ padding: "1rem" }}>
          <Problems problems={problems} />
        </div>
      )}
      <Table
        label="Names"
        items={items.filter((each) => each.destination_table).slice(0, MOST_SHOWN)}
        keyOf={(each) => each.name}
        columns={[
          { title: "Source table", cell: (each) => each.name, width: "40%" },
          { title: "Goes to", cell: (each) => <code>{each.destination_table}</code> },
        ]}
      />
    </>
  );
}
