"""What the engine stores. Every write is fenced: it raises LeaseLostError once the lease is gone."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Protocol

from tailrace.core.errors import GapError, Problem
from tailrace.core.healing import Change, Halt, Question, Remedy
from tailrace.core.outcome import Buffer, LooseBuffer, Outcome, Retry
from tailrace.core.position import Position
from tailrace.core.recovery import RecoverOptions, Recovery
from tailrace.core.schema import Json, TableSchema
from tailrace.core.verification import Watch

# They load Arrow and NumPy, which the API and the scheduler have no use for.
if TYPE_CHECKING:
    from tailrace.core.destination import Receipt
    from tailrace.core.source import LogRetention


@dataclass(frozen=True)
class StoredObject:
    name: str
    id: int
    table: TableSchema | None = None
    placement: Json | None = None
    generation: int | None = None
    parked: bool = False
    halt: Halt | None = None
    deselected: bool = False
    backfill_requested: bool = False
    remedy: Remedy | None = None
    awaits_approval: bool = False
    is_backfill_unwanted: bool = False
    """A person has left it without a backfill, or stopped one."""
    accepts_change: bool = False
    """A person has let it follow a schema change, though the stream's policy is to park."""
    needs_sweep: bool = False
    """The destination may hold rows that are gone from the source."""
    keeps_rows: bool = False
    """Some of those are there because Tailrace was told to keep them."""
    is_prepared: bool = False
    """What was in its table has been done away with, as the user asked."""
    repair_requested: bool = False
    """A retry of a dead letter, or a verification, needs a new generation."""
    watch: Watch | None = None

    @property
    def flowing(self) -> bool:
        return self.generation is not None and not self.parked and self.halt is None

    @property
    def is_merged(self) -> bool:
        return bool(self.table and self.table.is_merged)


@dataclass(frozen=True)
class Finding:
    """What a look at the catalogue found out about a selected table."""

    name: str
    estimated_rows: int | None
    warnings: Sequence[Problem]
    left_out: Problem | None = None
    waiting_for: str | None = None
    size_bytes: int | None = None


@dataclass(frozen=True)
class Switch:
    """An object's move to a new generation."""

    table: TableSchema
    placement: Json
    destination_table: str
    generation: int
    backfill: bool
    holds_older_rows: bool
    """Which no sweep is to delete."""
    is_empty: bool = False
    """Whether the table was seen to be."""
    is_repair: bool = False
    """Nothing changes but the generation."""
    remedy: Remedy | None = None
    sweeps: bool = False
    is_rebuild: bool = False


@dataclass(frozen=True)
class Healing:
    """What is to be done about some changes. It is stored together with the schema that has them."""

    changes: Sequence[Change] = ()
    remedy: Remedy | None = None
    needs_sweep: bool = False
    suspends: bool = False
    """Its changes cannot be written until the remedy has begun."""
    notices: Sequence[Problem] = ()
    keeps_rows: bool = False


@dataclass(frozen=True)
class RecoveryRequest:
    options: RecoverOptions
    is_automatic: bool


@dataclass
class Tally:
    """What the destination has acknowledged."""

    rows: int = 0
    bytes: int = 0
    unconverted_values: int = 0
    latency_seconds: float = 0.0
    """The longest that a change took from its commit to its acknowledgement."""

    def add(self, receipt: "Receipt", rows: int) -> None:
        self.rows += rows
        self.bytes += receipt.bytes
        self.unconverted_values += receipt.unconverted_values
        if (committed_at := receipt.batch.first_committed_at()) is not None:
            self.latency_seconds = max(self.latency_seconds, time.time() - committed_at)


@dataclass(frozen=True)
class Checkpoint:
    position: Position
    source_time: datetime | None = None
    tallies: Mapping[str, Tally] = field(default_factory=dict)
    switches: Sequence[Switch] = ()
    requests_served: int | None = None
    outcome: Outcome = field(default_factory=Outcome)


@dataclass(frozen=True)
class Signals:
    stop: bool
    requests: int
    """Rises whenever someone wants the reader to look at the catalogue and pass a barrier."""


class TaskStore(Protocol):
    """What every task that writes rows needs. It is a WriterHost."""

    def check_lease(self) -> None: ...

    def take_buffer(self, name: str) -> Buffer | None: ...

    def note_lost_columns(self, name: str, columns: Sequence[str]) -> None: ...

    def note_unanswered(self) -> None: ...

    def loose_buffers(self) -> list[LooseBuffer]:
        """Those of the stream that are unflushed, or abandoned."""

    def drop_buffers(self, buffers: Sequence[Buffer]) -> None: ...

    def dead_letter_sizes(self, name: str) -> dict[str, int]:
        """By identity."""

    def dead_keys(self, after_id: int) -> Sequence[tuple[int, str, str, Json, str]]:
        """Of each later dead letter, in order: its id, object, identity, key and sequence."""

    def dead_payloads(self, ids: Sequence[int]) -> list[Json]:
        """Of those that have not been cleared or discarded meanwhile."""

    def save_outcome(self, outcome: Outcome) -> None:
        """For one that goes with no position."""


class StateStore(TaskStore, Protocol):
    """A log reader's state."""

    def signals(self) -> Signals: ...

    def position(self) -> Position | None: ...

    def objects(self) -> dict[str, StoredObject]: ...

    def save_findings(self, findings: Sequence[Finding]) -> None:
        """Also creates the objects that are new."""

    def remove_objects(self, names: Collection[str]) -> None: ...

    def save_schema(self, table: TableSchema, placement: Json, healing: Healing | None = None) -> None: ...

    def heal(self, name: str, healing: Healing) -> None: ...

    def doubt(self, name: str, cause: str) -> None:
        """Has the object verified and repaired, and says so until then."""

    def note_dropped(
        self, name: str, change: Change, sweep_below: Sequence[int] | None, *, keeps_rows: bool
    ) -> None: ...

    def ask(self, name: str, remedy: Remedy, question: Question) -> None:
        """The remedy waits for the answer."""

    def note_prepared(self, name: str) -> None: ...

    def retries(self) -> dict[str, list[Retry]]:
        """By object."""

    def save_repair(self, outcome: Outcome, retries: Sequence[Retry]) -> None: ...

    def park(self, name: str, problem: Problem) -> None: ...

    def refuse_backfill(self, name: str, problem: Problem) -> None:
        """An object that flows goes on flowing; any other is parked."""

    def save_checkpoint(self, checkpoint: Checkpoint) -> None: ...

    def save_retention(self, retention: "LogRetention") -> None: ...

    def known_gap(self) -> GapError | None: ...

    def remember_gap(self, gap: GapError) -> None: ...

    def recovery_request(self) -> RecoveryRequest | None: ...

    def source_time(self) -> datetime | None:
        """Of the checkpoint."""

    def save_generations(self, generations: Mapping[str, int]) -> None:
        """Before the log is read."""

    def save_recovery(self, position: Position, recovery: Recovery, generations: Mapping[str, int]) -> None:
        """Moves the checkpoint, once every object has its new generation and what else it needs."""

    def save_holdup(self, holdup: str | None) -> None: ...

    def save_switches(self, switches: Sequence[Switch], requests_served: int) -> None:
        """In place of a checkpoint, for a stream that only backfills."""

    def complete_if_done(self) -> None:
        """Ends such a stream, if every object has been copied and no request is open."""
