import { Button, Checkbox, Group, NativeSelect } from "@mantine/core";
import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { CircleStop, Hourglass, Play, SearchX } from "lucide-react";
import { useState } from "react";
import { api, everyPage, ok } from "../../api/client";
import { LIVE_MS } from "../../api/queries";
import type { operations } from "../../api/schema";
import type { StreamObject, Summary } from "../../api/types";
import { announce } from "../../components/Dialog";
import { Loaded } from "../../components/Loaded";
import { Empty, Panel } from "../../components/layout";
import { type Column, SearchBox } from "../../components/Table";
import { useListAddress } from "../../lib/addresses";
import { count, counted } from "../../lib/format";
import { useCan } from "../../shell/session";
import { NotStarted } from "../streams/OverviewTab";
import { useStream } from "../streams/StreamPage";
import { VerifyButton } from "../verifications/VerifyButton";
import { type Asked, BackfillDialog } from "./BackfillDialog";
import { type Action, targetsOf } from "./backfills";
import { actionColumn, objectColumns } from "./columns";
import { ResumeDialog } from "./ObjectActions";
import { ObjectsTable, WINDOW_ROWS } from "./ObjectsTable";

type Query = NonNullable<operations["list_objects"]["parameters"]["query"]>;

const FILTERS: Record<string, [label: string, query: Query]> = {
  all: ["All objects", {}],
  problems: ["With problems", { has_problem: true }],
  "under-way": ["Backfill under way", { backfill_state: ["pending", "active"] }],
  completed: ["Backfill completed", { backfill_state: ["completed"] }],
  stopped: ["Backfill stopped", { backfill_state: ["stopped"] }],
  failed: ["Backfill failed", { backfill_state: ["failed"] }],
  "not-started": ["Backfill not started", { backfill_state: ["not_started"] }],
  healing: ["Healing", { state: ["healing"] }],
  paused: ["Paused", { state: ["paused"] }],
  dropped: ["Dropped", { state: ["dropped"] }],
  parked: ["Parked", { state: ["parked"] }],
  "left-out": ["Left out", { state: ["left_out"] }],
};

function countOf({ has_problem, backfill_state, state }: Query, summary: Summary): number {
  const sum = (counts: Record<string, number>, keys: string[]) =>
    keys.reduce((total, key) => total + (counts[key] ?? 0), 0);
  if (has_problem) return summary.objects_with_problems;
  if (backfill_state) return sum(summary.backfill.states, backfill_state);
  return state ? sum(summary.object_states, state) : summary.objects;
}

const byName = (items: StreamObject[]) => new Map(items.map((item) => [item.name, item]));

