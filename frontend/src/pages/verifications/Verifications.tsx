import { Group, NativeSelect, Stack } from "@mantine/core";
import { ListChecks } from "lucide-react";
import { Link, useLocation } from "react-router";
import { api, ok } from "../../api/client";
import { LIVE_MS } from "../../api/queries";
import type { Problem } from "../../api/types";
import { Empty, NoRows, Panel } from "../../components/layout";
import { PagedTable } from "../../components/PagedTable";
import { Problems } from "../../components/Problems";
import { Bar, Pill, Status } from "../../components/Status";
import type { Column } from "../../components/Table";
import { Ago } from "../../components/Time";
import { objectAddress, useListAddress, verificationsAddress } from "../../lib/addresses";
import { count, NOTHING } from "../../lib/format";
import { useCan } from "../../shell/session";
import { NotStarted } from "../streams/OverviewTab";
import { useStream } from "../streams/StreamPage";
import { VerifyButton } from "./VerifyButton";
import { CAUSES, findingsOf, isUnfinished, percentRead, type Verification } from "./verification";

const FILTERS: Record<string, Verification["state"][] | undefined> = {
  "Any outcome": undefined,
  "Under way": ["pending", "running", "repairing"],
  Different: ["different"],
  "Equal or repaired": ["equal", "repaired"],
  "Failed or cancelled": ["failed", "cancelled"],
};

export function VerificationsTab() {
  const { stream } = useStream();
  const canEdit = useCan("operator") && !stream.deleting;
  const [{ show }, change] = useListAddress({ show: "Any outcome" });
  // Only the answer to the request has them, so the dialog hands them over.
  const skipped: Problem[] = useLocation().state?.skipped ?? [];
  if (stream.state === "not_started") return <NotStarted />;
  const actions = (
    <Group gap="xs">
      <NativeSelect
        aria-label="Show"
        data={Object.keys(FILTERS)}
        value={show}
        onChange={(event) => change({ show: event.target.value })}
      />
      {canEdit && <VerifyButton stream={stream.name}>Verify all objects</VerifyButton>}
    </Group>
  );
  return (
    <>
      <Problems
        problems={skipped.map((each) => ({ ...each, severity: "warning", message: `Skipped. ${each.message}` }))}
      />
      <Panel
        title="Verifications"
        description="Each compares one object with its source, row by row. An object's last ten are kept."
        actions={actions}
        flush
      >
        <Verifications stream={stream.name} state={FILTERS[show]} />
      </Panel>
    </>
  );
}

/** A stream's, or one object's. */
export function Verifications(props: { stream: string; object?: string; state?: Verification["state"][] }) {
  const { stream, object, state } = props;
  const link: Column<Verification> = {
    title: "Verification",
    width: "9rem",
    cell: (each) => (
      <>
        <Link to={verificationsAddress(stream, each.id)}>Verification {each.id}</Link>
        <div className="quiet small">{CAUSES[each.cause]}</div>
      </>
    ),
  };
  const owner: Column<Verification> = {
    title: "Object",
    cell: (each) => <Link to={objectAddress(stream, each.object)}>{each.object}</Link>,
  };
  return (
    <PagedTable
      label="Verifications"
      filters={props}
      fetch={(page) =>
        ok(
          api.GET("/api/v1/streams/{name}/verifications", {
            params: { path: { name: stream }, query: { object, state, ...page } },
          }),
        )
      }
      refreshMs={LIVE_MS / 2}
      most={object ? 10 : undefined}
      columns={[link, ...(object ? [] : [owner]), ...COLUMNS]}
      keyOf={(each) => each.id}
      empty={
        object ? (
          <NoRows>It has not been verified yet.</NoRows>
        ) : (
          <Empty icon={ListChecks} title={state ? "No such verifications" : "Nothing has been verified yet"} />
        )
      }
    />
  );
}

export function VerificationStatus({ state }: Pick<Verification, "state">) {
  return <Status state={state} tone={state === "running" ? "busy" : undefined} />;
}

export function Progress({ of }: { of: Verification }) {
  const percent = percentRead(of);
  const doing = of.state === "repairing" ? `Mending ${findingsOf(of)}` : `${percent}% read`;
  return (
    <Stack gap={3}>
      <span className="small">{of.holdup ?? (of.state === "pending" ? "Waiting for its turn" : doing)}</span>
      <Group>
        <Bar percent={percent} tone="busy" label={`Verification of ${of.object}`} />
      </Group>
    </Stack>
  );
}

const COLUMNS: Column<Verification>[] = [
  { title: "State", width: "8rem", cell: (each) => <VerificationStatus state={each.state} /> },
  {
    title: "Found",
    width: "32%",
    cell: (each) =>
      isUnfinished(each) ? (
        <Progress of={each} />
      ) : (
        <>
          {findingsOf(each) || each.error?.message || (each.state === "equal" ? "No difference" : NOTHING)}{" "}
          {each.is_outdated && <Pill tone="quiet">Outdated</Pill>}
        </>
      ),
  },
  { title: "Source rows", end: true, wideOnly: true, cell: (each) => count(each.source_rows) },
  { title: "Begun", end: true, cell: (each) => <Ago time={each.created_at} /> },
];
