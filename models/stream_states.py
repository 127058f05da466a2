"""Every change of a stream's state."""

from sqlalchemy.orm import Session, defer

from tailrace.core.backoff import backoff_seconds
from tailrace.core.errors import Problem
from tailrace.core.refusals import ConflictError
from tailrace.models import events
from tailrace.models.database import now
from tailrace.models.tables import EventKind, Stream, StreamObject, StreamState

_LONGEST_RETRY_SECONDS = 30

ACTIVE = (StreamState.STARTING, StreamState.RUNNING, StreamState.FAILED)
"""The states in which tasks run. A failed stream retries by itself."""
AT_REST = (StreamState.PAUSED, StreamState.FAILED_PERMANENTLY, StreamState.COMPLETED)
"""The states that only a person ends. The one task that runs lets go of removed tables, and flushes."""


def load(session: Session, stream_id: str) -> Stream:
    """For a task's frequent writes. Settings for thousands of tables are slow to parse, so they wait until used."""
    return session.get_one(Stream, stream_id, options=[defer(Stream.settings)])


def of(item: StreamObject) -> Stream:
    return load(events.session_of(item), item.stream_id)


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
        if stream.state is StreamState.NOT_STARTED:
            events.record(stream, EventKind.STARTED, "The stream was started.")
        else:
            events.record(stream, EventKind.RESUMED, "The stream was resumed.")
        stream.state = StreamState.STARTING
        _begin_run(stream)


def start_again(stream: Stream) -> None:
    """Whatever its state, a new reader begins."""
    stream.state = StreamState.STARTING
    _begin_run(stream)


def resume(stream: Stream) -> None:
    require_started(stream)
    start(stream)


def pause(stream: Stream) -> None:
    require_started(stream)
    if stream.state not in (StreamState.PAUSED, StreamState.DRAINING, StreamState.COMPLETED):
        events.record(stream, EventKind.PAUSING, "A pause was asked for.")
        stream.state, stream.retry_at = StreamState.DRAINING, None


def drained(stream: Stream) -> None:
    if stream.state is StreamState.DRAINING and not stream.deleting:
        events.record(stream, EventKind.PAUSED, "Its tasks have stored their progress and stopped.")
        stream.state, stream.holdup = StreamState.PAUSED, None


def completed(stream: Stream, run: int) -> None:
    if stream.run == run and stream.state is StreamState.RUNNING:
        events.record(stream, EventKind.COMPLETED, "Every backfill is done, and the stream reads no log.")
        stream.state, stream.holdup = StreamState.COMPLETED, None


def reopen(stream: Stream) -> None:
    """A completed stream runs again when it is given more to copy."""
    if stream.state is StreamState.COMPLETED:
        start(stream)


def reconfigured(stream: Stream) -> None:
    """Has the stream's tasks start again with its new settings, or its connection's."""
    if stream.checkpoint and stream.checkpoint.log_error:
        stream.checkpoint.log_probed_at = 0
    if stream.state in ACTIVE:
        stream.state = StreamState.STARTING
    if stream.state in ACTIVE or stream.deleting:
        _begin_run(stream)


def begin_deletion(stream: Stream) -> None:
    events.record(stream, EventKind.DELETING, "The stream goes once its source has been cleaned up.")
    stream.state, stream.deleting = StreamState.DRAINING, True
    _begin_run(stream)


def ask_reader(stream: Stream) -> int:
    """Asks for a look at the catalogue and a barrier. `requests_served` reaches the result when both are done."""
    stream.requests += 1
    return stream.requests


def reading(stream: Stream, run: int) -> None:
    if stream.run == run and stream.state in (StreamState.STARTING, StreamState.FAILED):
        # A stream that opens its log and fails again, over and over, would flood its history.
        if stream.failures < 2:
            events.record(stream, EventKind.RUNNING, "The stream is running.")
        stream.state = StreamState.RUNNING
        stream.error = stream.retry_at = stream.holdup = None


def passed_barrier(stream: Stream, requests: int) -> None:
    stream.requests_served = max(stream.requests_served, requests)
    progressed(stream)


def progressed(stream: Stream) -> None:
    """Ends a run of failures. Merely opening the log does not."""
    if stream.failures >= 2:
        events.record(stream, EventKind.RUNNING, f"The stream is running, after {stream.failures} failed attempts.")
    stream.failures, stream.failing_since = 0, None


def failed(session: Session, stream: Stream, run: int, problem: Problem, *, transient: bool) -> None:
    if stream.run == run and stream.state in AT_REST:
        stream.retry_at = now(session) + _LONGEST_RETRY_SECONDS
        stream.holdup = f"Removed tables have yet to be let go of, or appended rows to be flushed. {problem.message}"
    if stream.run != run or not (stream.state in ACTIVE or stream.deleting):
        return
    is_for_good = not (transient or stream.deleting)
    is_new_cause = stream.error["code"] != problem.code if stream.error else stream.failures < 2
    if is_for_good or is_new_cause:
        events.record(stream, EventKind.FAILED_PERMANENTLY if is_for_good else EventKind.FAILED, problem)
    stream.error, stream.holdup, stream.retry_at = problem.model_dump(), None, None
    stream.failures += 1
    stream.errors += 1
    stream.failing_since = stream.failing_since or now(session)
    # A slot left behind fills the source's disk, so a clean-up never gives up.
    if not is_for_good:
        stream.retry_at = now(session) + backoff_seconds(stream.failures, first=1, longest=_LONGEST_RETRY_SECONDS)
    if not stream.deleting:
        stream.state = StreamState.FAILED if transient else StreamState.FAILED_PERMANENTLY


def _begin_run(stream: Stream) -> None:
    stream.run += 1
    stream.run_began_at = now(events.session_of(stream))
    stream.failures = 0
    stream.error = stream.retry_at = stream.holdup = stream.failing_since = stream.rows_spent_until = None
