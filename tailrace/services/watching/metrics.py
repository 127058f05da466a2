"""Prometheus metrics. They are read from the control database, so every API process gives the same ones."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.orm import Session, joinedload

from tailrace.models import leases, workers
from tailrace.models.database import now
from tailrace.models.tables import AlertChannel, BackfillState, Stream, StreamObject, StreamState
from tailrace.services.objects import STATE
from tailrace.services.watching.alerts import OPEN_ALERTS

Samples = Iterable[tuple[Sequence[str], float | None]]

_COUNTERS = {
    "changes": "Rows from the log that the destination has acknowledged.",
    "rows_backfilled": "Rows from backfills that the destination has acknowledged.",
    "bytes_written": "Bytes of rows that the destination has acknowledged.",
    "errors": "Failed attempts, and tables that have stopped.",
}
_FRESHNESS = "The destination has all that the source had this long ago."
_LATENCY = "From commit to acknowledgement, of the slowest among the latest changes."
_OBJECT_COLUMNS = (
    *_COUNTERS,
    *("stream_id", "name", "latency_seconds", "unconverted_values", "parked_source_time", "rows_done"),
    *("estimated_rows", "backfill_state", "dead_letters", "rows_swept", "last_equal_at"),
)


@dataclass
class _Collected(Collector):
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


def exposition(session: Session, *, with_objects: bool) -> bytes:
    streams = session.scalars(select(Stream).options(joinedload(Stream.checkpoint)).order_by(Stream.name)).all()
    families = [*_of_streams(session, streams), *_of_install(session)]
    if with_objects:
        families += _of_objects(session, {stream.id: stream for stream in streams})
    return generate_latest(_Collected(families))


def _family(name: str, meaning: str, labels: str, samples: Samples, *, is_counter: bool = False) -> Metric:
    family = (CounterMetricFamily if is_counter else GaugeMetricFamily)(
        f"tailrace_{name}", meaning, labels=labels.split()
    )
    for values, value in samples:
        if value is not None:
            family.add_metric(values, value)
    return family


def _of_streams(session: Session, streams: Sequence[Stream]) -> Iterator[Metric]:
    for name, meaning in _COUNTERS.items():
        counts = (([stream.name], getattr(stream, name)) for stream in streams)
        yield _family(f"stream_{name}", meaning, "stream", counts, is_counter=True)
    states = (([stream.name, state], stream.state is state) for stream in streams for state in StreamState)
    yield _family("stream_state", "1 for the state that the stream is in.", "stream state", states)
    freshness = (([stream.name], stream.freshness_seconds(now(session))) for stream in streams)
    yield _family("stream_freshness_seconds", _FRESHNESS, "stream", freshness)
    yield _family("stream_latency_seconds", _LATENCY, "stream", (([s.name], s.latency_seconds) for s in streams))
    logs = [([stream.name], stream.checkpoint) for stream in streams if stream.checkpoint]
    sizes = ((labels, log.retained_log_bytes) for labels, log in logs)
    yield _family("stream_retained_log_bytes", "The log that the source keeps for the stream.", "stream", sizes)
    shares = ((labels, log.log_limit_used) for labels, log in logs)
    yield _family("stream_log_limit_used_ratio", "At 1 the source discards log that is needed.", "stream", shares)
    state = STATE.label("object_state")
    query = select(Stream.name, state, func.count()).join_from(StreamObject, Stream).where(~StreamObject.deselected)
    counted = ((row[:2], row[2]) for row in session.execute(query.group_by(Stream.name, state)))
    yield _family("stream_objects", "How many of its objects are in each state.", "stream state", counted)


def _of_objects(session: Session, streams: dict[str, Stream]) -> Iterator[Metric]:
    columns = [getattr(StreamObject, name) for name in _OBJECT_COLUMNS]
    rows = session.execute(select(*columns, STATE.label("state")).where(~StreamObject.deselected))
    items = [([streams[row.stream_id].name, row.name], row) for row in rows]

    def each(name: str, meaning: str, column: str, *, is_counter: bool = False) -> Metric:
        samples = ((labels, getattr(row, column)) for labels, row in items)
        return _family(f"object_{name}", meaning, "stream object", samples, is_counter=is_counter)

    def freshness(row: Any) -> float | None:
        if row.backfill_state not in (BackfillState.COMPLETED, BackfillState.NOT_STARTED):
            return None
        if row.state == "flowing":
            return streams[row.stream_id].freshness_seconds(now(session))
        return None if row.parked_source_time is None else round(now(session) - row.parked_source_time, 3)

    for name, meaning in (_COUNTERS | {"unconverted_values": "Values that the destination could not hold."}).items():
        yield each(name, meaning, name, is_counter=True)
    yield each("dead_letters", "Rows that the destination would not take, and lacks.", "dead_letters")
    yield each("rows_swept", "Rows deleted after truncates and backfills.", "rows_swept", is_counter=True)
    yield each("last_equal_timestamp_seconds", "When a verification last found it equal.", "last_equal_at")
    yield each("latency_seconds", _LATENCY, "latency_seconds")
    yield each("backfill_rows_done", "Of the present backfill.", "rows_done")
    yield each("backfill_rows_estimated", "Of the present backfill.", "estimated_rows")
    ages = ((labels, freshness(row)) for labels, row in items)
    yield _family("object_freshness_seconds", _FRESHNESS, "stream object", ages)
    states = (([*labels, row.state, row.backfill_state], 1) for labels, row in items)
    yield _family("object_state", "Always 1; see its labels.", "stream object state backfill_state", states)


def _of_install(session: Session) -> Iterator[Metric]:
    ready = Counter({pool: 0 for worker in workers.known(session) for pool in worker.pools})
    ready.update(pool for worker in workers.ready(session) for pool in worker.pools)
    yield _family("workers_ready", "Workers that take work.", "pool", (([pool], n) for pool, n in ready.items()))
    tasks = Counter(lease.queue for lease in session.scalars(leases.held(session)))
    yield _family("tasks", "Tasks at work.", "queue", (([queue], tasks[queue]) for queue in leases.Queue))
    raised = Counter((alert.kind, alert.stream or "") for alert in session.scalars(OPEN_ALERTS))
    yield _family("alerts_firing", "Alerts that are not resolved.", "kind stream", raised.items())
    failing = (([each.name], each.last_error is not None) for each in session.scalars(select(AlertChannel)))
    yield _family("alert_channel_failing", "1 if the channel did not take its last message.", "channel", failing)
