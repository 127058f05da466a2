"""A change stream, as the engine's log segments.

A transaction's changes, and those of one command, share a time. They are numbered within it for each collection on
its own, so that they get the same numbers whichever other collections are watched.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import partial

import numpy as np
from pymongo.errors import OperationFailure

from tailrace.core.batch import Indices
from tailrace.core.clock import LogClock
from tailrace.core.healing import Change, Effect
from tailrace.core.position import Position
from tailrace.core.schema import Json, TableSchema
from tailrace.core.source import LogEvent, LogSegment, SchemaDiffers, Undecodable, Unlogged
from tailrace.sources.mongodb.connection import Deployment
from tailrace.sources.mongodb.errors import gap_behind
from tailrace.sources.mongodb.events import Events, as_number
from tailrace.sources.mongodb.positions import Bookmark, bare, time_in_token, time_of
from tailrace.sources.mongodb.stream import Batch, Pipeline, Stream
from tailrace.sources.mongodb.tables import ids_may_repeat

_RENAMED_BACK = Change(
    "table_returned", "It had another name for a while, under which it was not watched.", Effect.CHANGES_MISSED
)


class MongodbLog:
    def __init__(
        self,
        deployment: Deployment,
        database: str | None,
        start: Position,
        gather_seconds: float,
        *,
        deleted_documents: bool,
    ) -> None:
        self.start = self._position = start
        self._deployment = deployment
        self._database = database
        self._gather_seconds = gather_seconds
        self._clock = LogClock(self._log_end)
        self._tables: dict[str, list[TableSchema]] = {}
        self._pipeline_of = partial(Pipeline.of, database, deleted_documents=deleted_documents)
        self._pipeline = self._pipeline_of(())
        self._stream: Stream | None = None
        self._counted: dict[str, int] = {}
        """By collection's UUID, how many changes at the position's time the stream is past."""

    def watch(self, tables: Mapping[str, TableSchema]) -> None:
        self._tables = defaultdict(list)
        for table in tables.values():
            self._tables[table.native["uuid"]].append(table)
        if (pipeline := self._pipeline_of(tables.values())) != self._pipeline:
            self._pipeline = pipeline
            self.close()

    def read(self, timeout: float) -> LogSegment | None:
        with self._deployment.classified():
            self._stream = self._stream or self._open()
            try:
                batch = self._stream.read(timeout)
            except OperationFailure as error:
                raise gap_behind(error, self._position.text) or error from None
        if batch is None:
            return None
        events = Events(batch.events)
        changes = self._numbered(events)
        self._advance(batch, events)
        if batch.is_last:
            self.close()
        last = events.origin(np.array([len(batch.events) - 1])).committed_at[0].as_py() if len(batch.events) else None
        source_time = self._clock.time_at(self._position, last, is_idle=last is None)
        return LogSegment(self._decoded(events, changes), self._position, False, source_time)

    def has_outdated(self, table: TableSchema) -> bool:
        return False

    def confirm(self, position: Position) -> None:
        """The server keeps its oplog by size and age, whoever has read it."""

    def close(self) -> None:
        if self._stream:
            self._stream.close()
            self._stream = None

    def _open(self) -> Stream:
        bookmark = Bookmark.of(self._position)
        start: Json = {"startAtOperationTime": time_of(self._position)}
        self._counted = {}
        if bookmark.token and bookmark.pipeline == self._pipeline.digest:
            start, self._counted = {"startAfter": {"_data": bookmark.token}}, dict(bookmark.counts)
        return Stream(self._deployment, self._pipeline, start, self._gather_seconds)

    def _numbered(self, events: Events) -> dict[str, Indices]:
        """Returns those that lie after the position."""
        first_time, passed = as_number(time_of(self._position)), Bookmark.of(self._position).counts
        changes = {}
        for uuid, rows in events.changes.items():
            times = events.times[rows]
            ordinals = np.arange(len(rows)) - np.searchsorted(times, times)
            ordinals += (times == first_time) * self._counted.get(uuid, 0)
            events.ordinals[rows] = ordinals
            changes[uuid] = rows[(times != first_time) | (ordinals >= passed.get(uuid, 0))]
        return changes

    def _advance(self, batch: Batch, events: Events) -> None:
        bookmark, before = Bookmark.of(self._position), time_of(self._position)
        time = max(before, time_in_token(batch.token))
        if time > before:
            self._counted = {}
        for uuid, rows in events.changes.items():
            if events.times[rows[-1]] == as_number(time):
                self._counted[uuid] = int(events.ordinals[rows[-1]]) + 1
        passed = bookmark.counts if time == before else {}
        counts = passed | {uuid: max(count, passed.get(uuid, 0)) for uuid, count in self._counted.items()}
        # A stream that began at a time repeats changes, and until it is past those its token is of no use.
        has_token = counts == self._counted
        last = int(events.times[events.ops != 0].max(initial=0))
        update = {
            "token": batch.token if has_token else None,
            "pipeline": self._pipeline.digest,
            "counts": counts,
            "database": self._database,
            "last_change": divmod(last, 1 << 32) if last else bookmark.last_change,
        }
        self._position = bookmark.model_copy(update=update).at(time)

    def _decoded(self, events: Events, changes: Mapping[str, Indices]) -> Iterator[LogEvent]:
        # These come first, so that nothing is looked up in a collection that is gone.
        for row in np.flatnonzero(events.are("drop") | events.are("rename")).tolist():
            for table in self._tables.get(events.uuid_at(row), ()):
                if events.renamed_to(row) == (table.namespace, table.table):
                    yield Unlogged(table.name, _RENAMED_BACK)
                elif not table.is_gone:
                    yield SchemaDiffers(events.origin(np.array([row])))
        for uuid, rows in changes.items():
            for piece in events.pieces(rows):
                for table in self._tables.get(uuid, ()):
                    if events.have_longer_keys(piece):
                        yield Undecodable(table.name, ids_may_repeat("another field"), can_heal=False)
                    else:
                        yield events.batch(table, piece)

    def _log_end(self) -> tuple[Position, datetime]:
        with self._deployment.classified():
            moment = self._deployment.last_write()
        return bare(moment.time), moment.clock