export function ObjectsTab() {
  const { stream, summary } = useStream();
  const canEdit = useCan("operator") && !stream.deleting;
  const [{ q, show, sort }, changeAddress] = useListAddress({ q: "", show: "all", sort: "name" });
  const [offset, setOffset] = useState(0);
  const [picked, setPicked] = useState(new Map<string, StreamObject>());
  const [asked, setAsked] = useState<Asked>();
  const [resumed, setResumed] = useState<StreamObject>();
  const filters: Query = { ...FILTERS[show]?.[1], q: q || undefined, sort: sort as Query["sort"] };
  const fetchPage = (more: Query, signal?: AbortSignal) =>
    ok(
      api.GET("/api/v1/streams/{name}/objects", {
        params: { path: { name: stream.name }, query: { ...filters, ...more } },
        signal,
      }),
    );
  const objects = useQuery({
    queryKey: ["objects", stream.name, filters, offset],
    queryFn: async ({ signal }) => ({ ...(await fetchPage({ offset, limit: WINDOW_ROWS }, signal)), offset }),
    refetchInterval: LIVE_MS / 2,
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  const pickAll = useMutation({
    mutationFn: () => everyPage((cursor) => fetchPage({ cursor, sort: "name" })),
    onSuccess: (items) => setPicked(byName(items)),
    onError: (error) => announce(error.message),
  });
  if (stream.state === "not_started") return <NotStarted />;

  function change(changes: Parameters<typeof changeAddress>[0]) {
    changeAddress(changes);
    setOffset(0);
    // Or an action would reach objects that are no longer on show.
    if (!changes.sort) setPicked(new Map());
  }
  const { items = [], total = 0 } = objects.data ?? {};
  const selected = [...new Map([...picked, ...byName(items.filter((item) => picked.has(item.name)))]).values()];
  const pickColumn: Column<StreamObject> = {
    title: "Select",
    width: "2.6rem",
    header: (
      <Checkbox
        size="xs"
        aria-label={`Select all ${count(total)}`}
        checked={picked.size > 0 && picked.size >= total}
        indeterminate={pickAll.isPending || (picked.size > 0 && picked.size < total)}
        onChange={() => (picked.size ? setPicked(new Map()) : pickAll.mutate())}
      />
    ),
    cell: (item) => (
      <Checkbox
        size="xs"
        aria-label={`Select ${item.name}`}
        checked={picked.has(item.name)}
        onChange={() => {
          const next = new Map(picked);
          setPicked(next.delete(item.name) ? next : next.set(item.name, item));
        }}
      />
    ),
  };
  const askForOne = (action: Action | "resume", item: StreamObject) =>
    action === "resume" ? setResumed(item) : setAsked({ action, items: [item] });
  const columns = canEdit
    ? [pickColumn, ...objectColumns(stream), actionColumn(stream, askForOne)]
    : objectColumns(stream);
  const bulk = (action: Action, label: string, Icon: typeof Play) => (
    <Button
      variant="default"
      leftSection={<Icon size={15} />}
      disabled={!targetsOf(action, selected).length}
      onClick={() => setAsked({ action, items: selected })}
    >
      {label}
    </Button>
  );
  const toolbar = (
    <>
      <Group gap="xs">
        <SearchBox label="Search objects" value={q} onChange={(text) => change({ q: text })} />
        <NativeSelect
          aria-label="Show"
          data={Object.entries(FILTERS).map(([value, [label, query]]) => ({
            value,
            label: `${label} (${count(countOf(query, summary))})`,
          }))}
          value={show}
          onChange={(event) => change({ show: event.target.value })}
        />
      </Group>
      <Group gap="xs">
        <span className="quiet" role="status">
          {picked.size ? `${count(picked.size)} selected` : objects.data && counted(total, "object")}
        </span>
        {picked.size > 0 && bulk("start", "Start backfills", Play)}
        {picked.size > 0 && bulk("stop", "Stop backfills", CircleStop)}
        {canEdit && (
          <VerifyButton stream={stream.name} objects={picked.size ? [...picked.keys()] : undefined}>
            {picked.size ? "Verify" : "Verify all objects"}
          </VerifyButton>
        )}
      </Group>
    </>
  );
  return (
    <Panel actions={toolbar} flush>
      <Loaded query={objects} inset>
        {(found) =>
          found.total ? (
            <ObjectsTable
              columns={columns}
              sorting={{ sort, onSort: (next) => change({ sort: next }) }}
              found={found}
              onOffset={setOffset}
              listKey={JSON.stringify(filters)}
              isSelected={(item) => picked.has(item.name)}
            />
          ) : q || show !== "all" ? (
            <Empty
              icon={SearchX}
              title="No object matches"
              action={
                <Button variant="default" onClick={() => change({ q: "", show: "all" })}>
                  Show all objects
                </Button>
              }
            />
          ) : (
            <Empty icon={Hourglass} title="No objects yet">
              They appear once the stream has read the source's catalogue.
            </Empty>
          )
        }
      </Loaded>
      {resumed && <ResumeDialog stream={stream} item={resumed} onClose={() => setResumed(undefined)} />}
      {asked && (
        <BackfillDialog
          stream={stream}
          asked={asked}
          onDone={() => setPicked(new Map())}
          onClose={() => setAsked(undefined)}
        />
      )}
    </Panel>
  );
}
