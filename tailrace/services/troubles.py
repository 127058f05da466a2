"""Why an object's copy is not equal to its source, with the next step."""

from sqlalchemy import select

from tailrace.core.errors import Problem
from tailrace.core.healing import ApprovalKind, Halt
from tailrace.models import approvals, dead_letters
from tailrace.models.events import session_of
from tailrace.models.tables import Approval, BackfillState, StreamObject


def trouble_of(item: StreamObject) -> Problem:
    """For one that is in trouble."""
    holding = (
        select(Approval).filter_by(object_id=item.id).where(approvals.IS_PENDING, Approval.kind != ApprovalKind.VERIFY)
    )
    if approval := session_of(item).scalar(holding.order_by(Approval.id).limit(1)):
        return approvals.problem_of(approval)
    if cause := item.backfill_error or item.error or item.sweep_error:
        return Problem.model_validate(cause)
    if item.halt is Halt.PAUSED:
        return Problem(code="object_paused", message="It is paused.", fix="Resume it.", object=item.name)
    if item.backfill_state is not BackfillState.STOPPED:
        return dead_letters.incomplete(item.name, item.dead_letters)
    return Problem(code="backfill_stopped", message="Its backfill was stopped.", fix="Start it.", object=item.name)


def differs(name: str) -> Problem:
    message = "Its last verification found rows that differ from the source."
    return Problem(code="rows_differ", message=message, fix="Look at that verification, and repair it.", object=name)
