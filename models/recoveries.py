"""Gaps in a stream's log, and what a recovery does to its objects."""

from math import inf

from sqlalchemy import update

from tailrace.core.errors import GapError, Problem
from tailrace.core.healing import Remedy
from tailrace.core.recovery import RecoverOptions, Recovery, missing_changes
from tailrace.models import backfill_states, events, notices, stream_states, verifications
from tailrace.models.events import session_of
from tailrace.models.tables import BackfillState, EventKind, StoredBuffer, Stream, StreamObject, VerificationCause

_UNVERIFIED = Problem(
    code="failover_unverified",
    message="The source has failed over, and the copy may hold commits that were lost in that.",
    fix="A verification that finds it equal, or repairs it, ends this warning. If none is under way, start one.",
)


def request(stream: Stream, options: RecoverOptions, *, is_automatic: bool) -> None:
    stream.recovery_request = {"options": options.model_dump(mode="json"), "is_automatic": is_automatic}
    stream_states.start_again(stream)


def remember(stream: Stream, gap: GapError) -> None:
    assert stream.checkpoint is not None
    if stream.checkpoint.gap is None:
        events.record(stream, EventKind.GAP_FOUND, gap.problem)
    stream.checkpoint.gap = stream.checkpoint.gap or gap.problem.model_dump()


def known_gap(stream: Stream) -> GapError | None:
    gap = stream.checkpoint and stream.checkpoint.gap
    return GapError(Problem.model_validate(gap)) if gap else None


def renew_generation(item: StreamObject, generation: int) -> None:
    item.generation = generation
    verifications.restart(item)
    # A control database that was restored knows less of them than they hold.
    free = update(StoredBuffer).filter_by(object_id=item.id, lease_name=None)
    session_of(item).execute(free.values(lease_name="", lease_token=0))


def recover_object(item: StreamObject, recovery: Recovery, generation: int, most_bytes: int) -> None:
    renew_generation(item, generation)
    if recovery.missing is None:
        _doubt_after_failover(item, most_bytes)
        return
    message, item.needs_sweep = missing_changes(recovery.missing), True
    if item.is_merged:
        notices.add(item, Problem(code="changes_missing", message=message, fix="Backfill it, or verify and repair it."))
    else:
        fix = "A backfill brings the rows as they are now, but no event marks those that were deleted in that time."
        notices.add(item, Problem(code=notices.HISTORY_GAP, message=message, fix=fix))
    # The chunks that are done may be of another server.
    is_under_way = item.backfill_state in backfill_states.UNDER_WAY
    # With no key, a backfill would repeat every row.
    is_wanted = item.backfill_state is not BackfillState.NOT_STARTED and (item.has_key or not recovery.is_automatic)
    if is_under_way or (recovery.backfills and is_wanted):
        is_asked = is_under_way or not recovery.is_automatic
        backfill_states.want(item, Remedy(code="gap", reason="Changes are missing from the log.", is_asked=is_asked))


def _doubt_after_failover(item: StreamObject, most_bytes: int) -> None:
    if item.backfill_state is BackfillState.NOT_STARTED:
        return
    checkpoint = stream_states.of(item).checkpoint
    if item.has_key and verifications.is_write_only(item):
        notices.add(item, _UNVERIFIED.model_copy(update={"fix": "For an exact copy, start this object's backfill."}))
    elif item.has_key:
        notices.add(item, _UNVERIFIED)
        verifications.start_unasked(item, VerificationCause.FAILOVER, most_bytes, repair=item.is_merged)
    # Nothing from the log is appended ahead of the checkpoint, but a backfill's rows can be.
    elif (item.backfill_completed_at or inf) >= ((checkpoint and checkpoint.source_time) or 0):
        notices.add(item, _UNVERIFIED.model_copy(update={"fix": "For an exact copy, rebuild this object."}))


def recovered(stream: Stream, recovery: Recovery) -> None:
    assert stream.checkpoint is not None
    stream.recovery_request = stream.checkpoint.gap = stream.checkpoint.log_limit_used = None
    stream.last_recovery = recovery.model_dump(mode="json")
    code = recovery.cause.code if recovery.cause else "failover" if recovery.verifies else "no_gap"
    events.record(stream, EventKind.RECOVERED, Problem(code=code, message=recovery.summary, fix=""))
