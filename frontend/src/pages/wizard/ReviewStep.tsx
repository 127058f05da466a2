import { Button, Stack, TextInput } from "@mantine/core";
import { Play, RotateCw } from "lucide-react";
import type { Problem, Schemas } from "../../api/types";
import { Loaded } from "../../components/Loaded";
import { Columns, Facts, Panel } from "../../components/layout";
import { Notice } from "../../components/Notice";
import { Problems, Refusal } from "../../components/Problems";
import { Status } from "../../components/Status";
import { Table } from "../../components/Table";
import { count, counted } from "../../lib/format";
import { settingsFacts, YamlPanel } from "../streams/SettingsTab";
import { Changes } from "./Changes";
import { type Making, nameOf, type Step } from "./draft";
import type { Review } from "./useReview";

const MOST_PLANNED = 100;
/** By the start of a problem's field or code, the step where it is mended. */
const MENDED_AT: [RegExp, Step][] = [
  [/^(target|destination_|dataset_)/, "destination"],
  [
    /^(include|exclude|tables|no_tables|pattern_|unknown_(table|column)|key_column|object_is_flowing|would_remove)/,
    "tables",
  ],
  [/^(source_options|publication_|slot_)/, "source"],
  [/^(backfill|alerts)/, "backfill"],
];

export function ReviewStep({
  making,
  review,
  onStep,
}: {
  making: Making;
  review: Review;
  onStep: (step: Step) => void;
}) {
  const { draft, change, stored, source, destination } = making;
  const { body, badName, validation } = review;
  if (!body) return null;
  function wayBack(problem: Problem) {
    const step = MENDED_AT.find(([start]) => start.test(problem.field ?? problem.code))?.[1];
    return (
      step && (
        <Button variant="default" size="xs" onClick={() => onStep(step)}>
          Go to the {step} step
        </Button>
      )
    );
  }
  const again = !badName && (
    <Button
      variant="default"
      size="xs"
      leftSection={<RotateCw size={13} />}
      onClick={() => validation.isFetching || validation.refetch()}
    >
      Validate again
    </Button>
  );
  const refusal = validation.isFetching ? null : validation.error;
  const misfilled =
    refusal?.status === 409
      ? [{ code: refusal.code, message: refusal.message, fix: refusal.fix }]
      : (refusal?.problems ?? []);
  return (
    <>
      <Refusal error={review.save.error} />
      {stored && validation.data && <Changes report={validation.data} stored={stored} />}
      {!stored && (
        <Panel>
          <TextInput
            label="Stream's name"
            description="Scripts and alerts know it by this. It cannot be changed later."
            maw="26rem"
            autoComplete="off"
            required
            error={badName}
            value={nameOf(draft)}
            onChange={(event) => change({ name: event.target.value.trim() })}
          />
        </Panel>
      )}
      <Panel title="Validation" description="Both ends are checked, and nothing is changed at either." actions={again}>
        {badName ? (
          <p className="quiet">It runs once the stream has a name.</p>
        ) : misfilled.length ? (
          <Problems problems={misfilled} actionsFor={wayBack} />
        ) : (
          <Loaded query={validation} working="A worker is checking the source, each table and the destination…">
            {(report) =>
              report && (
                <Stack gap="sm">
                  <Verdict report={report} isNew={!making.hasStarted} />
                  <Problems problems={report.problems} actionsFor={wayBack} />
                </Stack>
              )
            }
          </Loaded>
        )}
      </Panel>
      {validation.data?.objects?.[0] && <Planned objects={validation.data.objects} />}
      <Columns least="24rem">
        <Panel title="Settings">
          <Facts facts={settingsFacts(body, source?.type, destination?.type)} />
        </Panel>
        <YamlPanel stream={body} />
      </Columns>
    </>
  );
}

export function ReviewButtons({ making, review }: { making: Making; review: Review }) {
  const { validation, save, badName } = review;
  const isValid = Boolean(validation.data?.valid) && !validation.isFetching && !validation.error;
  const button = (starts: boolean) => ({
    loading: save.isPending && save.variables === starts,
    disabled: Boolean(badName) || (save.isPending && save.variables !== starts) || (starts && !isValid),
    onClick: () => save.mutate(starts),
  });
  if (making.stored) {
    // Saving can drop tables, which only the validation's answer tells.
    const isUnseen = validation.isFetching || !validation.isSuccess;
    const drops = !isUnseen && Boolean(validation.data?.change.notes.length);
    return (
      <Button
        {...button(false)}
        disabled={isUnseen}
        variant={isValid ? "filled" : "default"}
        color={drops ? "red" : undefined}
      >
        {drops ? "Save, and stop copying those" : isValid || isUnseen ? "Save changes" : "Save anyway"}
      </Button>
    );
  }
  return (
    <>
      <Button {...button(false)} variant="default">
        Create
      </Button>
      <Button {...button(true)} leftSection={<Play size={15} />}>
        Create and start
      </Button>
    </>
  );
}

function Verdict({ report, isNew }: { report: Schemas["DraftValidation"]; isNew: boolean }) {
  const copied = report.objects?.filter((each) => each.destination_table).length ?? 0;
  const left = (report.objects?.length ?? 0) - copied;
  if (!report.valid) return <p>The stream cannot run until these errors are mended.</p>;
  const title = `${isNew ? "Ready to copy" : "The settings are valid, for"} ${counted(copied, "table")}.${left ? ` ${count(left)} will be left out until fixed.` : ""}`;
  return <Notice tone={left ? "warn" : "good"} title={title} />;
}

function Planned({ objects }: { objects: Schemas["PlannedObject"][] }) {
  const leftOutFirst = objects.toSorted(
    (a, b) => Number(Boolean(a.destination_table)) - Number(Boolean(b.destination_table)),
  );
  return (
    <Panel
      title="Tables"
      description={objects.length > MOST_PLANNED && `${MOST_PLANNED} of ${count(objects.length)}.`}
      flush
    >
      <Table
        label="Tables"
        items={leftOutFirst.slice(0, MOST_PLANNED)}
        keyOf={(each) => each.name}
        maxHeight="20rem"
        columns={[
          { title: "Table", cell: (each) => each.name },
          {
            title: "Goes to",
            cell: (each) =>
              each.destination_table ? <code>{each.destination_table}</code> : <Status state="left_out" />,
          },
          { title: "Key", cell: (each) => each.key.join(", ") || "No key" },
          { title: "Rows, about", cell: (each) => count(each.estimated_rows), end: true },
        ]}
      />
    </Panel>
  );
}
