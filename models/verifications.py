"""Every change of a verification's state."""

from collections.abc import Sequence

from sqlalchemy import delete, insert, select, update
from sqlalchemy.orm import Session

from tailrace.core.chunks import ChunkKind
from tailrace.core.errors import Problem
from tailrace.core.healing import ApprovalKind, Question, Remedy
from tailrace.core.phrases import counted, size
from tailrace.core.verification import MOST_DIFFERENCES, WRITE_ONLY, DifferenceKind, Digests
from tailrace.models import approvals, backfill_states, differences, events, notices, stream_states
from tailrace.models.database import now
from tailrace.models.events import session_of
from tailrace.models.tables import (
    Approval,
    ApprovalState,
    BackfillState,
    Chunk,
    ChunkState,
    Difference,
    EventKind,
    StoredDigests,
    StreamObject,
    Verification,
    VerificationCause,
    VerificationState,
)

UNFINISHED = (VerificationState.PENDING, VerificationState.RUNNING, VerificationState.REPAIRING)
IS_UNFINISHED = Verification.state.in_(UNFINISHED)
_MOST_RESTARTS = 5
_KEPT_PER_OBJECT = 10
_COUNTS = ("source_rows", "destination_rows", "changing_rows", "kept_rows", "suspects", *DifferenceKind, "repaired")
_LEADS = {
    VerificationCause.SCHEDULE: "Its schedule",
    VerificationCause.FAILOVER: "A failover",
    VerificationCause.UNLOGGED_CHANGES: "A change that the log leaves out",
}
_UNSETTLED = Problem(
    code="object_unsettled",
    message=f"It was begun again {_MOST_RESTARTS} times, as the table was truncated, altered or backfilled.",
    fix="Verify it at a quieter time.",
)


def is_write_only(item: StreamObject) -> bool:
    return WRITE_ONLY in (item.placement or {})


def request(item: StreamObject, cause: VerificationCause, *, repair: bool) -> Verification:
    """One that is under way serves, too."""
    session = session_of(item)
    item.verification_asked_at = now(session)
    approvals.withdraw(item, ApprovalKind.VERIFY)
    if found := _unfinished(item):
        found.repair |= repair
        return found
    older = select(Verification.id).filter_by(object_id=item.id).order_by(Verification.id.desc())
    session.execute(delete(Verification).where(Verification.id.in_(older.offset(_KEPT_PER_OBJECT - 1))))
    session.add(new := Verification(object=item, cause=cause, repair=repair, created_at=now(session)))
    session.flush()
    _begin(new)
    return new


def start_unasked(item: StreamObject, cause: VerificationCause, most_bytes: int, *, repair: bool) -> None:
    """For a cause that recurs, the last answer holds until a person changes it."""
    session = session_of(item)
    item.verification_asked_at = now(session)
    answers = select(Approval.state).filter_by(object_id=item.id, verification_cause=cause)
    answers = answers.where(Approval.state != ApprovalState.WITHDRAWN).order_by(Approval.id.desc()).limit(1)
    # Where the source has no estimate, what has been written is one.
    size_bytes = item.size_bytes or item.bytes_written
    is_large = size_bytes > most_bytes
    answer = session.scalar(answers) if is_large and cause.recurs else None
    if not is_large or answer is ApprovalState.APPROVED:
        request(item, cause, repair=repair)
    elif answer is None:
        message = f"{_LEADS[cause]} calls for a verification. The table has {size(size_bytes)}."
        approvals.ask(item, Question(ApprovalKind.VERIFY, message, item.estimated_rows, size_bytes), cause=cause)


def restart(item: StreamObject) -> None:
    """Rows have changed that the reader does not see one by one."""
    if item.verification_asked_at is None:
        return
    finished = update(Verification).where(Verification.object_id == item.id, ~IS_UNFINISHED)
    session_of(item).execute(finished.values(is_outdated=True))
    found = _unfinished(item)
    if found is None or found.state is VerificationState.PENDING:
        return
    found.restarts += 1
    if found.restarts > _MOST_RESTARTS:
        end(found, VerificationState.FAILED, _UNSETTLED)
    else:
        _clear(found, with_differences=True)
        _begin(found)


def cancel(item: StreamObject, why: str) -> None:
    restart(item)
    if item.verification_asked_at is not None and (found := _unfinished(item)):
        problem = Problem(code="object_not_flowing", message=why, fix="Verify it once it flows again.")
        end(found, VerificationState.FAILED, problem)


def watch(chunk: Chunk, partitions: int) -> None:
    """The chunk waits for the switch."""
    found = of(chunk)
    found.state, found.partitions, found.started_at = VerificationState.RUNNING, partitions, now(session_of(chunk))
    chunk.state = ChunkState.WAITING
    stream_states.ask_reader(stream_states.of(found.object))


def switched(item: StreamObject) -> None:
    found = _unfinished(item)
    if found and found.partitions and found.generation is None:
        found.generation = item.generation
        waiting = update(Chunk).filter_by(verification_id=found.id, state=ChunkState.WAITING)
        session_of(item).execute(waiting.values(state=ChunkState.PENDING))


def save_digests(session: Session, runs: Sequence[Digests]) -> None:
    if not runs:
        return
    wanted = Verification.id.in_({run.verification for run in runs})
    unfinished = set(session.scalars(select(Verification.id).where(wanted, IS_UNFINISHED)))
    rows = [
        {"verification_id": run.verification, "side": run.side, "partition": run.partition}
        | {"chunk_id": run.chunk, "data": run.data}
        for run in runs
        if run.verification in unfinished
    ]
    if rows:
        session.connection().execute(insert(StoredDigests), rows)


