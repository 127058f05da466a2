"""Switchable faults."""

import asyncio
from typing import Literal

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, NonNegativeInt, PositiveFloat
from pydantic import Field as Setting

from tailrace.sandbox.bigquery.errors import AccessDenied
from tailrace.sandbox.bigquery.names import DatasetId, TableId
from tailrace.sandbox.bigquery.stats import Stats

MAX_REQUEST_BYTES = 20_000_000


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
    late_appends_seconds: NonNegativeFloat = 0
    stale_reads: bool = False
    max_response_bytes: NonNegativeInt | None = None
    query_bytes: NonNegativeInt = 10 << 20  # the least that BigQuery bills for reading a table
    max_request_bytes: int = Setting(default=MAX_REQUEST_BYTES, gt=0, le=MAX_REQUEST_BYTES)
    reject_rows_containing: str | None = Setting(default=None, min_length=1)
    lose_flush_acks: NonNegativeInt = 0
    fail_flushes: bool = False
    max_streams_per_hour: NonNegativeInt | None = None
    max_connections: NonNegativeInt | None = None
    permissions: list[str] | None = None

    def covers(self, dataset: str | None) -> bool:
        return self.dataset is None or (dataset is not None and f"{dataset}_".startswith(f"{self.dataset}_"))


_NO_FAULTS = Faults()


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
        return faults if faults.covers(dataset) else _NO_FAULTS

    def allows(self, permission: str, dataset: str | None) -> bool:
        granted = self.for_dataset(dataset).permissions
        return granted is None or permission in granted

    def require(self, permission: str, resource: DatasetId | TableId | None) -> None:
        """No resource stands for the project."""
        if not self.allows(permission, resource.dataset if resource else None):
            self._stats.count_fault("permissions")
            kind = "Table" if isinstance(resource, TableId) else "Dataset"
            raise AccessDenied(permission, f"{kind} {resource}" if resource else "Project")

    def take(self, name: Literal["lose_acks", "throttle", "lose_flush_acks"], dataset: str) -> bool:
        """Uses up one occurrence of a counted fault, if any is left."""
        faults = self.for_dataset(dataset)
        if remaining := getattr(faults, name):
            setattr(faults, name, remaining - 1)
            self._stats.count_fault(name)
        return bool(remaining)
