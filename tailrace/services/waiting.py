"""Whether all that the source had committed at some moment is in the destination."""

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from tailrace.core.errors import Problem
from tailrace.core.refusals import ConflictError
from tailrace.models import stream_states
from tailrace.models.database import Database
from tailrace.models.object_states import UNDER_WAY
from tailrace.models.tables import BackfillState, Stream, StreamObject, StreamState
from tailrace.services import objects, streams

_MOST_NAMED = 50


class CatchUp:
    def __init__(self, database: Database, stream_name: str) -> None:
        self._database = database
        self._name = stream_name
        self._request: int | None = None
        self._last_backfill_at: float | None = None
        self._behind: list[Problem] = []

    def is_done(self) -> bool:
        """Raises once it is plain that waiting will not help."""
        with self._database.read() as session:
            stream = streams.get(session, self._name)
            _require_active(stream)
            unfinished = _unfinished(session, stream)
            self._behind = [_stream_progress(stream), *unfinished]
            if unfinished:
                return False
            last_backfill_at = session.scalar(
                select(func.max(StreamObject.backfill_completed_at)).where(StreamObject.stream_id == stream.id)
            )
            if self._request is not None and last_backfill_at == self._last_backfill_at:
                if stream.requests_served < self._request:
                    return False
                _require_no_trouble(session, stream)
                return True
        # A row that moved while chunks were read is only in the log, so the barrier comes after the backfills.
        with self._database.write() as session:
            self._request = stream_states.ask_reader(streams.get(session, self._name))
        self._last_backfill_at = last_backfill_at
        return False

    def timed_out(self, seconds: float) -> ConflictError:
        stream, *unfinished = self._behind
        behind = unfinished if unfinished and stream.code == "log_behind" else self._behind
        message = f"After {seconds:g} s the destination is still behind. {_summary(behind)}"
        return ConflictError("wait_timed_out", message, "Wait again, or apply the fixes in `problems`.", behind)


def _require_active(stream: Stream) -> None:
    stream_states.require_started(stream)
    if stream.state is StreamState.FAILED_PERMANENTLY:
        cause = Problem.model_validate(stream.error)
        raise ConflictError("stream_failed", f"The stream has stopped. {_summary([cause])}", cause.fix, [cause])
    if stream.state not in stream_states.ACTIVE:
        raise ConflictError("stream_paused", f"Stream {stream.name} is {stream.state}.", "Resume it.")


def _stream_progress(stream: Stream) -> Problem:
    if stream.error:
        return Problem.model_validate(stream.error)
    reached = f"is stored up to {stream.checkpoint.position['text']}" if stream.checkpoint else "has not been opened"
    code = "stream_held_up" if stream.holdup else "log_behind"
    return Problem(code=code, message=f"The log {reached}. {stream.holdup or ''}".strip(), fix="Wait.")


def _unfinished(session: Session, stream: Stream) -> list[Problem]:
    not_begun = StreamObject.generation.is_(None) & StreamObject.error.is_(None)
    query = objects.selected(stream).where(or_(StreamObject.backfill_state.in_(UNDER_WAY), not_begun))
    return [_object_progress(item) for item in session.scalars(query.order_by(StreamObject.name).limit(_MOST_NAMED))]


def _object_progress(item: StreamObject) -> Problem:
    if item.backfill_error:
        return Problem.model_validate(item.backfill_error)
    message = f"Its backfill is {item.backfill_state}, with {item.rows_done:,} rows done. {item.holdup or ''}"
    return Problem(code="backfill_unfinished", message=message.strip(), fix="Wait.", object=item.name)


def _require_no_trouble(session: Session, stream: Stream) -> None:
    incomplete = StreamObject.backfill_state.in_((BackfillState.FAILED, BackfillState.STOPPED))
    query = objects.selected(stream).where(or_(StreamObject.parked, incomplete))
    problems = [_trouble(item) for item in session.scalars(query.order_by(StreamObject.name).limit(_MOST_NAMED))]
    if problems:
        message = f"The rest has caught up, but some objects are not equal to the source. {_summary(problems)}"
        raise ConflictError("objects_behind", message, problems[0].fix, problems)


def _trouble(item: StreamObject) -> Problem:
    if cause := item.backfill_error or item.error:
        return Problem.model_validate(cause)
    return Problem(code="backfill_stopped", message="Its backfill was stopped.", fix="Start it.", object=item.name)


def _summary(problems: list[Problem]) -> str:
    return " ".join(f"{p.object}: {p.message}" if p.object else p.message for p in problems[:3])
