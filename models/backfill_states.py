"""Every change of the state of an object's backfill, from its request to its sweep."""

from collections.abc import Collection

from sqlalchemy import Select, delete, exists, select

from tailrace.core.chunks import ChunkKind
from tailrace.core.errors import Problem
from tailrace.core.healing import Remedy
from tailrace.core.phrases import counted
from tailrace.core.state import Switch
from tailrace.models import approvals, counters, events, notices, stream_states
from tailrace.models.database import now
from tailrace.models.events import session_of
from tailrace.models.tables import BackfillState, Chunk, ChunkState, EventKind, StreamObject

UNDER_WAY = (BackfillState.PENDING, BackfillState.ACTIVE)
KINDS = (ChunkKind.COPY, ChunkKind.SWEEP, ChunkKind.SWAP)
"""Of the chunks that make up a backfill, in the order of its stages."""
REQUESTED = "requested"
"""The code of a remedy that nothing but a person's wish calls for."""
_PARTLY_COPIED = Problem(
    code="partly_backfilled", message="Only some of its rows were ever backfilled.", fix="Start its whole backfill."
)


def remedy_of(item: StreamObject) -> Remedy | None:
    return None if item.remedy is None else Remedy.model_validate(item.remedy)


def want(item: StreamObject, remedy: Remedy) -> None:
    """The reader begins it at its next barrier."""
    item.backfill_is_manual, item.backfill_where = remedy.code == REQUESTED, None
    if earlier := remedy_of(item):
        joined = earlier.joined(remedy)
        # A wish can be taken back, so it must not hide a cause.
        cause = next((each for each in (joined, remedy, earlier) if each.code != REQUESTED), joined)
        remedy = joined.model_copy(update={"code": cause.code, "reason": cause.reason})
        approvals.withdraw(item, *approvals.FOR_REMEDIES)
    item.remedy = remedy.model_dump(mode="json")
    stream_states.ask_reader(stream_states.of(item))


def drop_remedy(item: StreamObject) -> None:
    if item.remedy is not None:
        item.remedy = None
        approvals.withdraw(item, *approvals.FOR_REMEDIES)


def request(item: StreamObject, remedy: Remedy) -> None:
    item.backfill_state, item.backfill_requested, item.backfill_error = BackfillState.PENDING, True, None
    want(item, remedy)


def begin(item: StreamObject, switch: Switch, *, is_partial: bool) -> None:
    """Under the switch's generation. A partial one leaves the chunks of earlier ones as they are."""
    session, is_wanted = session_of(item), item.backfill_requested or item.remedy is not None
    if not (is_partial and has_unfinished_chunks(item)):
        cancel_chunks(item, KINDS)
        item.rows_done = item.chunks_done = 0
        item.backfill_started_at = item.backfill_error = None
        if is_partial and item.backfill_completed_at is None:
            notices.add(item, _PARTLY_COPIED)
    scopes = switch.remedy.scopes if is_partial and switch.remedy and switch.remedy.scopes else [None]
    if not all(scope and scope.where for scope in scopes):
        item.backfill_completed_at = None
    for scope in scopes:
        session.add(
            Chunk(object_id=item.id, generation=switch.generation, scope=scope and scope.model_dump(mode="json"))
        )
    later = {ChunkKind.SWEEP: switch.sweeps, ChunkKind.SWAP: item.needs_swap}
    for kind in (kind for kind, is_needed in later.items() if is_needed and not is_partial):
        state = {"below": [switch.generation, 0, 0, 0]}
        session.add(Chunk.step(item, kind, state, state=ChunkState.WAITING, stage=KINDS.index(kind)))
    end(item, BackfillState.PENDING if is_wanted else BackfillState.STOPPED)
    item.backfill_requested = False


def advance(item: StreamObject) -> None:
    """After one of its chunks has ended."""
    session = session_of(item)
    unfinished = _unfinished(item).order_by(Chunk.stage).limit(1)
    if (first := session.scalar(unfinished)) is None:
        _complete(item)
    elif first.state is ChunkState.WAITING:
        # A row that moved while chunks were read is only in the log, and would be swept until the reader has it.
        first.state, first.awaits_request = ChunkState.PENDING, stream_states.ask_reader(stream_states.of(item))


