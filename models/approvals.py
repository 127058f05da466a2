"""Asks for approvals, and takes the question back when its work is gone."""

from sqlalchemy import select, update

from tailrace.core.errors import Problem
from tailrace.core.healing import ApprovalKind, Question
from tailrace.models import events
from tailrace.models.database import now
from tailrace.models.tables import Approval, ApprovalState, EventKind, StreamObject, VerificationCause

FOR_REMEDIES = (ApprovalKind.BACKFILL, ApprovalKind.REBUILD)
IS_PENDING = Approval.state == ApprovalState.PENDING
PENDING_ID = select(Approval.id).where(Approval.object_id == StreamObject.id, IS_PENDING).order_by(Approval.id).limit(1)
IS_AWAITED = StreamObject.id.in_(select(Approval.object_id).where(IS_PENDING))
HOLDS_COPY_BACK = StreamObject.id.in_(
    select(Approval.object_id).where(IS_PENDING, Approval.kind != ApprovalKind.VERIFY)
)


def ask(
    item: StreamObject, question: Question, *, chunk_id: int | None = None, cause: VerificationCause | None = None
) -> None:
    session = events.session_of(item)
    same = select(Approval.id).filter_by(object_id=item.id, kind=question.kind, chunk_id=chunk_id).where(IS_PENDING)
    if session.scalar(same) is None:
        facts = vars(question) | {"size_bytes": question.size_bytes or item.size_bytes, "verification_cause": cause}
        session.add(Approval(object_id=item.id, created_at=now(session), chunk_id=chunk_id, **facts))
        events.record(item, EventKind.APPROVAL_NEEDED, question.message)


def withdraw(item: StreamObject, *kinds: ApprovalKind, chunk_ids: list[int] | None = None) -> None:
    session = events.session_of(item)
    which = Approval.kind.in_(kinds) if chunk_ids is None else Approval.chunk_id.in_(chunk_ids)
    pending = update(Approval).where(Approval.object_id == item.id, IS_PENDING, which)
    session.execute(pending.values(state=ApprovalState.WITHDRAWN, decided_at=now(session)))


def problem_of(approval: Approval) -> Problem:
    fix = f"Approve it or decline it: it is approval {approval.id}."
    return Problem(code="approval_needed", message=approval.message, fix=fix, object=approval.object.name)
