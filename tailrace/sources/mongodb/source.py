"""MongoDB as a Source."""

from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from functools import cached_property
from itertools import chain, islice

from tailrace.core.batch import ChangeBatch, LogOrigin
from tailrace.core.continuity import SharedLogSource
from tailrace.core.errors import Problem
from tailrace.core.healing import Change, Scope
from tailrace.core.identity import StreamIdentity
from tailrace.core.position import Position
from tailrace.core.schema import Column, Json, SourceTable, TableSchema
from tailrace.core.selection import Selection
from tailrace.core.source import BackfillPlan, Log, LogRetention, SourceTraits
from tailrace.network.addresses import AddressPolicy
from tailrace.sources.mongodb import checks
from tailrace.sources.mongodb.access import Access
from tailrace.sources.mongodb.backfill import Reads
from tailrace.sources.mongodb.catalog import Catalog
from tailrace.sources.mongodb.config import MongodbConfig, MongodbOptions
from tailrace.sources.mongodb.connection import Deployment
from tailrace.sources.mongodb.continuity import Continuity
from tailrace.sources.mongodb.datastream import MongodbDialect
from tailrace.sources.mongodb.discovery import discover
from tailrace.sources.mongodb.events import ORDERING_FIELDS
from tailrace.sources.mongodb.log import MongodbLog
from tailrace.sources.mongodb.oplog import Oplog
from tailrace.sources.mongodb.positions import bare
from tailrace.sources.mongodb.tables import changes_of_settings


class MongodbSource(SharedLogSource):
    traits = SourceTraits("mongodb", ORDERING_FIELDS, MongodbDialect())

    def __init__(
        self,
        config: MongodbConfig,
        policy: AddressPolicy,
        options: MongodbOptions,
        stream: StreamIdentity,
        *,
        follows_log: bool,
    ) -> None:
        self._deployment = Deployment(config, policy)
        self._classified = self._deployment.classified
        self._catalog = Catalog(self._deployment)
        self._options = options
        self._is_stream = bool(stream.id)
        self._follows_log = follows_log
        self._next_barrier_ends_look_up = False
        """By the order of calls that `Source.look_up` promises."""

    @staticmethod
    def check_connection(config: MongodbConfig, policy: AddressPolicy) -> list[Problem]:
        source = MongodbSource(config, policy, MongodbOptions(), StreamIdentity("", ""), follows_log=True)
        with closing(source):
            return source.check()

    def check(self) -> list[Problem]:
        with self._classified():
            database, columns = self._options.database, self._options.columns
            found = list(
                checks.problems(self._deployment, database, follows_log=self._follows_log, is_stream=self._is_stream)
            )
            if columns and all(each.severity == "warning" for each in found):
                found += checks.unmatched_columns(self._deployment, columns)
            return found

    def tables(
        self, selection: Selection, known: Mapping[str, TableSchema] | None = None, followed: Collection[str] = ()
    ) -> list[SourceTable]:
        with self._classified():
            return discover(self._deployment, self._catalog, self._options, selection, known)

    def identity_of(self, table: TableSchema) -> object:
        return table.native["uuid"] or table.name

    def unlogged_changes(self, stored: TableSchema, current: TableSchema) -> list[Change]:
        return list(changes_of_settings(stored, current))

    def removals(self, stored: TableSchema, current: TableSchema) -> list[Change]:
        return []

    def is_same_server(self, one: Position, other: Position) -> bool:
        # A collection's UUID tells on any server whether it is the same one.
        return True

    def measure(self, table: TableSchema) -> int:
        with self._classified():
            return self._catalog.measure(table.namespace, table.table)[1]

    def check_past(self, tables: Sequence[TableSchema], start: Position | None) -> list[Problem]:
        return []

    def open_log(self, checkpoint: Position | None, gather_seconds: float) -> Log:
        with self._continuity() as continuity:
            start, deleted = checkpoint or continuity.latest(), self._options.deleted_documents
            return MongodbLog(self._deployment, self._database, start, gather_seconds, deleted_documents=deleted)

    def log_retention(self, checkpoint: Position) -> LogRetention:
        with self._classified():
            oplog = Oplog.of(self._deployment)
        return LogRetention(
            None, min(1, max(0, oplog.newest.time - checkpoint.high) / oplog.seconds) if oplog else None
        )

    def barrier(self) -> Position:
        ends_look_up, self._next_barrier_ends_look_up = self._next_barrier_ends_look_up, False
        with self._classified():
            # The reader looks up on the server that gave it the changes, and reads only what a majority has.
            if ends_look_up:
                return bare(self._deployment.now().time)
            return bare(self._deployment.pass_time(self._database or "admin"))

    def fence_holdup(self, fence: Json, /) -> str | None:
        # Every read waits for all that the primary has written by then.
        return None

    def plan_backfill(self, table: TableSchema, *, chunked: bool, scope: Scope | None = None) -> BackfillPlan:
        with self._reads(table) as reads:
            count, _ = self._catalog.measure(table.namespace, table.table)
            return BackfillPlan(reads.plan(scope, count, chunked=chunked), count)

    def split_chunk(self, table: TableSchema, bounds: Json, rows: int) -> tuple[Json, Json | None]:
        with self._reads(table, may_use_secondary=True) as reads:
            return reads.split(bounds, rows)

    def read_chunk(self, table: TableSchema, bounds: Json) -> Generator[ChangeBatch, None, None]:
        with self._reads(table, may_use_secondary=True) as reads:
            yield from reads.read(bounds)

    def changes_visible(self, origin: LogOrigin) -> bool:
        return True

    def look_up(self, changes: ChangeBatch, columns: Sequence[Column]) -> Generator[ChangeBatch, None, None]:
        with self._reads(changes.table) as reads:
            found = reads.look_up(changes, columns)
            # First, so that a read that fails leaves no flag for some other barrier to find.
            first = list(islice(found, 1))
            self._next_barrier_ends_look_up = isinstance(changes.origin, LogOrigin)
            yield from chain(first, found)

    def rows_outside(
        self, table: TableSchema, columns: Sequence[Column], start: datetime, end: datetime, most: int
    ) -> list[ChangeBatch] | None:
        with self._reads(table) as reads:
            return reads.outside(columns, start, end, most)

    def close(self) -> None:
        self._deployment.close()

    @cached_property
    def _database(self) -> str | None:
        return Access.of(self._deployment.primary).scope(self._options.database)

    @contextmanager
    def _reads(self, table: TableSchema, *, may_use_secondary: bool = False) -> Iterator[Reads]:
        with self._classified():
            yield Reads(self._deployment, table, may_use_secondary=may_use_secondary)

    @contextmanager
    def _continuity(self) -> Iterator[Continuity]:
        with self._classified():
            yield Continuity(self._deployment, self._database)
