"""Every change of an object's state."""

from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import or_

from tailrace.core.chunks import ChunkKind
from tailrace.core.errors import Problem
from tailrace.core.healing import Change, Effect, Halt, Remedy
from tailrace.core.schema import Json, TableSchema
from tailrace.core.state import Finding, Healing, Switch
from tailrace.models import (
    approvals,
    backfill_states,
    counters,
    dead_letters,
    events,
    notices,
    stream_states,
    sweeps,
    verifications,
)
from tailrace.models.backfill_states import UNDER_WAY
from tailrace.models.database import now
from tailrace.models.events import session_of
from tailrace.models.tables import BackfillState, EventKind, StoredCheckpoint, Stream, StreamObject

IS_UNFINISHED = or_(
    StreamObject.backfill_state.in_(UNDER_WAY),
    StreamObject.remedy.is_not(None),
    StreamObject.generation.is_(None) & StreamObject.error.is_(None),
)
HAS_STOPPED = or_(
    StreamObject.parked,
    StreamObject.halt.is_not_distinct_from(Halt.PAUSED),
    StreamObject.backfill_state.in_((BackfillState.FAILED, BackfillState.STOPPED))
    & StreamObject.halt.is_distinct_from(Halt.DROPPED),
    StreamObject.sweep_error.is_not(None),
)
IS_IN_TROUBLE = HAS_STOPPED | (StreamObject.dead_letters > 0) | approvals.HOLDS_COPY_BACK

_ROWS_KEPT = Problem(
    code=notices.ROWS_KEPT,
    message="Its table held rows from before, and those that are gone from the source stay.",
    fix="To delete them, start this object's backfill again and approve its sweep.",
)
ROWS_REPEATED = Problem(
    code="rows_repeated",
    message="Its table held rows from before. They stay, and the backfill appends every row again.",
    fix="For an exact copy, rebuild this object.",
)


def holds_stream(stream: Stream, item: StreamObject) -> bool:
    """Whether the stream has stopped for this object's sake, as it does for one that is appended to."""
    return stream.error is not None and stream.error["object"] == item.name


def note_finding(item: StreamObject, finding: Finding, *, is_new: bool, auto_backfill: bool) -> None:
    item.warnings = [warning.model_dump() for warning in finding.warnings]
    item.size_bytes = finding.size_bytes
    if is_new:
        item.created_at = now(session_of(item))
    if item.generation is not None:
        if not item.flowing and item.remedy is not None and finding.left_out:
            refuse_backfill(item, finding.left_out)
        return
    item.estimated_rows, item.holdup = finding.estimated_rows, finding.waiting_for
    backfill_states.note_stall(item, is_stalled=bool(finding.waiting_for))
    if finding.left_out:
        if item.backfill_state is not BackfillState.UNSUPPORTED:
            events.record(item, EventKind.OBJECT_LEFT_OUT, finding.left_out)
        item.error, item.backfill_state = finding.left_out.model_dump(), BackfillState.UNSUPPORTED
        item.parked = item.backfill_requested = False
        backfill_states.drop_remedy(item)
    elif is_new or item.backfill_state is BackfillState.UNSUPPORTED:
        events.record(item, EventKind.OBJECT_ADDED, f"It joins, {'with' if auto_backfill else 'without'} a backfill.")
        item.error, item.backfill_requested = None, auto_backfill
        item.backfill_state = BackfillState.PENDING if auto_backfill else BackfillState.NOT_STARTED


def save_schema(item: StreamObject, table: TableSchema, placement: Json, healing: Healing | None) -> None:
    dead_letters.follow(item, table)
    item.definition, item.placement = table.model_dump(mode="json"), placement
    if healing and healing.changes:
        item.accepts_change = False
        heal(item, healing)


