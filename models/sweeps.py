"""Sweeps: those that truncates leave to be done, when one may make its last pass, and what its end settles."""

from collections.abc import Sequence

from sqlalchemy import delete, func, select, update

from tailrace.core.chunks import ChunkKind
from tailrace.core.errors import Problem
from tailrace.core.phrases import counted
from tailrace.core.schema import Json
from tailrace.models import approvals, backfill_states, dead_letters, events, notices, stream_states
from tailrace.models.database import now
from tailrace.models.events import session_of
from tailrace.models.tables import Chunk, ChunkState, EventKind, Lease, Stream, StreamObject

HAS_TRUNCATE = StreamObject.id.in_(select(Chunk.object_id).where(Chunk.kind == ChunkKind.TRUNCATE))
_DECLINED = Problem(
    code=notices.ROWS_KEPT,
    message="A sweep was declined, so rows that are gone from the source stay.",
    fix="To delete them, start this object's backfill and approve its sweep.",
)


def add_truncate(item: StreamObject, below: Sequence[int], *, is_drop: bool = False) -> None:
    """One that has not begun is moved up instead, so a table that is truncated often is not scanned for each."""
    session, state = session_of(item), {"below": list(below), "is_drop": is_drop}
    unbegun = select(Chunk).filter_by(object_id=item.id, kind=ChunkKind.TRUNCATE, started_at=None)
    if (earlier := session.scalar(unbegun)) and earlier.bounds:
        earlier.bounds = max(earlier.bounds, state, key=lambda each: list(each["below"]))
    else:
        session.add(Chunk.step(item, ChunkKind.TRUNCATE, state))


def retry_now(stream: Stream) -> None:
    """Its settings have changed, so those that failed may succeed."""
    session = session_of(stream)
    failed = (StreamObject.stream_id == stream.id, StreamObject.sweep_error.is_not(None))
    session.execute(
        update(Chunk).where(Chunk.object_id.in_(select(StreamObject.id).where(*failed))).values(not_before=0)
    )
    session.execute(update(StreamObject).where(*failed).values(sweep_error=None))


def seconds_since_unanswered(chunk: Chunk) -> float | None:
    session, item = session_of(chunk), chunk.object
    chunk.fenced_at = chunk.fenced_at or now(session)
    holders = select(Lease).where(Lease.stream_id == item.stream_id, Lease.holder.is_not(None))
    earlier = holders.filter_by(object_id=item.id).where(Lease.attempt_began_at <= chunk.fenced_at)
    if session.scalar(earlier.where(Lease.expires_at > now(session), Lease.name != chunk.lease_name).limit(1)):
        return None
    lapsed = holders.with_only_columns(func.max(Lease.expires_at)).where(Lease.expires_at <= now(session))
    return now(session) - max(stream_states.of(item).unanswered_at or 0, session.scalar(lapsed) or 0)


def finish(chunk: Chunk, state: Json, below: str) -> None:
    item = chunk.object
    dead_letters.clear_below(item, below)
    if chunk.rows:
        events.record(item, EventKind.SWEPT, f"A sweep deleted {counted(chunk.rows, 'row')}.")
    is_after_keeping = item.kept_under is not None and item.kept_under < state["below"][0]
    has_cleared = item.is_merged or (item.has_key and chunk.kind is ChunkKind.SWEEP)
    if has_cleared and (is_after_keeping or chunk.is_approved):
        item.kept_under = None
        notices.remove(item, notices.ROWS_KEPT)
    if item.is_merged:
        notices.remove(item, "dead_letters_discarded")
    _end(chunk)


def decline(chunk: Chunk) -> None:
    chunk.object.kept_under = chunk.object.generation
    notices.add(chunk.object, _DECLINED)
    _end(chunk)


def _end(chunk: Chunk) -> None:
    session, item = session_of(chunk), chunk.object
    item.holdup = None
    if chunk.kind is ChunkKind.TRUNCATE:
        item.sweep_error = None
        covered = (Chunk.object_id == item.id, Chunk.kind == ChunkKind.TRUNCATE, Chunk.id <= chunk.id)
        approvals.withdraw(item, chunk_ids=list(session.scalars(delete(Chunk).where(*covered).returning(Chunk.id))))
        return
    # A later request may have its own reasons for one.
    item.needs_sweep = item.remedy is not None
    chunk.state, chunk.completed_at = ChunkState.COMPLETED, now(session)
    backfill_states.advance(item)
