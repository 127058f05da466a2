"""Datasets and tables: everything that the REST API, SQL and the Write API share."""

import threading
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from tailrace.sandbox.bigquery.catalog import Access, CreatedStream, Dataset, Table, Version, new_token
from tailrace.sandbox.bigquery.database import Clock, Database
from tailrace.sandbox.bigquery.definitions import DatasetDefinition, TableDefinition
from tailrace.sandbox.bigquery.errors import Duplicate, InUse, Invalid, NotFound, RateLimited
from tailrace.sandbox.bigquery.faults import FaultSwitch
from tailrace.sandbox.bigquery.names import DatasetId, TableId, check_dataset_name, check_table_name
from tailrace.sandbox.bigquery.stats import Stats
from tailrace.sandbox.bigquery.table_store import TableStore

_UPDATES_PER_WINDOW = 5
_PARTITIONED_UPDATES_PER_WINDOW = 50
_UPDATE_WINDOW_SECONDS = 10


class Warehouse:
    """Hold `lock` to change metadata or to query, so that no apply removes rows under a reader.

    An append needs only its table's lock, which is always taken second.
    """

    def __init__(self, path: Path) -> None:
        self.folder = path.parent
        self.database = Database(path)
        self.clock = Clock(self.database)
        self.stats = Stats()
        self.faults = FaultSwitch(self.stats)
        self.lock = threading.RLock()
        self._datasets: dict[DatasetId, Dataset] = {}
        self._tables: dict[TableId, Table] = {}
        self._load()

    def dataset(self, dataset_id: DatasetId) -> Dataset:
        if dataset := self._datasets.get(dataset_id):
            return dataset
        raise NotFound(f"Dataset {dataset_id}")

    def datasets(self, project: str) -> list[Dataset]:
        return [self._datasets[key] for key in sorted(self._datasets) if key.project == project]

    def create_dataset(self, dataset_id: DatasetId, definition: DatasetDefinition) -> Dataset:
        check_dataset_name(dataset_id.dataset)
        if dataset_id in self._datasets:
            raise Duplicate(f"Dataset {dataset_id}")
        now = self.clock.now()
        dataset = Dataset(dataset_id, definition, Version(now, now))
        with self.database.transaction():
            self._save("dataset", str(dataset_id), dataset_id, definition, dataset.version)
        self._datasets[dataset_id] = dataset
        return dataset

    def update_dataset(self, dataset: Dataset, definition: DatasetDefinition) -> None:
        if definition.location != dataset.definition.location:
            raise Invalid("The location of a dataset cannot be changed")
        version = Version(dataset.version.created, self._admit_update(dataset.recent_updates, "dataset"))
        with self.database.transaction():
            self._save("dataset", str(dataset.id), dataset.id, definition, version)
        dataset.definition, dataset.version = definition, version

    def drop_dataset(self, dataset_id: DatasetId, *, with_contents: bool) -> None:
        self.faults.require("bigquery.datasets.delete", dataset_id)
        if self.tables(dataset_id):
            if not with_contents:
                raise InUse(f"Dataset {dataset_id} is still in use")
            self.faults.require("bigquery.tables.delete", dataset_id)
        for table in [table for table in self._tables.values() if table.id.parent == dataset_id]:  # expired ones too
            self.drop_table(table)
        self.database.delete_record("dataset", str(dataset_id))
        del self._datasets[dataset_id]

    def find_table(self, table_id: TableId) -> Table | None:
        self.dataset(table_id.parent)
        table = self._tables.get(table_id)
        return None if table is None or table.has_expired(self.clock.now()) else table

    def table(self, table_id: TableId) -> Table:
        if table := self.find_table(table_id):
            return table
        raise NotFound(f"Table {table_id}")

    def tables(self, dataset_id: DatasetId) -> list[Table]:
        self.dataset(dataset_id)
        return [table for key in sorted(self._tables) if key.parent == dataset_id and (table := self.find_table(key))]

    def tables_in_any_project(self, dataset: str) -> list[Table]:
        return [table for table in self._tables.values() if table.id.dataset == dataset]

    def location(self, table_id: TableId) -> str:
        return self.dataset(table_id.parent).definition.location

    def create_table(self, table_id: TableId, definition: TableDefinition) -> Table:
        check_table_name(table_id.table)
        if self.find_table(table_id):
            raise Duplicate(f"Table {table_id}")
        if expired := self._tables.get(table_id):
            self.drop_table(expired)
        now = self.clock.now()
        definition = definition.in_dataset(self.dataset(table_id.parent).definition, now)
        # DuckDB folds the case of table names and BigQuery does not, so stored tables get names of their own.
        store = TableStore(self.database, f"t_{new_token()}", applied=None)
        table = Table(table_id, definition, Version(now, now), store)
        with self.database.transaction():
            store.create(definition.stored_schema)
            self._save("table", store.name, table_id, definition, table.version)
        self._tables[table_id] = table
        return table

    def update_table(self, table: Table, definition: TableDefinition, renames: Mapping[str, str] | None = None) -> None:
        with table.lock:
            before = table.definition
            if table.store.is_cdc and definition.primary_key != before.primary_key:
                raise Invalid(f"Cannot change the primary key of {table.id}, which has received CDC rows")
            before.check_update(definition, self.location(table.id))
            limit = _PARTITIONED_UPDATES_PER_WINDOW if before.partitioning else _UPDATES_PER_WINDOW
            version = Version(table.version.created, self._admit_update(table.recent_updates, "table", limit))
            with self.database.transaction():
                table.store.alter(before.stored_schema, definition.stored_schema, renames or {})
                self._save("table", table.store.name, table.id, definition, version)
            if definition.schema != before.schema:
                table.replaced_schemas.append((version.modified, before.schema))
            table.definition, table.version = definition, version
        self.stats.count_call(table.id, "metadata_updates")

    def set_access(self, table: Table, access: Access) -> None:
        with self.database.transaction():
            self.database.put_record("access", table.store.name, vars(access))
        table.access = access

    def drop_table(self, table: Table) -> None:
        with table.lock:
            with self.database.transaction():
                table.store.drop()
                self.database.delete_record("table", table.store.name)
                self.database.delete_record("access", table.store.name)
                self.database.delete_records("stream", prefix=f"{table.store.name}/")
            table.dropped = True
            del self._tables[table.id]

    @contextmanager
    def writing(self, table: Table) -> Iterator[None]:
        """Holds the table's lock, for a change to its rows or streams."""
        moment = self._stale_moment(table) or self.clock.now()
        if table.store.has_expired_tombstones(moment) or table.store.has_backlog():
            self._tidy(table)
        with table.lock:
            if table.dropped:
                raise NotFound(f"Table {table.id}")
            yield

    def rows_sql(self, table: Table, pseudocolumns: Mapping[str, str]) -> str:
        """DuckDB SQL for the rows as of the last `apply_changes`. It stays valid while `lock` is held."""
        if not table.definition.schema:
            raise Invalid(f"Table {table.id} does not have a schema")
        return table.store.visible_rows_sql(table.definition.schema, pseudocolumns)

    def count_rows_and_bytes(self, table: Table) -> tuple[int, int]:
        self.apply_changes(table)
        rows = table.store.count_visible_rows()
        return rows, rows and table.store.count_visible_bytes(table.definition.schema)

    def apply_changes(self, table: Table) -> bool:
        """Returns whether `stale_reads` left any change unapplied."""
        with table.lock:
            table.store.apply(table.definition.primary_key, self._stale_moment(table))
            return table.store.has_pending_changes()

    def _stale_moment(self, table: Table) -> float | None:
        """The time as of which readers see the table's changes; None if they see them all."""
        staleness = table.definition.max_staleness_seconds
        is_stale = staleness and self.faults.for_dataset(table.id.dataset).stale_reads
        return self.clock.now() - staleness if is_stale else None

    def _tidy(self, table: Table) -> None:
        with self.lock, table.lock:
            if table.dropped:
                return
            moment = self._stale_moment(table) or self.clock.now()
            self.apply_changes(table)
            if table.store.has_expired_tombstones(moment):
                table.store.expire_tombstones(moment)

    def _admit_update(self, recent: deque[float], kind: str, limit: int = _UPDATES_PER_WINDOW) -> float:
        now = self.clock.now()
        while recent and recent[0] <= now - _UPDATE_WINDOW_SECONDS:
            recent.popleft()
        if len(recent) >= limit:
            self.stats.count_fault("rate_limit")
            raise RateLimited(f"Exceeded rate limits: too many {kind} update operations for this {kind}.")
        recent.append(now)
        return now

    def _save(
        self,
        kind: str,
        key: str,
        identity: DatasetId | TableId,
        definition: DatasetDefinition | TableDefinition,
        version: Version,
    ) -> None:
        record = {"id": identity, "definition": definition.resource(), "version": vars(version)}
        self.database.put_record(kind, key, record)

    def _load(self) -> None:
        for record in self.database.records("dataset").values():
            dataset_id = DatasetId(*record["id"])
            definition = DatasetDefinition.parse(record["definition"])
            self._datasets[dataset_id] = Dataset(dataset_id, definition, Version(**record["version"]))
        applied, buffers = self.database.records("applied"), self.database.records("buffer")
        for name, record in self.database.records("table").items():
            table_id = TableId(*record["id"])
            store = TableStore(self.database, name, applied.get(name), has_buffer=name in buffers)
            store.load()
            self._tables[table_id] = Table(
                table_id, TableDefinition.parse(record["definition"]), Version(**record["version"]), store
            )
        by_store = {table.store.name: table for table in self._tables.values()}
        for name, record in self.database.records("access").items():
            by_store[name].access = Access(**record)
        for key, record in self.database.records("stream").items():
            by_store[key.partition("/")[0]].streams[record["id"]] = CreatedStream(**record)