def stop(item: StreamObject) -> None:
    if not (
        item.backfill_state in UNDER_WAY or (item.backfill_state is BackfillState.FAILED and earlier_one_stands(item))
    ):
        return
    item.backfill_requested, item.backfill_error = False, None
    if (remedy := remedy_of(item)) and remedy.code == REQUESTED:
        drop_remedy(item)
    elif remedy:
        item.remedy = remedy.model_copy(update={"is_asked": False}).model_dump(mode="json")
    events.record(item, EventKind.BACKFILL_STOPPED, "Its backfill was stopped.")
    if earlier_one_stands(item):
        cancel_chunks(item, KINDS, only_unfinished=True)
    end(item, BackfillState.COMPLETED if earlier_one_stands(item) else BackfillState.STOPPED)


def start_over(item: StreamObject) -> None:
    """The log was followed throughout, so the rows written so far are not stale."""
    cancel_chunks(item, KINDS)
    if item.backfill_state in UNDER_WAY:
        request(item, Remedy(code="rows_moved", reason="The table's rows moved while it was read.", is_asked=True))


def fail(item: StreamObject, problem: Problem, *, resumable: bool) -> None:
    if item.backfill_state is not BackfillState.FAILED:
        events.record(item, EventKind.BACKFILL_FAILED, problem)
        counters.count_error(item)
    item.backfill_error = problem.about(item.name).model_dump()
    end(item, BackfillState.FAILED)
    if not resumable:
        item.needs_sweep = True
        cancel_chunks(item, KINDS)


def note_stall(item: StreamObject, *, is_stalled: bool) -> None:
    item.backfill_stalled_at = (item.backfill_stalled_at or now(session_of(item))) if is_stalled else None


def has_unfinished_chunks(item: StreamObject) -> bool:
    return bool(session_of(item).scalar(select(exists(_unfinished(item)))))


def is_conditional(item: StreamObject) -> bool:
    """Whether all that is left to do is of a backfill with a `where`."""
    scopes = list(session_of(item).scalars(_unfinished(item).with_only_columns(Chunk.scope)))
    return bool(scopes) and all(scope and scope["where"] for scope in scopes)


def earlier_one_stands(item: StreamObject) -> bool:
    """A backfill that has not begun, or that only reads some rows again, has left the last whole one as it was."""
    return item.flowing and item.backfill_completed_at is not None


def end(item: StreamObject, state: BackfillState) -> None:
    item.backfill_state = state
    item.holdup = item.rows_per_second = item.eta_seconds = item.rate_measured_at = item.backfill_stalled_at = None


def cancel_chunks(item: StreamObject, kinds: Collection[ChunkKind], *, only_unfinished: bool = False) -> None:
    chosen = delete(Chunk).where(Chunk.object_id == item.id, Chunk.kind.in_(kinds))
    chosen = chosen.where(Chunk.state != ChunkState.COMPLETED) if only_unfinished else chosen
    cancelled = session_of(item).execute(chosen.returning(Chunk.id, Chunk.state))
    if held := [chunk.id for chunk in cancelled if chunk.state is ChunkState.HELD]:
        approvals.withdraw(item, chunk_ids=held)
    if ChunkKind.TRUNCATE in kinds:
        item.sweep_error = None


def _unfinished(item: StreamObject) -> Select[Chunk]:
    states = [state for state in ChunkState if state is not ChunkState.COMPLETED]
    return select(Chunk).where(Chunk.object_id == item.id, Chunk.state.in_(states), Chunk.kind.in_(KINDS))


def _complete(item: StreamObject) -> None:
    moment = now(session_of(item))
    end(item, BackfillState.PENDING if item.backfill_requested else BackfillState.COMPLETED)
    item.backfill_error, item.backfill_completed_at = None, moment
    item.estimated_rows = item.rows_done
    events.record(item, EventKind.BACKFILL_COMPLETED, f"Its backfill copied {counted(item.rows_done, 'row')}.")
    if item.backfill_started_at is not None:
        item.rows_per_second = item.rows_done / max(moment - item.backfill_started_at, 0.001)
