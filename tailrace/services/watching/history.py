"""Each stream's figures over time, and the limits on all that is kept of the past."""

from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import and_, delete, func, or_, select
from sqlalchemy.orm import Session, joinedload

from tailrace.models import workers
from tailrace.models.database import now
from tailrace.models.tables import Alert, AuditEntry, Event, Sample, Stream, StreamState
from tailrace.services.control import Control

FINE_SECONDS_KEPT = 6 * 3600
COARSE_STEP_SECONDS = 300
MOST_EVENTS_KEPT = 100_000
_DAY_SECONDS = 86_400
_COUNTERS = ("changes", "rows_backfilled", "bytes_written", "errors")
_GAUGES = ("freshness_seconds", "latency_seconds", "retained_log_bytes")


class Point(BaseModel):
    """From the point before until `at`. Each gauge has the worst value that was seen."""

    at: datetime
    changes_per_second: float
    rows_backfilled_per_second: float
    bytes_per_second: float
    errors: int
    freshness_seconds: float | None
    latency_seconds: float | None = Field(description="Null while no change came.")
    retained_log_bytes: int | None


class History(BaseModel):
    step_seconds: float
    points: list[Point]


def take_samples(control: Control) -> None:
    step = control.settings.watch_seconds
    with control.database.write() as session:
        moment = now(session)
        starts = {False: moment // step * step, True: moment // COARSE_STEP_SECONDS * COARSE_STEP_SECONDS}
        current = or_(*(and_(Sample.is_coarse == kind, Sample.began_at == start) for kind, start in starts.items()))
        started = select(Stream).where(Stream.state.not_in((StreamState.NOT_STARTED, StreamState.COMPLETED)))
        streams = session.scalars(started.options(joinedload(Stream.checkpoint))).all()
        found = session.scalars(select(Sample).where(Sample.stream_id.in_([s.id for s in streams]), current))
        known = {(sample.stream_id, sample.is_coarse): sample for sample in found}
        for stream in streams:
            for is_coarse, start in starts.items():
                sample = known.get((stream.id, is_coarse))
                sample = sample or Sample(stream_id=stream.id, is_coarse=is_coarse, began_at=start)
                _measure(sample, stream, moment, step)
                session.add(sample)


def _measure(sample: Sample, stream: Stream, moment: float, step: float) -> None:
    sample.measured_at = moment
    for name in _COUNTERS:
        setattr(sample, name, getattr(stream, name))
    has_new_changes = (stream.last_change_at or 0) > moment - 1.5 * step
    values = (
        stream.freshness_seconds(moment),
        stream.latency_seconds if has_new_changes else None,
        stream.checkpoint.retained_log_bytes if stream.checkpoint else None,
    )
    for name, value in zip(_GAUGES, values, strict=True):
        seen = [each for each in (getattr(sample, name), value) if each is not None]
        setattr(sample, name, max(seen, default=None))


def history_of(session: Session, stream: Stream, seconds: float, fine_step: float) -> History:
    is_coarse = seconds > FINE_SECONDS_KEPT
    step = COARSE_STEP_SECONDS if is_coarse else fine_step
    since = now(session) - seconds - step
    query = select(Sample).where(Sample.stream_id == stream.id, Sample.is_coarse == is_coarse, Sample.began_at > since)
    samples = session.scalars(query.order_by(Sample.began_at)).all()
    return History(step_seconds=step, points=list(map(_point, samples, samples[1:])))


def _point(before: Sample, sample: Sample) -> Point:
    seconds = max(sample.measured_at - before.measured_at, 0.001)
    changes, rows, size, errors = (getattr(sample, name) - getattr(before, name) for name in _COUNTERS)
    rates = {"changes_per_second": changes, "rows_backfilled_per_second": rows, "bytes_per_second": size}
    return Point.model_validate(
        {name: round(count / seconds, 3) for name, count in rates.items()}
        | {name: getattr(sample, name) for name in _GAUGES}
        | {"at": sample.measured_at, "errors": errors}
    )


def prune(control: Control) -> None:
    settings = control.settings
    with control.database.read() as session:
        counted = select(Event.stream_id).group_by(Event.stream_id).having(func.count() > MOST_EVENTS_KEPT)
        crowded = session.scalars(counted).all()
    with control.database.write() as session:
        oldest = now(session) - settings.history_days * _DAY_SECONDS
        is_too_fine = ~Sample.is_coarse & (Sample.measured_at < now(session) - FINE_SECONDS_KEPT)
        session.execute(delete(Sample).where((Sample.measured_at < oldest) | is_too_fine))
        session.execute(delete(Event).where(Event.at < oldest))
        session.execute(delete(Alert).where(Alert.resolved_at < oldest))
        session.execute(delete(AuditEntry).where(AuditEntry.at < now(session) - settings.audit_days * _DAY_SECONDS))
        for stream_id in crowded:
            newest = select(Event.id).where(Event.stream_id == stream_id).order_by(Event.id.desc())
            first_surplus = newest.offset(MOST_EVENTS_KEPT).limit(1).scalar_subquery()
            session.execute(delete(Event).where(Event.stream_id == stream_id, Event.id <= first_surplus))
        workers.forget_silent(session)
