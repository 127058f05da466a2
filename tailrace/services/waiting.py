"""Whether all that the source had committed at some moment is in the destination."""

from typing import NoReturn

from sqlalchemy import Text, bindparam, case, cast, exists, false, func, or_, select
from sqlalchemy.orm import Session

from tailrace.core.chunks import ChunkKind
from tailrace.core.errors import Problem
from tailrace.core.phrases import counted
from tailrace.core.refusals import ConflictError
from tailrace.core.schema import Json
from tailrace.models import approvals, dead_letters, stream_states, sweeps, verifications
from tailrace.models.backfill_states import UNDER_WAY
from tailrace.models.database import Database, now
from tailrace.models.object_states import IS_IN_TROUBLE, IS_UNFINISHED
from tailrace.models.tables import (
    BackfillState,
    Chunk,
    Stream,
    StreamObject,
    StreamState,
    Verification,
    VerificationState,
)
from tailrace.registry import SOURCES
from tailrace.services import objects, streams
from tailrace.services.doubts import Doubts
from tailrace.services.troubles import differs, trouble_of

_MOST_NAMED = 50
_NO_TABLES = Problem(code="no_tables", message="The stream selects no table.", fix="Check `include`.").as_warning()
_NOT_BACKFILLED = Problem(code="backfill_not_started", message="Only its changes are copied.", fix="Start a backfill.")
_IF_LACKING = "Start a backfill only if the destination lacks its older rows: it appends every row, there or not."
_IS_BUSY = (IS_UNFINISHED & ~approvals.HOLDS_COPY_BACK) | dead_letters.IS_BEING_RETRIED
_IS_BEING_MENDED = StreamObject.doubted_under.is_not(None) & StreamObject.id.in_(
    select(Verification.object_id).where(verifications.IS_UNFINISHED)
)
_OF_STREAM = (StreamObject.stream_id == Stream.id) & ~StreamObject.deselected
_TRUNCATES = (
    select(Chunk.id)
    .join(StreamObject)
    .where(_OF_STREAM, Chunk.kind == ChunkKind.TRUNCATE, StreamObject.sweep_error.is_(None), ~approvals.HOLDS_COPY_BACK)
)
_HAS_UNFINISHED = exists().where(_OF_STREAM, _IS_BUSY)
_LAST_BACKFILL_AT = select(func.max(StreamObject.backfill_completed_at)).where(_OF_STREAM).scalar_subquery()
# One statement, built once: it is run many times a second for as long as anyone waits.
_PROGRESS = select(
    Stream.id,
    Stream.state,
    Stream.requests_served,
    _HAS_UNFINISHED.label("has_unfinished"),
    case((~_HAS_UNFINISHED, _LAST_BACKFILL_AT)).label("last_backfill_at"),
    _TRUNCATES.with_only_columns(func.min(Chunk.id)).scalar_subquery().label("first_truncate"),
    _TRUNCATES.with_only_columns(func.max(Chunk.id)).scalar_subquery().label("last_truncate"),
).where(Stream.name == bindparam("name"))
# The most that a stream's own settings allow.
_LONGEST_STALENESS_SECONDS = 366 * 86_400


class CatchUp:
    def __init__(self, database: Database, stream_name: str) -> None:
        self._database = database
        self._name = stream_name
        self._request: int | None = None
        self._last_backfill_at: float | None = None
        self._last_truncate: int | None = None
        """Of those that the barrier found. Later ones need not be waited for."""
        self._doubts: Doubts | None = None

    def is_done(self) -> bool:
        """Raises once it is plain that waiting will not help."""
        with self._database.read() as session:
            progress = session.connection().execute(_PROGRESS, {"name": self._name}).first()
            if progress is not None and progress.state is StreamState.COMPLETED:
                _require_no_trouble(session, streams.get(session, self._name))
                return True
            if progress is None or progress.state not in stream_states.ACTIVE:
                _refuse_inactive(streams.get(session, self._name))
            if progress.has_unfinished:
                return False
            if self._request is not None and progress.last_backfill_at == self._last_backfill_at:
                if progress.requests_served < self._request:
                    return False
                if self._last_truncate is None:
                    self._last_truncate = progress.last_truncate or 0
                if progress.first_truncate is not None and progress.first_truncate <= self._last_truncate:
                    return False
                if self._doubts is None:
                    self._doubts = Doubts(session, progress.id)
                if not self._doubts:
                    _require_no_trouble(session, streams.get(session, self._name))
                    return True
            else:
                self._doubts = None
        if self._doubts:
            self._doubts.settle(self._database)
            return False
        # A row that moved while chunks were read is only in the log, so the barrier comes after the backfills.
        with self._database.write(progress.id) as session:
            self._request = stream_states.ask_reader(streams.get(session, self._name))
        self._last_backfill_at, self._last_truncate = progress.last_backfill_at, None
        return False

    def timed_out(self, seconds: float) -> ConflictError:
        with self._database.read() as session:
            stream = streams.get(session, self._name)
            log, unfinished = _stream_progress(stream), _unfinished(session, stream)
        behind = unfinished if unfinished and log.code == "log_behind" else [log, *unfinished]
        message = f"After {seconds:g} s the destination is still behind. {_summary(behind)}"
        return ConflictError("wait_timed_out", message, "Wait again, or apply the fixes in `problems`.", behind)


def last_writes(session: Session, stream: Stream) -> dict[str, tuple[Json, float]]:
    """For each merged object, its placement and the seconds since it was last written."""
    found = {}
    for item in session.scalars(objects.selected(stream).where(StreamObject.generation.is_not(None))):
        # One whose backfill has not ended may be written at any time.
        backfilled_at = item.backfill_completed_at or (item.backfill_started_at and now(session))
        age = now(session) - max(item.last_change_at or 0, backfilled_at or 0)
        if item.is_merged and item.placement and age < _LONGEST_STALENESS_SECONDS:
            found[item.name] = item.placement, age
    return found


