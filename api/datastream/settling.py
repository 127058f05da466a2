"""The last stage of an operation on a stream: until it has started, paused or gone."""

from sqlalchemy.orm import Session

from tailrace.api.datastream import stream_views
from tailrace.api.datastream.errors import Code, status_of
from tailrace.api.datastream.orders import typed
from tailrace.core.errors import Problem
from tailrace.core.schema import Json
from tailrace.models.database import now
from tailrace.models.tables import Awaited, Operation, Stream, StreamState

# Less than the 20 minutes that Terraform waits, so that it gets to print the cause.
_LONGEST_SECONDS = 900
_GONE = Problem(code="stream_deleting", message="The stream was deleted meanwhile.", fix="")
_PAUSED = Problem(code="stream_paused", message="The stream was paused before it had started.", fix="Run it again.")


def is_over(session: Session, operation: Operation) -> bool:
    stream = session.get(Stream, operation.stream_id)
    return stream is None or _has_settled(operation, stream) or now(session) > operation.created_at + _LONGEST_SECONDS


def holdup_of(session: Session, operation: Operation) -> str | None:
    if (stream := session.get(Stream, operation.stream_id)) is None:
        return None
    return stream.holdup or (stream.error or {}).get("message") or f"The stream is {stream.state}."


def conclude(session: Session, operation: Operation) -> Json | None:
    """Returns its error, if it has one."""
    stream = session.get(Stream, operation.stream_id)
    if stream is None or (stream.deleting and operation.awaits is not Awaited.DELETION):
        return None if operation.awaits is Awaited.DELETION else status_of(Code.ABORTED, _GONE)
    if not _has_settled(operation, stream):
        message = f"It has not finished after {_LONGEST_SECONDS} s. {holdup_of(session, operation)}"
        problem = Problem(code="operation_timed_out", message=message, fix="The change stands, and Tailrace goes on.")
        return status_of(Code.DEADLINE_EXCEEDED, problem)
    if operation.awaits is Awaited.START and stream.error:
        code = Code.UNAVAILABLE if stream.state is StreamState.FAILED else Code.FAILED_PRECONDITION
        return status_of(code, Problem.model_validate(stream.error))
    if operation.awaits is Awaited.START and stream.state in (StreamState.DRAINING, StreamState.PAUSED):
        return status_of(Code.ABORTED, _PAUSED)
    operation.response = typed("Stream", stream_views.view_of(stream, operation.parent))
    return None


def _has_settled(operation: Operation, stream: Stream) -> bool:
    match operation.awaits:
        case Awaited.START:
            return stream.state is not StreamState.STARTING
        case Awaited.RESTART:
            return stream.state is not StreamState.STARTING or stream.holdup is not None
        case Awaited.PAUSE:
            return stream.state is not StreamState.DRAINING or stream.deleting
    return False
