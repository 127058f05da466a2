"""An operation's life: a worker checks the change, it is made, and its stream settles.

All of it is stored, so any API process can take the next step, whether or not anyone is polling. An order that needs a
check is first carried out and undone, which finds its mistakes at once and gives the worker a draft.
"""

from collections.abc import Callable
from dataclasses import dataclass

import structlog
from pydantic import TypeAdapter
from sqlalchemy import delete, select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from tailrace.api.datastream import private_changes, profile_changes, settling, stream_changes
from tailrace.api.datastream.errors import Code, status_of, status_of_error
from tailrace.api.datastream.orders import Desk, Effect, Order
from tailrace.core.errors import Problem, TailraceError
from tailrace.core.refusals import RefusedError
from tailrace.core.schema import Json
from tailrace.models import events
from tailrace.models.database import now
from tailrace.models.tables import Awaited, Job, Operation, new_id
from tailrace.services import jobs
from tailrace.services.access import audit
from tailrace.services.control import Control

logger = structlog.get_logger()

PASS_SECONDS = 1.0
_ACTIONS: dict[str, Callable[[Desk, Order], Effect]] = {
    "create_connection_profile": profile_changes.create,
    "update_connection_profile": profile_changes.update,
    "delete_connection_profile": profile_changes.delete,
    "create_stream": stream_changes.create,
    "update_stream": stream_changes.update,
    "run_stream": stream_changes.run,
    "delete_stream": stream_changes.delete,
    "create_private_connection": private_changes.create,
    "delete_private_connection": private_changes.delete,
    "create_route": private_changes.create_route,
    "delete_route": private_changes.delete_route,
}
_DAY_SECONDS = 86_400
_MOST_QUOTED = 3
_MOST_PROBLEMS = 200
_TIMED_OUT = Problem(
    code="job_timed_out",
    message=f"Its check was not finished within {jobs.LONGEST_SECONDS} s, so nothing was changed.",
    fix="Check that a scheduler is running, and the source's load. Then send it again.",
)
_CANCELLED = Problem(code="cancelled", message="It was cancelled, and nothing was changed.", fix="")
_AROUND_HOST_KEY = (
    "Google's API has no field for it: send the profile with force, and set tunnel.host_key on Tailrace's own API."
)


@dataclass(frozen=True)
class _Waiting:
    order: Order
    deed: audit.Deed


_WAITING = TypeAdapter(_Waiting)


def begin(session: Session, control: Control, deed: audit.Deed, order: Order) -> Operation:
    """A mistake in the order is raised, and leaves no operation."""
    oldest = now(session) - control.settings.history_days * _DAY_SECONDS
    session.execute(delete(Operation).where(Operation.created_at < oldest, Operation.awaits.is_(None)))
    parent, verb = "/".join(order.name.parent.split("/")[:4]), order.action.partition("_")[0]
    operation = Operation(id=new_id(), parent=parent, verb=verb, target=str(order.name), created_at=now(session))
    with session.begin_nested() as attempt:
        effect = _carry_out(session, control, deed, order)
        check = None if order.force else effect.check
        if check or order.validate_only:
            attempt.rollback()
            # The audit log's notes on what was undone are kept there.
            session.info.clear()
    if check:
        operation.awaits, operation.response = Awaited.CHECK, effect.response
        operation.job_id = jobs.submit(session, check.kind, check.arguments, check.pools)
        operation.sealed_order = control.vault.seal(_WAITING.dump_python(_Waiting(order, deed), mode="json"))
    elif order.validate_only:
        operation.response = effect.response
        _end(session, operation)
    else:
        _follow(session, operation, effect)
    if check or order.validate_only:
        audit.note(session, f"Operation {operation.id} {'only' if order.validate_only else 'first'} validates it.")
    elif effect.check:
        audit.note(session, "Validation was skipped.")
    session.add(operation)
    return operation


def advance(control: Control, operation_id: str) -> bool:
    """Takes its next step, if that is due. Returns whether it is done."""
    # Most looks find nothing to do, and those must not take the write lock.
    with control.database.read() as session:
        if (operation := session.get(Operation, operation_id)) is None or operation.awaits is None:
            return True
        if not _is_due(session, operation):
            return False
    with control.database.write() as session:
        if (operation := session.get(Operation, operation_id)) and operation.awaits and _is_due(session, operation):
            if operation.awaits is Awaited.CHECK:
                _after_check(session, control, operation)
            else:
                _end(session, operation, settling.conclude(session, operation))
        return operation is None or operation.awaits is None


