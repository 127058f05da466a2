"""A person's answer to a request for approval."""

from sqlalchemy import Select, select
from sqlalchemy.orm import Session, contains_eager

from tailrace.core.errors import COPY_AGAIN, Problem
from tailrace.core.healing import ApprovalKind, Halt
from tailrace.core.refusals import ConflictError, NotFoundError
from tailrace.models import backfill_states, events, notices, object_states, stream_states, sweeps, verifications
from tailrace.models.database import now
from tailrace.models.tables import (
    Approval,
    ApprovalState,
    Chunk,
    ChunkState,
    EventKind,
    Stream,
    StreamObject,
)
from tailrace.services.stream_settings import StreamSettings
from tailrace.services.verifications import repairs_unasked, why_not_verified


def every() -> Select[Approval]:
    query = select(Approval).join(StreamObject).join(Stream).where(~StreamObject.deselected)
    return query.options(contains_eager(Approval.object).load_only(StreamObject.name, StreamObject.stream_id))


def get(session: Session, approval_id: int) -> Approval:
    if found := session.scalar(every().where(Approval.id == approval_id)):
        return found
    raise NotFoundError("approval_not_found", f"There is no approval {approval_id}.", "List the approvals.")


def decide(approval: Approval, *, approves: bool) -> None:
    """The answer on verifications that recur holds for all of them, so that one can be changed."""
    session, answer = events.session_of(approval), ApprovalState.APPROVED if approves else ApprovalState.DECLINED
    if approval.state is answer:
        return
    is_standing = bool(approval.verification_cause and approval.verification_cause.recurs)
    if approval.state is ApprovalState.WITHDRAWN or not (approval.state is ApprovalState.PENDING or is_standing):
        message = f"Approval {approval.id} has been {approval.state} already."
        raise ConflictError("approval_closed", message, "List the approvals that are pending.")
    approval.state, approval.decided_at, approval.decided_by = answer, now(session), session.info.get(events.ACTOR)
    events.record(item := approval.object, EventKind.APPROVAL_DECIDED, f"Its {approval.kind} was {answer}.")
    if approval.kind is ApprovalKind.SWEEP:
        _decide_sweep(session.get_one(Chunk, approval.chunk_id), approves=approves)
    elif approval.kind is not ApprovalKind.VERIFY:
        _decide_remedy(item, approval.kind, approves=approves)
    elif approves and approval.verification_cause and why_not_verified(item) is None:
        repairs = repairs_unasked(
            approval.verification_cause, StreamSettings.model_validate(stream_states.of(item).settings)
        )
        verifications.request(item, approval.verification_cause, repair=repairs and item.is_merged)


def _decide_sweep(chunk: Chunk, *, approves: bool) -> None:
    if approves:
        chunk.state, chunk.is_approved = ChunkState.PENDING, True
    else:
        sweeps.decline(chunk)


def _decide_remedy(item: StreamObject, kind: ApprovalKind, *, approves: bool) -> None:
    remedy = backfill_states.remedy_of(item)
    assert remedy is not None
    if approves:
        item.remedy = remedy.model_copy(update={"approved": kind}).model_dump(mode="json")
        stream_states.ask_reader(stream_states.of(item))
        return
    if item.backfill_requested:
        backfill_states.stop(item)
    backfill_states.drop_remedy(item)
    message = f"{remedy.reason} The {kind} was declined."
    if item.halt is Halt.HEALING:
        object_states.park(item, Problem(code=f"{kind}_declined", message=message, fix=COPY_AGAIN, object=item.name))
    elif remedy.code != backfill_states.REQUESTED:
        notices.add(item, Problem(code=f"{kind}_declined", message=message, fix="Start this object's backfill."))
