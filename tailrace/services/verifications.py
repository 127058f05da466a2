"""Starting, repairing and cancelling verifications, on request and on schedule."""

from sqlalchemy import ColumnElement, Select, func, select, true
from sqlalchemy.orm import Session, contains_eager

from tailrace.core.errors import Problem
from tailrace.core.policies import VerifySchedule
from tailrace.core.refusals import ConflictError, NotFoundError
from tailrace.models import stream_states, verifications
from tailrace.models.database import now
from tailrace.models.tables import (
    BackfillState,
    Stream,
    StreamObject,
    StreamState,
    Verification,
    VerificationCause,
    VerificationState,
)
from tailrace.services.control import Control
from tailrace.services.stream_settings import StreamSettings

CAN_BE_VERIFIED = (
    (StreamObject.backfill_state == BackfillState.COMPLETED)
    & StreamObject.halt.is_(None)
    & ~StreamObject.parked
    & ~StreamObject.deselected
)
_STARTED_AT_ONCE = 200


def of_stream(stream: Stream) -> Select[Verification]:
    query = select(Verification).join(StreamObject).where(StreamObject.stream_id == stream.id, ~StreamObject.deselected)
    return query.options(contains_eager(Verification.object).load_only(StreamObject.name))


def get(session: Session, stream: Stream, number: int) -> Verification:
    if found := session.scalar(of_stream(stream).where(Verification.id == number)):
        return found
    message = f"Stream {stream.name} has no verification {number}."
    raise NotFoundError("verification_not_found", message, "List them. Each object's last ten are kept.")


def why_not_verified(item: StreamObject) -> Problem | None:
    if not item.flowing:
        message, fix = "It is not being copied.", "Verify it once it flows."
        return Problem(code="object_not_flowing", message=message, fix=fix, object=item.name)
    if verifications.is_write_only(item):
        message, fix = "Its events go to files, which Tailrace does not read back.", "Compare where they are loaded."
        return Problem(code="destination_write_only", message=message, fix=fix, object=item.name)
    if not item.has_key:
        message, fix = (
            "It has no key, so its rows cannot be matched with the source's.",
            "Give it a primary key, or name a unique index's columns as its `key`.",
        )
        return Problem(code="keyless_table", message=message, fix=fix, object=item.name)
    return None


def require_running(stream: Stream) -> None:
    stream_states.require_started(stream)
    stream_states.reopen(stream)
    if stream.state is StreamState.FAILED_PERMANENTLY and stream.error:
        cause = Problem.model_validate(stream.error)
        raise ConflictError("stream_failed", f"Stream {stream.name} has stopped. {cause.message}", cause.fix, [cause])
    if stream.state not in stream_states.ACTIVE:
        raise ConflictError("stream_paused", f"Stream {stream.name} is {stream.state}.", "Resume it.")


def start(item: StreamObject, *, repair: bool) -> Verification:
    if problem := why_not_verified(item):
        raise ConflictError(problem.code, f"{item.name}: {problem.message}", problem.fix, [problem])
    return verifications.request(item, VerificationCause.REQUEST, repair=repair)


def repair(found: Verification) -> None:
    if found.state in verifications.UNFINISHED:
        found.repair = True
        return
    if found.state in (VerificationState.EQUAL, VerificationState.REPAIRED):
        return
    if problem := why_not_verified(found.object) or verifications.why_not_repaired(found.object):
        raise ConflictError(problem.code, f"{found.object.name}: {problem.message}", problem.fix, [problem])
    if found.state is not VerificationState.DIFFERENT or found.is_outdated or not verifications.is_latest(found):
        message = "The verification did not finish, or the object has been verified, backfilled or altered since."
        raise ConflictError("verification_outdated", message, "Verify it again, with repair.")
    verifications.begin_repair(found, is_asked=True)


def cancel(found: Verification) -> None:
    if found.state in verifications.UNFINISHED:
        verifications.end(found, VerificationState.CANCELLED)


def start_scheduled(control: Control) -> None:
    has_schedule = Stream.settings["verify"]["every_seconds"].as_integer() > 0
    _start_due(control, VerificationCause.SCHEDULE, has_schedule)
    in_doubt = select(StreamObject.stream_id).where(StreamObject.doubted_under.is_not(None))
    _start_due(control, VerificationCause.UNLOGGED_CHANGES, Stream.id.in_(in_doubt))


def _start_due(control: Control, cause: VerificationCause, of_streams: ColumnElement[bool]) -> None:
    with control.database.read() as session:
        streams = session.scalars(select(Stream).where(Stream.state == StreamState.RUNNING, of_streams)).all()
        due = [stream.id for stream in streams if session.scalar(_due(session, stream, cause).limit(1))]
    for stream_id in due:
        with control.database.write(stream_id) as session:
            if (stream := session.get(Stream, stream_id)) is None:
                continue
            settings = StreamSettings.model_validate(stream.settings)
            for item in session.scalars(_due(session, stream, cause).limit(_STARTED_AT_ONCE)).all():
                item.verification_asked_at = now(session)
                if why_not_verified(item) is None:
                    mends = repairs_unasked(cause, settings) and item.is_merged
                    verifications.start_unasked(item, cause, settings.approvals.table_bytes, repair=mends)


def repairs_unasked(cause: VerificationCause, settings: StreamSettings) -> bool:
    return cause is not VerificationCause.SCHEDULE or settings.verify.repair


def _due(session: Session, stream: Stream, cause: VerificationCause) -> Select[StreamObject]:
    schedule = VerifySchedule.model_validate(stream.settings["verify"])
    is_scheduled = cause is VerificationCause.SCHEDULE
    seconds = schedule.every_seconds if is_scheduled else schedule.in_doubt_seconds
    return select(StreamObject).where(
        StreamObject.stream_id == stream.id,
        CAN_BE_VERIFIED,
        true() if is_scheduled else StreamObject.doubted_under.is_not(None),
        func.coalesce(StreamObject.verification_asked_at, 0) < (now(session) - seconds if seconds else 0),
        StreamObject.id.not_in(select(Verification.object_id).where(verifications.IS_UNFINISHED)),
    )
