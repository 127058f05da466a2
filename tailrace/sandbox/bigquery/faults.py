"""Switchable faults, and the counters that show they fired."""

import asyncio
import threading
from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, NonNegativeInt, PositiveFloat
from pydantic import Field as Setting

from tailrace.sandbox.bigquery.names import TableId

MAX_REQUEST_BYTES = 20_000_000

FaultName = Literal[
    "lose_acks",
    "throttle",
    "schema_lag",
    "not_found_after_create",
    "idle_abort",
    "append_delay",
    "hold_appends",
    "rate_limit",
]


class Faults(BaseModel):
    model_config = ConfigDict(extra="forbid")

    dataset: str | None = None
    lose_acks: NonNegativeInt = 0
    throttle: NonNegativeInt = 0
    schema_lag_seconds: NonNegativeFloat = 0
    not_found_after_create_seconds: NonNegativeFloat = 0
    idle_abort_seconds: PositiveFloat = 600
    append_delay_seconds: NonNegativeFloat = 0
    hold_appends: bool = False
    stale_reads: bool = False
    query_bytes: NonNegativeInt = 0
    max_request_bytes: int = Setting(default=MAX_REQUEST_BYTES, gt=0, le=MAX_REQUEST_BYTES)


_NO_FAULTS = Faults()


@dataclass
class TableStats:
    appends: int = 0
    rows: int = 0
    largest_request_bytes: int = 0
    metadata_updates: int = 0


class Stats:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._fired = dict.fromkeys(get_args(FaultName), 0)
        self._tables: defaultdict[TableId, TableStats] = defaultdict(TableStats)

    def count_fault(self, name: FaultName) -> None:
        with self._lock:
            self._fired[name] += 1

    def count_append(self, table: TableId, rows: int, request_bytes: int) -> None:
        with self._lock:
            stats = self._tables[table]
            stats.appends += 1
            stats.rows += rows
            stats.largest_request_bytes = max(stats.largest_request_bytes, request_bytes)

    def count_metadata_update(self, table: TableId) -> None:
        with self._lock:
            self._tables[table].metadata_updates += 1

    def resource(self) -> dict[str, Any]:
        with self._lock:
            tables = {".".join(table): asdict(stats) for table, stats in self._tables.items()}
            return {"faults_fired": dict(self._fired), "tables": tables}


class FaultSwitch:
    """The faults in force. Any thread may read them; only the event loop changes them."""

    def __init__(self, stats: Stats) -> None:
        self.current = Faults()
        self._stats = stats
        self._next_change: asyncio.Future[None] | None = None

    def replace(self, faults: Faults) -> None:
        self.current = faults
        if self._next_change is not None:
            self._next_change.set_result(None)
            self._next_change = None

    def next_change(self) -> asyncio.Future[None]:
        """Shared by all who wait, so pass it to `asyncio.wait`, which never cancels it."""
        if self._next_change is None:
            self._next_change = asyncio.get_running_loop().create_future()
        return self._next_change

    def for_dataset(self, dataset: str | None) -> Faults:
        faults = self.current
        return faults if faults.dataset in (None, dataset) else _NO_FAULTS

    def take(self, name: Literal["lose_acks", "throttle"], dataset: str) -> bool:
        """Uses up one occurrence of a counted fault, if any is left."""
        faults = self.for_dataset(dataset)
        if remaining := getattr(faults, name):
            setattr(faults, name, remaining - 1)
            self._stats.count_fault(name)
        return bool(remaining)
