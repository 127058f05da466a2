import { ActionIcon, Tooltip } from "@mantine/core";
import { Play } from "lucide-react";
import { Link } from "react-router";
import type { Stream, StreamObject } from "../../api/types";
import { Pill, type Tone } from "../../components/Status";
import type { Column } from "../../components/Table";
import { Ago } from "../../components/Time";
import { objectAddress } from "../../lib/addresses";
import { count } from "../../lib/format";
import { ActionMark } from "./BackfillDialog";
import { type Action, applies, canResume, labelOf, problemsOf } from "./backfills";
import { BackfillProgress, LastEqual, ObjectStatus, paceOf } from "./cells";

export function objectColumns(stream: Stream): Column<StreamObject>[] {
  const pace = (item: StreamObject) => paceOf(item, stream);
  return [
    { title: "Object", sort: "name", cell: (item) => <Name item={item} stream={stream} /> },
    { title: "State", sort: "state", width: "7.8rem", cell: (item) => <ObjectStatus item={item} stream={stream} /> },
    {
      title: "Backfill",
      sort: "backfill_state",
      width: "8.6rem",
      cell: (item) => <BackfillProgress item={item} stream={stream} />,
    },
    { title: "Rows", sort: "-estimated_rows", width: "7.6rem", end: true, cell: (item) => <Rows item={item} /> },
    {
      title: "Rate",
      sort: "-rows_per_second",
      width: "5.2rem",
      end: true,
      wideOnly: true,
      cell: (item) => pace(item).rate,
    },
    { title: "ETA", width: "5.6rem", end: true, cell: (item) => pace(item).eta },
    {
      title: "Changes",
      sort: "-changes",
      width: "6rem",
      end: true,
      wideOnly: true,
      cell: (item) => count(item.changes),
    },
    {
      title: "Dead letters",
      sort: "-dead_letters",
      width: "6.6rem",
      end: true,
      wideOnly: true,
      cell: (item) =>
        item.dead_letters ? <Pill tone="warn">{count(item.dead_letters)}</Pill> : <span className="quiet">0</span>,
    },
    {
      title: "Last change",
      sort: "-last_change_at",
      width: "6.4rem",
      end: true,
      wideOnly: true,
      cell: (item) => <Ago time={item.last_change_at} />,
    },
    {
      title: "Last equal",
      sort: "last_equal_at",
      width: "6.4rem",
      end: true,
      wideOnly: true,
      cell: (item) => <LastEqual item={item} />,
    },
  ];
}

export function actionColumn(
  stream: Stream,
  onAsk: (action: Action | "resume", item: StreamObject) => void,
): Column<StreamObject> {
  function cell(item: StreamObject) {
    const action = canResume(item, stream)
      ? "resume"
      : (["stop", "start"] as const).find((each) => applies(each, item));
    if (!action) return null;
    const label = action === "resume" ? "Resume" : labelOf(action, item);
    return (
      <Tooltip label={label}>
        <ActionIcon variant="default" aria-label={`${label}: ${item.name}`} onClick={() => onAsk(action, item)}>
          {action === "resume" ? <Play size={15} /> : <ActionMark action={action} item={item} />}
        </ActionIcon>
      </Tooltip>
    );
  }
  return { title: "Actions", header: null, width: "3.6rem", end: true, cell };
}

/** The most pressing thing that there is to say of it. */
function noteOf(item: StreamObject, stream: Stream): [text: string, tone: Tone] {
  const [problem, warning] = [problemsOf(item, stream)[0], item.warnings[0]];
  if (problem) return [problem.message, "bad"];
  if (item.approval_id) return ["Waits for approval", "warn"];
  if (item.verification_state === "different") return ["Differs from the source", "bad"];
  if (item.holdup) return [item.holdup, "busy"];
  return warning ? [warning.message, "warn"] : [item.destination_table ?? "", "quiet"];
}

function Name({ item, stream }: { item: StreamObject; stream: Stream }) {
  const [note, tone] = noteOf(item, stream);
  return (
    <>
      <div className="clipped" title={item.name}>
        <Link to={objectAddress(stream.name, item.name)}>{item.name}</Link>
      </div>
      <div className="clipped small toned" data-tone={tone} title={note}>
        {note}
      </div>
    </>
  );
}

function Rows({ item: { backfill } }: { item: StreamObject }) {
  return (
    <>
      {count(backfill.rows_done)}
      {backfill.state !== "completed" && backfill.estimated_rows !== null && (
        <div className="quiet small">of ~{count(backfill.estimated_rows)}</div>
      )}
    </>
  );
}
