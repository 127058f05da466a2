"""How a stream is doing, in a few figures, however many objects it has."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import case, func, select
from sqlalchemy.orm import Session

from tailrace.core.errors import Problem
from tailrace.models.backfill_states import UNDER_WAY
from tailrace.models.database import now
from tailrace.models.tables import Alert, AlertKind, BackfillState, Stream, StreamObject, StreamState
from tailrace.services import objects
from tailrace.services.objects import ObjectState
from tailrace.services.watching.history import history_of

_RECENT_STEPS = 30
_NOT_COUNTED = (BackfillState.NOT_STARTED, BackfillState.UNSUPPORTED)


class BackfillSummary(BaseModel):
    """The figures leave out backfills that nobody has started."""

    states: dict[BackfillState, int]
    rows_done: int
    estimated_rows: int = Field(description="Never under `rows_done`.")
    rows_per_second: float | None
    eta_seconds: float | None = Field(description="Of those that are under way, at the present rate.")


class StreamSummary(BaseModel):
    name: str
    source: str
    destination: str
    state: StreamState
    deleting: bool
    error: Problem | None
    holdup: str | None
    freshness_seconds: float | None
    retained_log_bytes: int | None
    recent_rows_per_second: list[float] = Field(
        description="Changes and backfilled rows; the last 30 points of history."
    )
    objects: int
    object_states: dict[ObjectState, int]
    objects_with_problems: int
    dead_letters: int
    backfill: BackfillSummary
    alerts: list[AlertKind] = Field(description="Those that are firing.")


def summary_of(session: Session, stream: Stream, step_seconds: float) -> StreamSummary:
    done, estimate = StreamObject.rows_done, StreamObject.estimated_rows
    kind = (objects.STATE.label("state"), StreamObject.backfill_state)
    figures = (
        func.count().label("objects"),
        func.count().filter(objects.has_problem(stream)).label("with_problems"),
        func.sum(StreamObject.dead_letters).label("dead_letters"),
        func.sum(done).label("done"),
        func.sum(case((estimate > done, estimate), else_=done)).label("expected"),
        func.sum(StreamObject.rows_per_second).label("rate"),
    )
    groups = session.execute(objects.selected(stream).with_only_columns(*kind, *figures).group_by(*kind)).all()
    points = history_of(session, stream, _RECENT_STEPS * step_seconds, step_seconds).points[-_RECENT_STEPS:]
    firing = select(Alert.kind).where(Alert.subject == stream.id, Alert.resolved_at.is_(None))
    return StreamSummary.model_validate(
        {name: getattr(stream, name) for name in ("name", "state", "deleting", "error", "holdup")}
        | {
            "source": stream.source.name,
            "destination": stream.destination.name,
            "freshness_seconds": stream.freshness_seconds(now(session)),
            "retained_log_bytes": stream.checkpoint and stream.checkpoint.retained_log_bytes,
            "recent_rows_per_second": [each.changes_per_second + each.rows_backfilled_per_second for each in points],
            "objects": sum(group.objects for group in groups),
            "object_states": _counted(groups, "state"),
            "objects_with_problems": sum(group.with_problems for group in groups),
            "dead_letters": sum(int(group.dead_letters) for group in groups),
            "backfill": _backfill(groups, is_running=stream.state is StreamState.RUNNING),
            "alerts": session.scalars(firing.order_by(Alert.id)).all(),
        }
    )


def _counted(groups: Sequence[Any], by: str) -> Counter[Any]:
    return sum((Counter({getattr(group, by): group.objects}) for group in groups), Counter())


def _backfill(groups: Sequence[Any], *, is_running: bool) -> BackfillSummary:
    counted = [group for group in groups if group.backfill_state not in _NOT_COUNTED]
    rate = sum(group.rate or 0 for group in groups if is_running and group.backfill_state is BackfillState.ACTIVE)
    left = sum(int(group.expected - group.done) for group in groups if group.backfill_state in UNDER_WAY)
    return BackfillSummary(
        states=_counted(groups, "backfill_state"),
        rows_done=sum(int(group.done) for group in counted),
        estimated_rows=sum(int(group.expected) for group in counted),
        rows_per_second=rate or None,
        eta_seconds=left / rate if rate else None,
    )
