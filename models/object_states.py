"""Every change of an object's state, and of its backfill's."""

from sqlalchemy import delete, exists, select
from sqlalchemy.orm import Session

from tailrace.core.errors import Problem
from tailrace.core.refusals import ConflictError
from tailrace.core.state import Finding, Switch
from tailrace.models.database import now
from tailrace.models.stream_states import ask_reader
from tailrace.models.tables import BackfillState, Chunk, ChunkState, Stream, StreamObject

UNDER_WAY = (BackfillState.PENDING, BackfillState.ACTIVE)


def holds_stream(stream: Stream, item: StreamObject) -> bool:
    """Whether the stream has stopped for this object's sake, as it does for one with no key."""
    return stream.error is not None and stream.error["object"] == item.name


def request_backfill(session: Session, stream: Stream, item: StreamObject) -> None:
    if item.backfill_state is BackfillState.UNSUPPORTED:
        cause = Problem.model_validate(item.error)
        raise ConflictError("object_left_out", f"{item.name} is left out: {cause.message}", cause.fix, [cause])
    if item.flowing and holds_stream(stream, item):
        park(session, item, Problem.model_validate(stream.error))
    if item.backfill_state in UNDER_WAY:
        return
    item.backfill_error = None
    if has_unfinished_chunks(session, item):
        item.backfill_state = BackfillState.PENDING
        return
    item.needs_empty_table |= item.backfill_state is BackfillState.COMPLETED
    _request(stream, item)


def stop_backfill(item: StreamObject) -> None:
    if item.backfill_state in UNDER_WAY or (item.backfill_state is BackfillState.FAILED and _earlier_one_stands(item)):
        item.backfill_requested, item.backfill_error = False, None
        _end_backfill(item, BackfillState.COMPLETED if _earlier_one_stands(item) else BackfillState.STOPPED)


def start_over(session: Session, stream: Stream, item: StreamObject) -> None:
    """The log was followed throughout, so the rows written so far are not stale."""
    _cancel_chunks(session, item)
    if item.backfill_state in UNDER_WAY:
        _request(stream, item)


def fail_backfill(session: Session, item: StreamObject, problem: Problem, *, resumable: bool) -> None:
    item.backfill_error = problem.about(item.name).model_dump()
    _end_backfill(item, BackfillState.FAILED)
    if not resumable:
        item.needs_empty_table = True
        _cancel_chunks(session, item)


def complete_backfill(session: Session, item: StreamObject) -> None:
    _end_backfill(item, BackfillState.COMPLETED)
    item.backfill_error, item.backfill_completed_at = None, now(session)
    item.estimated_rows = item.rows_done
    if item.backfill_started_at is not None:
        item.rows_per_second = item.rows_done / max(now(session) - item.backfill_started_at, 0.001)


def note_finding(item: StreamObject, finding: Finding, *, is_new: bool, auto_backfill: bool) -> None:
    item.warnings = [warning.model_dump() for warning in finding.warnings]
    if item.generation is not None:
        if item.parked and item.backfill_requested and finding.left_out:
            refuse_backfill(item, finding.left_out)
        return
    item.estimated_rows, item.holdup = finding.estimated_rows, finding.waiting_for
    if finding.left_out:
        item.error, item.backfill_state = finding.left_out.model_dump(), BackfillState.UNSUPPORTED
        item.parked = item.backfill_requested = False
    elif is_new or item.backfill_state is BackfillState.UNSUPPORTED:
        item.error, item.backfill_requested = None, auto_backfill
        item.backfill_state = BackfillState.PENDING if auto_backfill else BackfillState.NOT_STARTED


def park(session: Session, item: StreamObject, problem: Problem) -> None:
    """A backfill that was asked for meanwhile stays asked for: it is the way back."""
    item.parked = item.needs_empty_table = True
    item.error = problem.model_dump()
    _cancel_chunks(session, item)
    if item.backfill_state in UNDER_WAY and not item.backfill_requested:
        fail_backfill(session, item, problem, resumable=False)


def refuse_backfill(item: StreamObject, problem: Problem) -> None:
    if not item.flowing:
        item.parked = item.needs_empty_table = True
        item.error = item.error if item.generation is not None else problem.model_dump()
    if item.backfill_requested:
        item.backfill_requested, item.backfill_error = False, problem.model_dump()
        _end_backfill(item, BackfillState.FAILED)


def switch(session: Session, stream: Stream, item: StreamObject, to: Switch) -> None:
    item.definition, item.placement = to.table.model_dump(mode="json"), to.placement
    item.destination_table, item.generation = to.destination_table, to.generation
    item.parked, item.needs_empty_table = False, to.holds_older_rows
    item.error = item.holdup = None
    if not to.backfill:
        if item.backfill_requested:
            ask_reader(stream)
        return
    _cancel_chunks(session, item)
    session.add(Chunk(object_id=item.id, generation=to.generation))
    item.rows_done = item.chunks_done = 0
    item.backfill_started_at = item.backfill_completed_at = item.backfill_error = None
    _end_backfill(item, BackfillState.PENDING if item.backfill_requested else BackfillState.STOPPED)
    item.backfill_requested = False


def has_unfinished_chunks(session: Session, item: StreamObject) -> bool:
    unfinished = Chunk.state.in_((ChunkState.PENDING, ChunkState.ACTIVE))
    return bool(session.scalar(select(exists().where(Chunk.object_id == item.id, unfinished))))


def _earlier_one_stands(item: StreamObject) -> bool:
    """A backfill that has not begun has left the last completed one as it was."""
    return item.flowing and item.backfill_completed_at is not None


def _request(stream: Stream, item: StreamObject) -> None:
    item.backfill_state, item.backfill_requested = BackfillState.PENDING, True
    ask_reader(stream)


def _end_backfill(item: StreamObject, state: BackfillState) -> None:
    item.backfill_state = state
    item.holdup = item.rows_per_second = item.eta_seconds = item.rate_measured_at = None


def _cancel_chunks(session: Session, item: StreamObject) -> None:
    session.execute(delete(Chunk).where(Chunk.object_id == item.id))