def not_visible(seconds: float, remaining: dict[str, float]) -> ConflictError:
    latest = sorted(remaining, key=remaining.__getitem__, reverse=True)[:_MOST_NAMED]
    fix = "Wait again with a longer timeout, or lower the table's max_staleness_seconds."
    problems = [
        Problem(
            code="not_visible",
            message=f"Queries may lack its last changes for {remaining[name]:.0f} s more.",
            fix=fix,
            object=name,
        )
        for name in latest
    ]
    message = f"After {seconds:g} s all is written, but not yet visible. {_summary(problems)}"
    return ConflictError("wait_timed_out", message, fix, problems)


def not_covered(session: Session, stream: Stream) -> list[Problem]:
    """What the settings leave out, was never started, or was let differ. Waiting does not count it."""
    query = objects.selected(stream).order_by(StreamObject.name)
    if session.scalar(query.limit(1)) is None:
        return [_NO_TABLES]
    uncopied = query.where(StreamObject.backfill_state.in_((BackfillState.UNSUPPORTED, BackfillState.NOT_STARTED)))
    warnings = [_why_uncopied(item).as_warning() for item in session.scalars(uncopied.limit(_MOST_NAMED))]
    noticed = session.scalars(query.where(StreamObject.notices.is_not(None)).limit(_MOST_NAMED))
    warnings += [Problem.model_validate(notice) for item in noticed for notice in item.notices or ()]
    codes = SOURCES[stream.source.type].incomplete_codes
    may_lack = or_(false(), *(cast(StreamObject.warnings, Text).contains(f'"{code}"') for code in codes))
    lacking = session.scalars(query.where(may_lack).limit(_MOST_NAMED))
    warnings += [Problem.model_validate(each) for item in lacking for each in item.warnings if each["code"] in codes]
    differing = query.where(StreamObject.verification_state == VerificationState.DIFFERENT).limit(_MOST_NAMED)
    return [*warnings, *(differs(item.name).as_warning() for item in session.scalars(differing))]


def _why_uncopied(item: StreamObject) -> Problem:
    if item.error:
        return Problem.model_validate(item.error)
    return _NOT_BACKFILLED.model_copy(update={} if item.is_merged else {"fix": _IF_LACKING}).about(item.name)


def _refuse_inactive(stream: Stream) -> NoReturn:
    stream_states.require_started(stream)
    if stream.state is StreamState.FAILED_PERMANENTLY:
        cause = Problem.model_validate(stream.error)
        raise ConflictError("stream_failed", f"The stream has stopped. {_summary([cause])}", cause.fix, [cause])
    raise ConflictError("stream_paused", f"Stream {stream.name} is {stream.state}.", "Resume it.")


def _stream_progress(stream: Stream) -> Problem:
    if stream.error:
        return Problem.model_validate(stream.error)
    code = "stream_held_up" if stream.holdup else "log_behind"
    if not stream.follows_log:
        return Problem(code=code, message=stream.holdup or "Its tables have not all been looked at yet.", fix="Wait.")
    reached = f"is stored up to {stream.checkpoint.position['text']}" if stream.checkpoint else "has not been opened"
    return Problem(code=code, message=f"The log {reached}. {stream.holdup or ''}".strip(), fix="Wait.")


def _unfinished(session: Session, stream: Stream) -> list[Problem]:
    query = objects.selected(stream).where(_IS_BUSY | sweeps.HAS_TRUNCATE | _IS_BEING_MENDED)
    return [_object_progress(item) for item in session.scalars(query.order_by(StreamObject.name).limit(_MOST_NAMED))]


def _object_progress(item: StreamObject) -> Problem:
    if item.backfill_error:
        return Problem.model_validate(item.backfill_error)
    if item.remedy and item.backfill_state not in UNDER_WAY:
        message = f"Its backfill has yet to begin. {item.remedy['reason']}"
        return Problem(code="backfill_unfinished", message=message, fix="Wait.", object=item.name)
    if item.doubted_under is not None and item.backfill_state not in UNDER_WAY:
        message = "Changes that the log leaves out are being verified and repaired."
        return Problem(code="repair_unfinished", message=message, fix="Wait.", object=item.name)
    if not item.dead_letters and item.generation is not None and item.backfill_state not in UNDER_WAY:
        message = f"Rows from before a truncate are being deleted. {item.holdup or ''}"
        return Problem(code="sweep_unfinished", message=message.strip(), fix="Wait.", object=item.name)
    if item.dead_letters and item.backfill_state not in UNDER_WAY:
        return Problem(
            code="retry_unfinished", message="Dead letters are being retried.", fix="Wait.", object=item.name
        )
    message = f"Its backfill is {item.backfill_state}, with {counted(item.rows_done, 'row')} done. {item.holdup or ''}"
    return Problem(code="backfill_unfinished", message=message.strip(), fix="Wait.", object=item.name)


def _require_no_trouble(session: Session, stream: Stream) -> None:
    query = objects.selected(stream).where(IS_IN_TROUBLE)
    problems = [trouble_of(item) for item in session.scalars(query.order_by(StreamObject.name).limit(_MOST_NAMED))]
    if problems:
        message = f"The rest has caught up, but some objects are not equal to the source. {_summary(problems)}"
        raise ConflictError("objects_behind", message, problems[0].fix, problems)


def _summary(problems: list[Problem]) -> str:
    return " ".join(f"{p.object}: {p.message}" if p.object else p.message for p in problems[:3])
