import { Button, Stack, TextInput } from "@mantine/core";
import { Play, RotateCw } from "lucide-react";
import { Link } from "react-router";
import type { Problem, Schemas } from "../../api/types";
import { Loaded } from "../../components/Loaded";
import { Columns, Facts, Panel } from "../../components/layout";
import { Notice } from "../../components/Notice";
import { Problems, Refusal } from "../../components/Problems";
import { withoutNulls } from "../../forms/layers";
import { connectionAddress } from "../../lib/addresses";
import { count, counted } from "../../lib/format";
import { OwnSettings } from "../streams/OwnSettings";
import { settingsFacts, YamlPanel } from "../streams/SettingsTab";
import { Changes } from "./Changes";
import { Destructive } from "./Destructive";
import { connectionDefaults, type Making, nameOf } from "./draft";
import { MendButton } from "./MendButton";
import { type Place, placeOf } from "./mending";
import { Planned } from "./Planned";
import type { Review } from "./useReview";

interface Props {
  making: Making;
  review: Review;
  /** Leaves for the place where one of these problems is mended. */
  onMend: (place: Place, problems: Problem[]) => void;
}

export function ReviewStep({ making, review, onMend }: Props) {
  const { draft, change, stored, source, destination } = making;
  const { body, badName, validation } = review;
  if (!body) return null;
  const inForce = { ...body, target: { ...withoutNulls(connectionDefaults(destination)), ...body.target } };
  function wayBack(problem: Problem) {
    if (problem.code === "mask_key_missing") {
      return (
        <Button component={Link} to={`${connectionAddress(draft.destination)}/edit`} variant="default" size="xs">
          Edit {draft.destination}
        </Button>
      );
    }
    const place = placeOf(problem, draft);
    const problems = misfilled.length ? misfilled : (validation.data?.problems ?? []);
    return place && <MendButton place={place} onClick={() => onMend(place, problems)} />;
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
      {stored && validation.data && <Changes report={validation.data} stored={stored} edited={body} />}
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
      <Destructive stream={inForce} />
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
      {validation.data?.objects?.[0] && (
        <Planned report={validation.data} hasPrices={making.destination?.type.has_prices} />
      )}
      <Columns least="24rem">
        <Panel title="Settings">
          <Facts facts={settingsFacts(inForce, source?.type, destination?.type)} />
        </Panel>
        <YamlPanel stream={body} />
      </Columns>
      <OwnSettings stream={body} destination={destination?.type} />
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
