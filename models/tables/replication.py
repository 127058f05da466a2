"""Connections, streams, and how far each has come."""

from enum import StrEnum
from typing import Any, ClassVar, Self

from sqlalchemy import JSON, ForeignKey, Index, UniqueConstraint, false
from sqlalchemy.orm import Mapped, mapped_column, relationship

from tailrace.core.chunks import ChunkKind
from tailrace.core.connection import DEFAULT_POOL
from tailrace.core.healing import Halt
from tailrace.core.schema import Json
from tailrace.models.tables.base import NEVER_REUSE_IDS, SERIAL, Base, new_id


class StreamState(StrEnum):
    NOT_STARTED = "not_started"
    STARTING = "starting"
    RUNNING = "running"
    DRAINING = "draining"
    PAUSED = "paused"
    FAILED = "failed"
    FAILED_PERMANENTLY = "failed_permanently"
    COMPLETED = "completed"


class BackfillState(StrEnum):
    NOT_STARTED = "not_started"
    PENDING = "pending"
    ACTIVE = "active"
    STOPPED = "stopped"
    FAILED = "failed"
    COMPLETED = "completed"
    UNSUPPORTED = "unsupported"


class ChunkState(StrEnum):
    WAITING = "waiting"
    """For the chunks of an earlier stage."""
    PENDING = "pending"
    ACTIVE = "active"
    HELD = "held"
    """For an approval."""
    COMPLETED = "completed"


