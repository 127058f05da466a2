"""Operations as they are shown. Google's clients refuse one with any field that they do not know."""

from sqlalchemy.orm import Session

from tailrace.api.datastream import settling
from tailrace.api.datastream.orders import typed
from tailrace.api.datastream.problems import validation_result
from tailrace.api.datastream.translation.messages import present
from tailrace.api.datastream.translation.scalars import timestamp_of
from tailrace.core.errors import Problem
from tailrace.core.schema import Json
from tailrace.models.tables import Awaited, Operation

ID_PREFIX = "operation-"


def outline_of(operation: Operation) -> Json:
    """What lists filter by, which is quick to load."""
    metadata = {
        "createTime": timestamp_of(operation.created_at),
        "endTime": operation.ended_at and timestamp_of(operation.ended_at),
        "target": operation.target,
        "verb": operation.verb,
        "requestedCancellation": operation.cancel_requested,
        "apiVersion": "v1",
    }
    return {
        "name": f"{operation.parent}/operations/{ID_PREFIX}{operation.id}",
        "metadata": typed("OperationMetadata", present(metadata)),
        "done": operation.awaits is None,
    }


def view_of(session: Session, operation: Operation) -> Json:
    view = outline_of(operation)
    view["metadata"] |= present({"statusMessage": _status_message(session, operation)})
    if operation.problems is not None:
        view["metadata"]["validationResult"] = validation_result(list(map(Problem.model_validate, operation.problems)))
    if operation.awaits is None:
        view |= {"error": operation.error} if operation.error else {"response": operation.response}
    return view


def _status_message(session: Session, operation: Operation) -> str | None:
    if operation.awaits is None:
        return operation.note
    return "A worker is validating it." if operation.awaits is Awaited.CHECK else settling.holdup_of(session, operation)
