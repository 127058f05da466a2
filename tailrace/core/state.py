"""What the engine stores. Every write is fenced: it raises LeaseLostError once the lease is gone."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from typing import TYPE_CHECKING, Protocol

from tailrace.core.errors import Problem
from tailrace.core.position import Position
from tailrace.core.schema import Json, TableSchema

# They load Arrow and NumPy, which the API and the scheduler have no use for.
if TYPE_CHECKING:
    from tailrace.core.destination import Receipt
    from tailrace.core.source import LogRetention


@dataclass(frozen=True)
class StoredObject:
    name: str
    table: TableSchema | None = None
    placement: Json | None = None
    generation: int | None = None
    parked: bool = False
    deselected: bool = False
    backfill_requested: bool = False
    needs_empty_table: bool = False
    """The destination may hold rows that are gone from the source, which a backfill would leave."""

    @property
    def flowing(self) -> bool:
        return self.generation is not None and not self.parked

    @property
    def is_merged(self) -> bool:
        return bool(self.table and self.table.key)


@dataclass(frozen=True)
class Finding:
    """What a look at the catalogue found out about a selected table."""

    name: str
    estimated_rows: int | None
    warnings: Sequence[Problem]
    left_out: Problem | None = None
    waiting_for: str | None = None


@dataclass(frozen=True)
class Switch:
    """An object's move to a new generation."""

    table: TableSchema
    placement: Json
    destination_table: str
    generation: int
    backfill: bool
    holds_older_rows: bool


@dataclass
class Tally:
    """What the destination has acknowledged."""

    rows: int = 0
    bytes: int = 0
    unconverted_values: int = 0
    latency_seconds: float = 0.0
    """The longest that a change took from its commit to its acknowledgement."""

    def add(self, receipt: "Receipt") -> None:
        self.rows += receipt.rows
        self.bytes += receipt.bytes
        self.unconverted_values += receipt.unconverted_values
        if receipt.committed_at is not None:
            self.latency_seconds = max(self.latency_seconds, time.time() - receipt.committed_at)


@dataclass(frozen=True)
class Checkpoint:
    position: Position
    source_time: datetime | None = None
    tallies: Mapping[str, Tally] = field(default_factory=dict)
    switches: Sequence[Switch] = ()
    requests_served: int | None = None


@dataclass(frozen=True)
class Signals:
    stop: bool
    requests: int
    """Rises whenever someone wants the reader to look at the catalogue and pass a barrier."""


class StateStore(Protocol):
    """A log reader's state."""

    def check_lease(self) -> None: ...

    def signals(self) -> Signals: ...

    def position(self) -> Position | None: ...

    def objects(self) -> dict[str, StoredObject]: ...

    def save_findings(self, findings: Sequence[Finding]) -> None:
        """Also creates the objects that are new."""

    def remove_objects(self, names: Collection[str]) -> None: ...

    def save_schema(self, table: TableSchema, placement: Json) -> None: ...

    def park(self, name: str, problem: Problem) -> None: ...

    def refuse_backfill(self, name: str, problem: Problem) -> None:
        """An object that flows goes on flowing; any other is parked."""

    def save_checkpoint(self, checkpoint: Checkpoint) -> None: ...

    def save_retention(self, retention: "LogRetention") -> None: ...

    def save_holdup(self, holdup: str | None) -> None: ...

    def save_switches(self, switches: Sequence[Switch], requests_served: int) -> None:
        """In place of a checkpoint, for a stream that only backfills."""

    def complete_if_done(self) -> None:
        """Ends such a stream, if every object has been copied and no request is open."""


@dataclass(frozen=True)
class ClaimedChunk:
    id: int
    table: TableSchema
    placement: Json
    generation: int
    fence: Json | None
    bounds: Json | None
    """None for a backfill's first chunk, which stands for the fence and the plan."""
    is_split: bool


class ChunkFate(Enum):
    WANTED = auto()
    STOPPED = auto()
    """It will be wanted again when the backfill or the stream goes on."""
    CANCELLED = auto()


class ChunkStore(Protocol):
    """A backfill task's state. Writes about a chunk that was cancelled meanwhile change nothing."""

    def check_lease(self) -> None: ...

    def stopping(self) -> bool:
        """Whether the worker is shutting down, or the stream no longer runs as it did."""

    def claim(self) -> ClaimedChunk | None:
        """None also when it is another stream's turn."""

    def spend(self, rows: int) -> float:
        """Counts rows against the stream's limit. Returns the seconds to wait before reading more."""

    def more_expected(self) -> bool:
        """Whether another task is about to split a chunk, leaving a rest to claim."""

    def wait_at_fence(self, chunk: ClaimedChunk, fence: Json, holdup: str) -> None: ...

    def save_plan(self, chunk: ClaimedChunk, bounds: Json | None, estimated_rows: int) -> None: ...

    def save_split(self, chunk: ClaimedChunk, bounds: Json, rest: Json | None) -> None: ...

    def fate(self, chunk: ClaimedChunk) -> ChunkFate: ...

    def save_progress(self, chunk: ClaimedChunk, done: Tally, holdup: str | None) -> None: ...

    def finish(self, chunk: ClaimedChunk, done: Tally) -> None: ...

    def put_back(self, chunk: ClaimedChunk) -> None: ...

    def retry_later(self, chunk: ClaimedChunk, problem: Problem) -> None: ...

    def fail(self, chunk: ClaimedChunk, problem: Problem, *, resumable: bool) -> None:
        """A backfill that is not resumable can only be done again from the start."""

    def start_over(self, chunk: ClaimedChunk) -> None: ...
