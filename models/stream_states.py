"""Every change of a stream's state."""

from sqlalchemy.orm import Session

from tailrace.core.backoff import backoff_seconds
from tailrace.core.errors import Problem
from tailrace.core.refusals import ConflictError
from tailrace.models.database import now
from tailrace.models.tables import Stream, StreamState

_LONGEST_RETRY_SECONDS = 30

ACTIVE = (StreamState.STARTING, StreamState.RUNNING, StreamState.FAILED)
"""The states in which tasks run. A failed stream retries by itself."""
AT_REST = (StreamState.PAUSED, StreamState.FAILED_PERMANENTLY)
"""The states that only a person ends. The one task that runs lets go of the tables that were removed."""


def require_not_deleting(stream: Stream) -> None:
    if stream.deleting:
        raise ConflictError("stream_deleting", f"Stream {stream.name} is being deleted.", "Wait until it is gone.")


def require_started(stream: Stream) -> None:
    require_not_deleting(stream)
    if stream.state is StreamState.NOT_STARTED:
        raise ConflictError("stream_not_started", f"Stream {stream.name} has not been started.", "Start it.")


def start(stream: Stream) -> None:
    require_not_deleting(stream)
    if stream.state not in (StreamState.STARTING, StreamState.RUNNING):
        stream.state = StreamState.STARTING
        _begin_run(stream)


def resume(stream: Stream) -> None:
    require_started(stream)
    start(stream)


def pause(stream: Stream) -> None:
    require_started(stream)
    if stream.state is not StreamState.PAUSED:
        stream.state, stream.retry_at = StreamState.DRAINING, None


def drained(stream: Stream) -> None:
    if stream.state is StreamState.DRAINING and not stream.deleting:
        stream.state, stream.holdup = StreamState.PAUSED, None


def reconfigured(stream: Stream) -> None:
    """Has the stream's tasks start again with its new settings, or its connection's."""
    if stream.state in ACTIVE:
        stream.state = StreamState.STARTING
    if stream.state in ACTIVE or stream.deleting:
        _begin_run(stream)


def begin_deletion(stream: Stream) -> None:
    stream.state, stream.deleting = StreamState.DRAINING, True
    _begin_run(stream)


def ask_reader(stream: Stream) -> int:
    """Asks for a look at the catalogue and a barrier. `requests_served` reaches the result when both are done."""
    stream.requests += 1
    return stream.requests


def reading(stream: Stream, run: int) -> None:
    if stream.run == run and stream.state in (StreamState.STARTING, StreamState.FAILED):
        stream.state = StreamState.RUNNING
        stream.error = stream.retry_at = stream.holdup = None


def passed_barrier(stream: Stream, requests: int) -> None:
    stream.requests_served = max(stream.requests_served, requests)
    stream.failures = 0


def failed(session: Session, stream: Stream, run: int, problem: Problem, *, transient: bool) -> None:
    if stream.run == run and stream.state in AT_REST:
        stream.retry_at = now(session) + _LONGEST_RETRY_SECONDS
        stream.holdup = f"Removed tables have not been let go of yet. {problem.message}"
    if stream.run != run or not (stream.state in ACTIVE or stream.deleting):
        return
    stream.error, stream.holdup, stream.retry_at = problem.model_dump(), None, None
    stream.failures += 1
    # A slot left behind fills the source's disk, so a clean-up never gives up.
    if transient or stream.deleting:
        stream.retry_at = now(session) + backoff_seconds(stream.failures, first=1, longest=_LONGEST_RETRY_SECONDS)
    if not stream.deleting:
        stream.state = StreamState.FAILED if transient else StreamState.FAILED_PERMANENTLY


def _begin_run(stream: Stream) -> None:
    stream.run += 1
    stream.failures = 0
    stream.error = stream.retry_at = stream.holdup = None