def advance(found: Verification) -> None:
    """After one of its chunks has ended. Each stage begins with a barrier."""
    session = session_of(found)
    of_it = select(Chunk).filter_by(verification_id=found.id)
    if session.scalar(of_it.where(Chunk.state.in_((ChunkState.PENDING, ChunkState.ACTIVE))).limit(1)) is None:
        number = stream_states.ask_reader(stream_states.of(found.object))
        waiting = update(Chunk).filter_by(verification_id=found.id, state=ChunkState.WAITING)
        session.execute(waiting.values(state=ChunkState.PENDING, awaits_request=number))


def conclude(found: Verification, changing: Sequence[int]) -> None:
    is_after_repair = found.state is VerificationState.REPAIRING
    kinds = differences.settle(found, changing, is_after_repair=is_after_repair)
    if is_after_repair:
        end(found, VerificationState.DIFFERENT if kinds else VerificationState.REPAIRED)
        return
    if not has_unlisted_differences(found):
        found.missing, found.extra, found.different = (kinds[kind] for kind in DifferenceKind)
    if not (kinds or has_unlisted_differences(found)):
        end(found, VerificationState.EQUAL)
    elif found.repair and why_not_repaired(found.object) is None:
        begin_repair(found, is_asked=found.cause is VerificationCause.REQUEST)
    else:
        end(found, VerificationState.DIFFERENT, why_not_repaired(found.object))


def begin_repair(found: Verification, *, is_asked: bool) -> None:
    item, found.repair = found.object, True
    if has_unlisted_differences(found):
        reason = f"A verification found over {MOST_DIFFERENCES:,} differences."
        fix = "Tailrace mends them by a backfill, which it has queued. Verify the object again after that."
        end(found, VerificationState.DIFFERENT, Problem(code="too_many_differences", message=reason, fix=fix))
        item.needs_sweep = True
        backfill_states.want(item, Remedy(code="too_many_differences", reason=reason, is_asked=is_asked))
        return
    _clear(found, with_differences=False)
    found.state, found.finished_at, found.error = VerificationState.REPAIRING, None, None
    session_of(found).add(Chunk.step(item, ChunkKind.VERIFY, {"step": "repair"}, verification_id=found.id))


def why_not_repaired(item: StreamObject) -> Problem | None:
    if not item.is_merged:
        message, fix = "It is appended to, so its rows are history.", "A backfill appends the rows as they are now."
    elif (item.definition or {}).get("sequence_column"):
        message, fix = "It has a sequence_column, so a repair could not outrank what is there.", "Rebuild it."
    else:
        return None
    return Problem(code="cannot_repair", message=message, fix=fix, object=item.name)


def end(found: Verification, state: VerificationState, error: Problem | None = None) -> None:
    item, moment = found.object, now(session_of(found))
    is_verdict = state in (VerificationState.EQUAL, VerificationState.DIFFERENT, VerificationState.REPAIRED)
    _clear(found, with_differences=not is_verdict and found.state is not VerificationState.REPAIRING)
    found.state, found.finished_at, found.holdup = state, moment, None
    found.error = error.about(item.name).model_dump() if error else None
    if is_verdict:
        item.verification_state = state
        events.record(item, EventKind.VERIFIED, Problem(code=state, message=summary(found), fix=""))
    elif error:
        events.record(item, EventKind.VERIFICATION_FAILED, error)
    if state in (VerificationState.EQUAL, VerificationState.REPAIRED):
        item.last_equal_at = moment
        notices.clear_for_equality(item)
        if item.backfill_state is BackfillState.NOT_STARTED:
            _count_as_backfilled(found)
        if item.doubted_under is not None and (found.generation or 0) > item.doubted_under:
            item.doubted_under = None
            notices.remove(item, notices.IN_DOUBT)


def _count_as_backfilled(found: Verification) -> None:
    """Its rows were copied by other means, and are whole. From now on it is healed like any other."""
    backfill_states.end(found.object, BackfillState.COMPLETED)
    if not found.kept_rows:
        found.object.kept_under = None


def summary(found: Verification) -> str:
    if not (found.missing or found.extra or found.different):
        return f"It is equal to the source, with {counted(found.source_rows, 'row')}."
    counts = f"{found.missing:,} missing, {found.extra:,} extra and {found.different:,} different"
    return f"Rows differed from the source: {counts}." + (f" Repaired: {found.repaired:,}." if found.repaired else "")


def has_unlisted_differences(found: Verification) -> bool:
    return found.suspects > MOST_DIFFERENCES


def is_latest(found: Verification) -> bool:
    later = select(Verification.id).where(Verification.object_id == found.object_id, Verification.id > found.id)
    return session_of(found).scalar(later.limit(1)) is None


def of(chunk: Chunk) -> Verification:
    return session_of(chunk).get_one(Verification, chunk.verification_id)


def _unfinished(item: StreamObject) -> Verification | None:
    return session_of(item).scalar(select(Verification).where(Verification.object_id == item.id, IS_UNFINISHED))


def _begin(found: Verification) -> None:
    found.state, found.partitions, found.generation, found.holdup = VerificationState.PENDING, None, None, None
    for name in _COUNTS:
        setattr(found, name, 0)
    session_of(found).add(Chunk.step(found.object, ChunkKind.VERIFY, {"step": "begin"}, verification_id=found.id))


def _clear(found: Verification, *, with_differences: bool) -> None:
    session_of(found).flush()
    for table in (Chunk, StoredDigests, *([Difference] if with_differences else [])):
        session_of(found).execute(delete(table).filter_by(verification_id=found.id))
