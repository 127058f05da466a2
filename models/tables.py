"""The control database's tables. Times are epoch seconds by the database's clock."""

import secrets
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, BigInteger, Double, Enum, ForeignKey, Index, Integer, MetaData, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from tailrace.core.schema import Json

# SQLite numbers a key by itself only if it is declared INTEGER, which has 64 bits there.
_SERIAL = BigInteger().with_variant(Integer(), "sqlite")


def new_id() -> str:
    return secrets.token_hex(8)


class StreamState(StrEnum):
    NOT_STARTED = "not_started"
    STARTING = "starting"
    RUNNING = "running"
    DRAINING = "draining"
    PAUSED = "paused"
    FAILED = "failed"
    FAILED_PERMANENTLY = "failed_permanently"


class BackfillState(StrEnum):
    NOT_STARTED = "not_started"
    PENDING = "pending"
    ACTIVE = "active"
    STOPPED = "stopped"
    FAILED = "failed"
    COMPLETED = "completed"
    UNSUPPORTED = "unsupported"


class ChunkState(StrEnum):
    PENDING = "pending"
    ACTIVE = "active"
    COMPLETED = "completed"


class JobKind(StrEnum):
    TEST = "test"
    DISCOVER = "discover"
    VALIDATE = "validate"


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map = {
        int: BigInteger,
        float: Double,
        Json: JSON(none_as_null=True),
        list[Any]: JSON,
        StrEnum: Enum(StrEnum, native_enum=False, length=32, values_callable=lambda kind: list(map(str, kind))),
    }


class Connection(Base):
    __tablename__ = "connections"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    name: Mapped[str] = mapped_column(unique=True)
    type: Mapped[str]
    config: Mapped[Json]
    """Without its secret fields."""
    encrypted_secrets: Mapped[str | None]
    created_at: Mapped[float]
    updated_at: Mapped[float]


class Stream(Base):
    __tablename__ = "streams"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    name: Mapped[str] = mapped_column(unique=True)
    source_id: Mapped[str] = mapped_column(ForeignKey("connections.id"))
    destination_id: Mapped[str] = mapped_column(ForeignKey("connections.id"))
    settings: Mapped[Json]
    run: Mapped[int] = mapped_column(default=0)
    """Rises with each start, resume and edit. A task of an earlier run stops."""
    state: Mapped[StreamState] = mapped_column(default=StreamState.NOT_STARTED)
    deleting: Mapped[bool] = mapped_column(default=False)
    error: Mapped[Json | None]
    holdup: Mapped[str | None]
    failures: Mapped[int] = mapped_column(default=0)
    retry_at: Mapped[float | None]
    requests: Mapped[int] = mapped_column(default=0)
    """Counts the times that the reader was asked to look at the catalogue and pass a barrier."""
    requests_served: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[float]
    updated_at: Mapped[float]

    source: Mapped[Connection] = relationship(foreign_keys=source_id)
    destination: Mapped[Connection] = relationship(foreign_keys=destination_id)
    checkpoint: Mapped["StoredCheckpoint | None"] = relationship(passive_deletes="all")


class StoredCheckpoint(Base):
    __tablename__ = "checkpoints"

    stream_id: Mapped[str] = mapped_column(ForeignKey("streams.id", ondelete="CASCADE"), primary_key=True)
    position: Mapped[Json]
    source_time: Mapped[float | None]
    retained_log_bytes: Mapped[int | None]
    saved_at: Mapped[float]


class StreamObject(Base):
    """One source table in one stream."""

    __tablename__ = "objects"
    __table_args__ = (
        UniqueConstraint("stream_id", "name"),
        Index(None, "stream_id", "deselected"),
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    stream_id: Mapped[str] = mapped_column(ForeignKey("streams.id", ondelete="CASCADE"))
    name: Mapped[str]
    deselected: Mapped[bool] = mapped_column(default=False)
    """No longer in the stream. The row stays until the reader has let go of the table."""
    definition: Mapped[Json | None]
    placement: Mapped[Json | None]
    destination_table: Mapped[str | None]
    generation: Mapped[int | None]
    parked: Mapped[bool] = mapped_column(default=False)
    needs_empty_table: Mapped[bool] = mapped_column(default=False)
    error: Mapped[Json | None]
    warnings: Mapped[list[Any]] = mapped_column(default=list)
    holdup: Mapped[str | None]
    changes: Mapped[int] = mapped_column(default=0)
    unconverted_values: Mapped[int] = mapped_column(default=0)
    last_change_at: Mapped[float | None]

    backfill_state: Mapped[BackfillState] = mapped_column(default=BackfillState.NOT_STARTED)
    backfill_requested: Mapped[bool] = mapped_column(default=False)
    """The reader has yet to start the generation that this backfill writes under."""
    backfill_error: Mapped[Json | None]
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
        return self.generation is not None and not self.parked


class Chunk(Base):
    """Part of an object's current backfill. Ids are never reused, so a cancelled chunk stays cancelled."""

    __tablename__ = "chunks"
    __table_args__ = (Index(None, "object_id", "state"), Index(None, "state"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    object_id: Mapped[int] = mapped_column(ForeignKey("objects.id", ondelete="CASCADE"))
    generation: Mapped[int]
    fence: Mapped[Json | None]
    bounds: Mapped[Json | None]
    is_split: Mapped[bool] = mapped_column(default=False)
    state: Mapped[ChunkState] = mapped_column(default=ChunkState.PENDING)
    rows: Mapped[int] = mapped_column(default=0)
    attempts: Mapped[int] = mapped_column(default=0)
    failures: Mapped[int] = mapped_column(default=0)
    not_before: Mapped[float] = mapped_column(default=0.0)
    lease_name: Mapped[str | None]
    lease_token: Mapped[int | None]
    started_at: Mapped[float | None]
    completed_at: Mapped[float | None]

    object: Mapped[StreamObject] = relationship()


class Job(Base):
    """Something that the API needs from a source or destination, for a worker to fetch."""

    __tablename__ = "jobs"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    kind: Mapped[JobKind]
    arguments: Mapped[Json]
    result: Mapped[Json | None]
    error: Mapped[Json | None]
    created_at: Mapped[float]
    finished_at: Mapped[float | None]


class Lease(Base):
    __tablename__ = "leases"

    name: Mapped[str] = mapped_column(primary_key=True)
    queue: Mapped[str]
    stream_id: Mapped[str | None] = mapped_column(ForeignKey("streams.id", ondelete="CASCADE"))
    job_id: Mapped[str | None] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"))
    token: Mapped[int] = mapped_column(default=0)
    """Rises with each holder. A write that carries an older one is refused."""
    holder: Mapped[str | None]
    expires_at: Mapped[float] = mapped_column(default=0.0)
    woken_at: Mapped[float | None]
    """When a worker was last asked to take it."""