class VerificationState(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    REPAIRING = "repairing"
    EQUAL = "equal"
    DIFFERENT = "different"
    REPAIRED = "repaired"
    FAILED = "failed"
    CANCELLED = "cancelled"


def _counter() -> Mapped[int]:
    return mapped_column(default=0, server_default="0")


def _flag() -> Mapped[bool]:
    return mapped_column(default=False, server_default=false())


class Revised:
    """What users name and edit."""

    noun: ClassVar[str]

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    name: Mapped[str] = mapped_column(unique=True)
    revision: Mapped[int] = _counter()
    """Rises with each change of its settings."""
    created_at: Mapped[float]
    updated_at: Mapped[float]

    @property
    def etag(self) -> str:
        return f'"{self.id}-{self.revision}"'


class Translated(Revised):
    """What Google's Datastream API shows too."""

    datastream: Mapped[Json | None] = mapped_column(deferred=True)
    """How it was last written there, less its secrets."""


class Counted:
    """These only rise. Rows that were sent twice count twice."""

    changes: Mapped[int] = _counter()
    rows_backfilled: Mapped[int] = _counter()
    bytes_written: Mapped[int] = _counter()
    errors: Mapped[int] = _counter()
    latency_seconds: Mapped[float | None]
    """From commit to acknowledgement, of the slowest among the latest changes."""
    last_change_at: Mapped[float | None]


class Connection(Translated, Base):
    __tablename__ = "connections"
    noun = "connection"

    type: Mapped[str]
    config: Mapped[Json]
    """Without its secret fields."""
    encrypted_secrets: Mapped[str | None]

    @property
    def pools(self) -> set[str]:
        return pools_for(self)


def pools_for(*connections: Connection) -> set[str]:
    """A worker must be in all of these in order to reach the connections."""
    return {pool for each in connections if (pool := each.config.get("worker_pool"))} or {DEFAULT_POOL}


class Stream(Translated, Counted, Base):
    __tablename__ = "streams"
    noun = "stream"

    source_id: Mapped[str] = mapped_column(ForeignKey("connections.id"))
    destination_id: Mapped[str] = mapped_column(ForeignKey("connections.id"))
    settings: Mapped[Json]
    first_start: Mapped[Json | None]
    """The options of its start, which hold until it has a checkpoint."""
    run: Mapped[int] = mapped_column(default=0)
    """Rises with each start, resume and edit. A task of an earlier run stops."""
    run_began_at: Mapped[float | None]
    state: Mapped[StreamState] = mapped_column(default=StreamState.NOT_STARTED)
    deleting: Mapped[bool] = mapped_column(default=False)
    error: Mapped[Json | None]
    holdup: Mapped[str | None]
    failures: Mapped[int] = mapped_column(default=0)
    """In a row, since `failing_since`."""
    failing_since: Mapped[float | None]
    retry_at: Mapped[float | None]
    requests: Mapped[int] = mapped_column(default=0)
    """Counts the times that the reader was asked to look at the catalogue and pass a barrier."""
    requests_served: Mapped[int] = mapped_column(default=0)
    rows_spent_until: Mapped[float | None]
    """When the rows that backfills have read so far come within the stream's limit."""
    unanswered_at: Mapped[float | None]
    """The last time at which one of its tasks may have sent rows that were never acknowledged."""
    recovery_request: Mapped[Json | None]
    last_recovery: Mapped[Json | None]

    source: Mapped[Connection] = relationship(foreign_keys=source_id)
    destination: Mapped[Connection] = relationship(foreign_keys=destination_id)
    checkpoint: Mapped["StoredCheckpoint | None"] = relationship(passive_deletes="all")

    @property
    def pools(self) -> set[str]:
        return pools_for(self.source, self.destination)

    @property
    def follows_log(self) -> bool:
        return not self.settings["backfill"].get("only")

    def freshness_seconds(self, now: float) -> float | None:
        """The destination has all that the source had this long ago."""
        source_time = self.checkpoint.source_time if self.checkpoint else None
        return None if source_time is None else round(max(0, now - source_time), 3)


class StoredCheckpoint(Base):
    __tablename__ = "checkpoints"

    stream_id: Mapped[str] = mapped_column(ForeignKey("streams.id", ondelete="CASCADE"), primary_key=True)
    position: Mapped[Json]
    source_time: Mapped[float | None]
    saved_at: Mapped[float]
    retained_log_bytes: Mapped[int | None]
    log_limit_used: Mapped[float | None]
    log_measured_at: Mapped[float | None]
    log_probed_at: Mapped[float | None]
    """The last attempt to measure it, whatever came of that."""
    log_error: Mapped[Json | None]
    """Why that attempt failed."""
    gap: Mapped[Json | None]
    """Why the log does not go on from here, where another look at the source might not tell."""


class StreamObject(Counted, Base):
    """One source table in one stream."""

    __tablename__ = "objects"
    __table_args__ = (
        UniqueConstraint("stream_id", "name"),
        # Rows are wide, so this has all that lists filter and mostly sort by.
        Index(
            "ix_objects_listed",
            "stream_id",
            "deselected",
            "backfill_state",
            "parked",
            "halt",
            "generation",
            "name",
            "estimated_rows",
        ),
        NEVER_REUSE_IDS,
    )

    id: Mapped[int] = mapped_column(SERIAL, primary_key=True)
    stream_id: Mapped[str] = mapped_column(ForeignKey("streams.id", ondelete="CASCADE"))
    name: Mapped[str]
    created_at: Mapped[float | None]
    deselected: Mapped[bool] = mapped_column(default=False)
    """No longer in the stream. The row stays until the reader has let go of the table."""
    definition: Mapped[Json | None]
    placement: Mapped[Json | None]
    destination_table: Mapped[str | None]
    generation: Mapped[int | None]
    parked: Mapped[bool] = mapped_column(default=False)
    parked_source_time: Mapped[float | None]
    """Where the stream's checkpoint stood when the object stopped taking changes."""
    halt: Mapped[Halt | None]
    remedy: Mapped[Json | None]
    accepts_change: Mapped[bool] = _flag()
    needs_sweep: Mapped[bool] = mapped_column(default=False)
    needs_swap: Mapped[bool] = _flag()
    """It is being rebuilt, and users still query the old table."""
    kept_under: Mapped[int | None]
    """Its generation when it was last told to keep rows that the source does not have."""
    sweep_error: Mapped[Json | None]
    """Of a truncate's. That of a backfill's sweep is the backfill's."""
    rows_swept: Mapped[int] = _counter()
    verification_asked_at: Mapped[float | None]
    verification_state: Mapped[VerificationState | None]
    """The last verdict, unless a backfill has come since."""
    doubted_under: Mapped[int | None]
    """Its generation when rows last may have changed unlogged. A verification under a later one settles that."""
    last_equal_at: Mapped[float | None]
    is_prepared: Mapped[bool] = _flag()
    """What its destination table held has been done away with, as the user asked. That happens once."""
    error: Mapped[Json | None]
    warnings: Mapped[list[Any]] = mapped_column(default=list)
    notices: Mapped[list[Any] | None] = mapped_column(JSON(none_as_null=True))
    """How its copy is known to differ from the source. Unlike warnings, these cannot be found out again."""
    dead_letters: Mapped[int] = _counter()
    size_bytes: Mapped[int | None]
    holdup: Mapped[str | None]
    unconverted_values: Mapped[int] = mapped_column(default=0)

    backfill_state: Mapped[BackfillState] = mapped_column(default=BackfillState.NOT_STARTED)
    backfill_requested: Mapped[bool] = mapped_column(default=False)
    """The reader has yet to start the generation that this backfill writes under."""
    backfill_is_manual: Mapped[bool] = _flag()
    backfill_where: Mapped[str | None]
    """The condition of its latest backfill, as it was typed."""
    backfill_error: Mapped[Json | None]
    backfill_stalled_at: Mapped[float | None]
    """Since when it has been failing, or waiting for something other than a slot."""
    backfill_started_at: Mapped[float | None]
    backfill_completed_at: Mapped[float | None]
    rows_done: Mapped[int] = mapped_column(default=0)
    chunks_done: Mapped[int] = mapped_column(default=0)
    estimated_rows: Mapped[int | None]
    rows_per_second: Mapped[float | None]
    eta_seconds: Mapped[float | None]
    rate_measured_at: Mapped[float | None]
    rate_measured_rows: Mapped[int] = mapped_column(default=0)

    @property
    def flowing(self) -> bool:
        return self.generation is not None and not self.parked and self.halt is None

    @property
    def has_key(self) -> bool:
        return bool(self.definition and self.definition["key"])

    @property
    def is_merged(self) -> bool:
        return self.has_key and not (self.definition or {}).get("appends")


class Chunk(Base):
    """Part of an object's backfill, sweep or verification. Ids are never reused, so a cancelled one stays so."""

    __tablename__ = "chunks"
    __table_args__ = (
        Index(None, "object_id", "state"),
        Index(None, "state"),
        Index(None, "kind"),
        Index(None, "verification_id", "state"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[int] = mapped_column(SERIAL, primary_key=True)
    object_id: Mapped[int] = mapped_column(ForeignKey("objects.id", ondelete="CASCADE"))
    kind: Mapped[ChunkKind] = mapped_column(default=ChunkKind.COPY, server_default=ChunkKind.COPY)
    stage: Mapped[int] = _counter()
    verification_id: Mapped[int | None]
    generation: Mapped[int]
    scope: Mapped[Json | None]
    fence: Mapped[Json | None]
    fenced_at: Mapped[float | None]
    awaits_request: Mapped[int] = _counter()
    """It is not claimed until the reader has served this one."""
    is_approved: Mapped[bool] = _flag()
    bounds: Mapped[Json | None]
    sealed_bounds: Mapped[str | None]
    """In place of `bounds`, which is then empty, where they would show a key that is masked."""
    is_split: Mapped[bool] = mapped_column(default=False)
    state: Mapped[ChunkState] = mapped_column(default=ChunkState.PENDING)
    rows: Mapped[int] = mapped_column(default=0)
    bytes: Mapped[int] = _counter()
    attempts: Mapped[int] = mapped_column(default=0)
    failures: Mapped[int] = mapped_column(default=0)
    not_before: Mapped[float] = mapped_column(default=0.0)
    lease_name: Mapped[str | None]
    lease_token: Mapped[int | None]
    started_at: Mapped[float | None]
    completed_at: Mapped[float | None]

    object: Mapped[StreamObject] = relationship()

    @classmethod
    def step(cls, item: StreamObject, kind: ChunkKind, bounds: Json, **fields: Any) -> Self:
        """Of a kind that keeps its state in its bounds."""
        fields = {"is_split": not bounds.get("splits")} | fields
        return cls(object_id=item.id, kind=kind, generation=item.generation, bounds=bounds, **fields)
