"""Counters that show what clients did, and that faults fired."""

import threading
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

from tailrace.sandbox.bigquery.names import DatasetId, TableId

FaultName = Literal[
    "lose_acks",
    "throttle",
    "schema_lag",
    "not_found_after_create",
    "idle_abort",
    "append_delay",
    "hold_appends",
    "late_appends",
    "stale_reads",
    "max_response_bytes",
    "rate_limit",
    "reject_rows_containing",
    "lose_flush_acks",
    "fail_flushes",
    "max_streams_per_hour",
    "max_connections",
    "permissions",
]
TableCall = Literal["metadata_updates", "streams_created", "flushes", "reads", "scans"]

_TABLE_COUNTERS = ("appends", "rows", "largest_request_bytes", *get_args(TableCall))


@dataclass
class DatasetStats:
    open_connections: int = 0
    peak_connections: int = 0
    connections_opened: int = 0


class Stats:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._fired = dict.fromkeys(get_args(FaultName), 0)
        self._tables: defaultdict[TableId, Counter[str]] = defaultdict(Counter)
        self._datasets: defaultdict[DatasetId, DatasetStats] = defaultdict(DatasetStats)

    def count_fault(self, name: FaultName) -> None:
        with self._lock:
            self._fired[name] += 1

    def count_append(self, table: TableId, rows: int, request_bytes: int) -> None:
        with self._lock:
            counts = self._tables[table]
            counts["appends"] += 1
            counts["rows"] += rows
            counts["largest_request_bytes"] = max(counts["largest_request_bytes"], request_bytes)

    def count_call(self, table: TableId, call: TableCall) -> None:
        with self._lock:
            self._tables[table][call] += 1

    def count_opened_connection(self, dataset: DatasetId) -> None:
        with self._lock:
            stats = self._datasets[dataset]
            stats.connections_opened += 1
            stats.open_connections += 1
            stats.peak_connections = max(stats.peak_connections, stats.open_connections)

    def count_closed_connection(self, dataset: DatasetId) -> None:
        with self._lock:
            self._datasets[dataset].open_connections -= 1

    def resource(self) -> dict[str, Any]:
        with self._lock:
            tables = {
                ".".join(table): {name: counts[name] for name in _TABLE_COUNTERS}
                for table, counts in self._tables.items()
            }
            datasets = {".".join(dataset): asdict(stats) for dataset, stats in self._datasets.items()}
            return {"faults_fired": dict(self._fired), "tables": tables, "datasets": datasets}
