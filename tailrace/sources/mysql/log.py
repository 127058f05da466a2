"""The binlog, as the engine's log segments."""

import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta

import numpy as np

from tailrace.core.clock import LogClock
from tailrace.core.pace import Pace
from tailrace.core.position import Position
from tailrace.core.schema import TableSchema
from tailrace.core.source import LogEvent, LogSegment
from tailrace.sources.mysql.binlog.decoder import Decoder
from tailrace.sources.mysql.binlog.dump import Dump
from tailrace.sources.mysql.binlog.events import Events
from tailrace.sources.mysql.binlog.steps import RowEvents, Step
from tailrace.sources.mysql.binlog.transactions import Transactions
from tailrace.sources.mysql.definitions import Definitions
from tailrace.sources.mysql.errors import blaming_damage, classified
from tailrace.sources.mysql.shape import Shape

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_BATCHES_PER_READ_AHEAD = 8


class MysqlLog:
    def __init__(
        self,
        dump: Dump,
        transactions: Transactions,
        decoder: Decoder,
        definitions: Definitions,
        clock: LogClock,
        gather_seconds: float,
    ) -> None:
        self.start = self._position = transactions.position
        self._dump = dump
        self._transactions = transactions
        self._decoder = decoder
        self._definitions = definitions
        self._clock = clock
        self._pace = Pace(gather_seconds)
        self._read_at = 0.0

    def watch(self, tables: Mapping[str, TableSchema]) -> None:
        self._decoder.watch(tables)
        if not self._read_at:
            # A backlog may be spread over all of them.
            self._pace.tables = len(tables)

    def read(self, timeout: float) -> LogSegment:
        """With nothing new, it is empty: a barrier may be at the very place where the reader stands."""
        with blaming_damage((before := self._position).text), classified():
            events = self._gather(timeout)
            if events is None and self._dump.has_ended:
                raise ConnectionResetError("the server has stopped sending its binlog")
            steps = self._transactions.steps(events) if events else []
        self._pace.tables = max((len(np.unique(step.maps)) for step in steps if isinstance(step, RowEvents)), default=0)
        position = self._position = self._transactions.position if events else before
        micros, is_inside = self._transactions.last_commit_micros, self._transactions.is_inside
        # A session can give its transaction any time at all.
        committed_at = None if micros is None else _EPOCH + timedelta(seconds=min(micros / 1e6, time.time()))
        source_time = self._clock.time_at(position, committed_at, is_idle=not steps)
        return LogSegment(
            self._events(steps, before, None if is_inside else position), position, is_inside, source_time
        )

    def has_outdated(self, table: TableSchema) -> bool:
        return self._definitions.has_outdated((table.namespace, table.table), Shape.of(table))

    def confirm(self, position: Position) -> None:
        """The server keeps its binlog for a time, whoever has read it."""

    def close(self) -> None:
        self._dump.close()

    def _gather(self, timeout: float) -> Events | None:
        pace = self._pace
        gather_seconds = max(pace.gather_seconds, self._read_at + pace.gap_seconds - time.monotonic())
        if events := self._dump.read(timeout, gather_seconds, pace.sizes):
            self._read_at = time.monotonic()
        return events

    def _events(self, steps: list[Step], before: Position, after: Position | None) -> Iterator[LogEvent]:
        with blaming_damage(before.text), classified():
            for count, event in enumerate(self._decoder.events(steps), 1):
                yield event
                # A large stretch is more than the socket holds, and the server would stand idle while it is decoded.
                if count % _BATCHES_PER_READ_AHEAD == 0:
                    self._dump.read_ahead()
            if after is not None:
                yield from self._decoder.confirmations(after)