def heal(item: StreamObject, healing: Healing) -> None:
    earlier = backfill_states.remedy_of(item)
    recorded = set(earlier.recorded if earlier else ())
    if item.parked:
        # It may have been parked for these very changes, after they were recorded.
        recorded.update(events.latest_messages(item, EventKind.SCHEMA_CHANGED, len(healing.changes)))
    for change in healing.changes:
        if change.message not in recorded:
            _record(item, change)
    if [notices.add(item, notice) for notice in healing.notices].count(True) or healing.changes:
        verifications.restart(item)
    item.needs_sweep |= healing.needs_sweep
    if healing.keeps_rows:
        item.kept_under = item.generation
    if healing.remedy is None or item.parked or item.halt is Halt.PAUSED:
        return
    remedy = healing.remedy
    if healing.suspends:
        # Its schema is stored only once it starts again, and the same changes are found then.
        remedy = remedy.model_copy(update={"recorded": tuple(change.message for change in healing.changes)})
        halt(item, Halt.HEALING)
    backfill_states.want(item, remedy)
    was_cut_short = item.backfill_state is BackfillState.STOPPED and item.backfill_error is not None
    if healing.suspends and (was_cut_short or item.backfill_state is BackfillState.FAILED):
        item.backfill_state, item.backfill_error = BackfillState.PENDING, None


def doubt(item: StreamObject, cause: str) -> None:
    if verifications.why_not_repaired(item):
        fix = "Tailrace cannot repair this object by itself. For an exact copy, rebuild it."
    else:
        fix = "Tailrace verifies and repairs it, as often as verify.in_doubt_seconds allows. That ends this warning."
        item.doubted_under = item.generation
    notices.add(item, Problem(code=notices.IN_DOUBT, message=cause, fix=fix))


def columns_lost(item: StreamObject, columns: Sequence[str]) -> None:
    """The log was followed throughout, so a backfill over the rows that are there makes a merged table whole."""
    message = f"Columns were dropped from the destination table, and are put back, empty: {', '.join(columns)}."
    problem = Problem(code="columns_lost", message=message, fix="Start this object's backfill.")
    if notices.add(item, problem):
        events.record(item, EventKind.COLUMNS_RESTORED, problem)
    is_wanted = item.backfill_state in (BackfillState.COMPLETED, *UNDER_WAY)
    if item.flowing and is_wanted and TableSchema.model_validate(item.definition).is_merged:
        backfill_states.want(item, Remedy(code=problem.code, reason=message))


def dropped(item: StreamObject, change: Change, sweep_below: Sequence[int] | None, *, keeps_rows: bool) -> None:
    if item.halt is Halt.PAUSED:
        return
    _record(item, change)
    halt(item, Halt.DROPPED, keeps_truncates=True)
    backfill_states.drop_remedy(item)
    verifications.cancel(item, change.message)
    item.backfill_requested, item.backfill_error = False, None
    if item.backfill_state in UNDER_WAY:
        backfill_states.end(item, BackfillState.STOPPED)
        # No person has stopped it, so it begins again if the table comes back.
        item.backfill_error = change.problem("It is backfilled if it comes back.").about(item.name).model_dump()
    outcome = "Its destination table keeps its rows." if keeps_rows else "Its rows are deleted, as the policy asks."
    fix = "Remove the object from the stream. If the table comes back first, it is copied again."
    notices.add(item, Problem(code=notices.TABLE_GONE, message=f"{change.message} {outcome}", fix=fix))
    if sweep_below:
        sweeps.add_truncate(item, sweep_below, is_drop=True)


def park(item: StreamObject, problem: Problem) -> None:
    """A backfill that a person has asked for meanwhile stays asked for: it is the way back."""
    if item.generation is not None and not item.parked:
        events.record(item, EventKind.OBJECT_PARKED, problem)
        counters.count_error(item)
    halt(item, None)
    verifications.cancel(item, problem.message)
    item.parked, item.error = True, problem.model_dump()
    if not item.backfill_requested:
        backfill_states.drop_remedy(item)
        if item.backfill_state in UNDER_WAY:
            backfill_states.fail(item, problem, resumable=False)


def halt(item: StreamObject, why: Halt | None, *, keeps_truncates: bool = False) -> None:
    """It takes no more changes, so only a backfill and a sweep can make it equal again."""
    if item.flowing:
        checkpoint = session_of(item).get(StoredCheckpoint, item.stream_id)
        item.parked_source_time = checkpoint.source_time if checkpoint else None
    item.halt, item.needs_sweep, item.holdup = why, True, None
    backfill_states.cancel_chunks(item, [*backfill_states.KINDS, *([] if keeps_truncates else [ChunkKind.TRUNCATE])])