def advance_all(control: Control) -> None:
    with control.database.read() as session:
        unfinished = select(Operation.id).where(Operation.awaits.is_not(None)).order_by(Operation.created_at)
        ids = session.scalars(unfinished).all()
    for operation_id in ids:
        advance(control, operation_id)


def cancel(session: Session, operation: Operation) -> None:
    """Once the change has been made, it stays."""
    operation.cancel_requested |= operation.awaits is not None
    if operation.awaits is Awaited.CHECK:
        _end(session, operation, status_of(Code.CANCELLED, _CANCELLED))


def _carry_out(session: Session, control: Control, deed: audit.Deed, order: Order) -> Effect:
    assert deed.actor is not None
    session.info[events.ACTOR] = deed.actor.name
    return _ACTIONS[order.action](Desk(session, control, deed.actor.role), order)


def _is_due(session: Session, operation: Operation) -> bool:
    if operation.awaits is not Awaited.CHECK:
        return settling.is_over(session, operation)
    try:
        return _is_late(session, operation) or jobs.result(session, str(operation.job_id)) is not None
    except RefusedError:
        return True


def _is_late(session: Session, operation: Operation) -> bool:
    """So an order that no API process was there to carry out does not take effect hours afterwards."""
    return now(session) > operation.created_at + jobs.LONGEST_SECONDS or session.get(Job, operation.job_id) is None


def _after_check(session: Session, control: Control, operation: Operation) -> None:
    if _is_late(session, operation):
        _end(session, operation, status_of(Code.DEADLINE_EXCEEDED, _TIMED_OUT))
        return
    try:
        report = jobs.result(session, str(operation.job_id)) or {}
        problems = [_with_advice(Problem.model_validate(each)) for each in report.get("problems", ())[:_MOST_PROBLEMS]]
        operation.problems = [problem.model_dump() for problem in problems]
        waiting = _WAITING.validate_python(control.vault.open(operation.sealed_order))
        if errors := [problem for problem in problems if problem.severity == "error"]:
            _end(session, operation, status_of(Code.FAILED_PRECONDITION, _validation_failed(errors)))
        elif waiting.order.validate_only:
            _end(session, operation)
        else:
            # Against what is stored now, which another request may have changed during the check.
            with session.begin_nested():
                effect = _carry_out(session, control, waiting.deed, waiting.order)
                audit.record(session, waiting.deed)
            _follow(session, operation, effect)
    except OperationalError:
        raise
    except Exception as error:
        # Or it would be tried again at every pass, ahead of all later operations.
        if not isinstance(error, TailraceError):
            logger.exception("an operation failed unexpectedly", operation=operation.id)
        _end(session, operation, status_of_error(error))


def _follow(session: Session, operation: Operation, effect: Effect) -> None:
    _forget_order(session, operation)
    operation.response, operation.note = effect.response, effect.note
    operation.awaits, operation.stream_id = effect.awaits, effect.stream_id
    if effect.awaits is None:
        _end(session, operation)


def _end(session: Session, operation: Operation, error: Json | None = None) -> None:
    _forget_order(session, operation)
    operation.awaits, operation.ended_at = None, now(session)
    if error:
        operation.error, operation.response = error, None


def _forget_order(session: Session, operation: Operation) -> None:
    if operation.job_id:
        jobs.discard(session, operation.job_id)
    operation.job_id = operation.sealed_order = None


def _with_advice(problem: Problem) -> Problem:
    is_of_host_key = problem.field == "tunnel.host_key"
    return problem.model_copy(update={"fix": f"{problem.fix} {_AROUND_HOST_KEY}"}) if is_of_host_key else problem


def _validation_failed(errors: list[Problem]) -> Problem:
    causes = " ".join(f"{p.object}: {p.message}" if p.object else p.message for p in errors[:_MOST_QUOTED])
    fix = errors[0].fix if len(errors) == 1 else "The operation's validationResult has each cause, with its fix."
    return Problem(code="validation_failed", message=f"Validation failed. {causes}", fix=fix)
