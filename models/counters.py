"""Adds to an object's counters and its stream's together."""

from tailrace.core.state import Tally
from tailrace.models import stream_states
from tailrace.models.database import now
from tailrace.models.events import session_of
from tailrace.models.tables import Counted, Stream, StreamObject


def count_changes(stream: Stream, tallies: dict[StreamObject, Tally]) -> None:
    for item, tally in tallies.items():
        item.unconverted_values += tally.unconverted_values
        item.latency_seconds = round(tally.latency_seconds, 3)
        for counted in (stream, item):
            counted.changes += tally.rows
            counted.bytes_written += tally.bytes
            counted.last_change_at = now(session_of(stream))
    if tallies:
        stream.latency_seconds = round(max(tally.latency_seconds for tally in tallies.values()), 3)


def count_backfilled(item: StreamObject, rows: int, size: int) -> None:
    for counted in _with_stream(item):
        counted.rows_backfilled += rows
        counted.bytes_written += size


def count_error(item: StreamObject) -> None:
    for counted in _with_stream(item):
        counted.errors += 1


def _with_stream(item: StreamObject) -> tuple[Counted, Counted]:
    return stream_states.of(item), item