def refuse_backfill(item: StreamObject, problem: Problem) -> None:
    remedy, was_requested = backfill_states.remedy_of(item), item.backfill_requested
    backfill_states.drop_remedy(item)
    item.backfill_requested = False
    if was_requested:
        backfill_states.fail(item, problem, resumable=True)
    # Without the backfill that some change called for, the copy would differ in silence.
    if (
        item.generation is not None
        and not item.parked
        and not (item.flowing and remedy and remedy.code == backfill_states.REQUESTED)
    ):
        park(item, problem)
    elif item.generation is None:
        if not (item.parked or was_requested):
            events.record(item, EventKind.OBJECT_PARKED, problem)
        item.parked, item.error = True, problem.model_dump()


def switch(item: StreamObject, to: Switch) -> None:
    if item.halt is Halt.PAUSED:
        return
    was_flowing, had_started, item.generation = item.flowing, item.generation is not None, to.generation
    if to.is_repair:
        verifications.switched(item)
        return
    is_partial = bool(to.remedy and to.remedy.scopes) and was_flowing and not to.is_empty
    is_served = backfill_states.remedy_of(item) == to.remedy
    if not is_partial:
        _start_afresh(item, to, has_gap=had_started and not was_flowing, is_served=is_served)
    item.definition, item.placement = to.table.model_dump(mode="json"), to.placement
    item.destination_table, item.parked = to.destination_table, False
    item.error = item.holdup = item.parked_source_time = item.halt = None
    if to.backfill:
        verifications.restart(item)
        backfill_states.begin(item, to, is_partial=is_partial)
    if to.backfill and to.remedy and to.remedy.code != backfill_states.REQUESTED:
        what = "It is rebuilt in a new table." if to.is_rebuild else "It is backfilled."
        events.record(
            item, EventKind.HEALING, Problem(code=to.remedy.code, message=f"{to.remedy.reason} {what}", fix="")
        )
    if is_served:
        item.remedy = None
    if item.remedy is not None or item.backfill_requested:
        stream_states.ask_reader(stream_states.of(item))


def _start_afresh(item: StreamObject, to: Switch, *, has_gap: bool, is_served: bool) -> None:
    if to.backfill or to.is_empty:
        dead_letters.clear_for(item, to)
        notices.clear_for_backfill(item, is_empty=to.is_empty)
    if to.sweeps or to.is_empty or to.holds_older_rows:
        item.verification_state = None
    if to.is_empty:
        backfill_states.cancel_chunks(item, [ChunkKind.TRUNCATE])
        item.kept_under = None
    if to.holds_older_rows and to.table.key:
        item.kept_under = to.generation
    if to.backfill and to.holds_older_rows:
        notices.add(item, _ROWS_KEPT if to.table.is_merged else ROWS_REPEATED)
    if has_gap and not (to.is_empty or to.table.is_merged or (to.remedy and to.remedy.follows_emptying)):
        notices.add(item, _history_gap(item))
    item.needs_sweep = to.sweeps or (item.needs_sweep and not is_served)
    item.needs_swap |= to.is_rebuild


def _record(item: StreamObject, change: Change) -> None:
    is_about_rows = change.effect is Effect.ROWS_TRUNCATED and change.code == "table_truncated"
    events.record(item, EventKind.TRUNCATED if is_about_rows else EventKind.SCHEMA_CHANGED, change.problem(""))


def _history_gap(item: StreamObject) -> Problem:
    start, end = (
        f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M:%S} UTC" if at else "its stop"
        for at in (item.parked_source_time, now(session_of(item)))
    )
    return Problem(
        code=notices.HISTORY_GAP,
        message=f"Its history lacks the changes from {start} to {end}. {(item.error or {}).get('message', '')}".strip(),
        fix="The backfill brings the rows as they are now. Those deleted in that time have no event of their own.",
    )
