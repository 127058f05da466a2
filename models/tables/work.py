"""Who works on what."""

from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from tailrace.core.schema import Json
from tailrace.models.tables.base import Base, new_id


class JobKind(StrEnum):
    TEST = "test"
    DISCOVER = "discover"
    VALIDATE = "validate"
    PREVIEW = "preview"
    SELFTEST = "selftest"
    RECOVERY_CHOICES = "recovery_choices"
    STALENESS = "staleness"


class Job(Base):
    """Something that the API needs from a source or destination, for a worker to fetch."""

    __tablename__ = "jobs"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    kind: Mapped[JobKind]
    arguments: Mapped[Json]
    pools: Mapped[list[Any]] = mapped_column(server_default="[]")
    result: Mapped[Json | None]
    error: Mapped[Json | None]
    created_at: Mapped[float]
    finished_at: Mapped[float | None]


class Worker(Base):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    host: Mapped[str]
    pid: Mapped[int]
    version: Mapped[str]
    pools: Mapped[list[Any]]
    egress_addresses: Mapped[list[Any]]
    slots: Mapped[Json]
    """By queue."""
    started_at: Mapped[float]
    seen_at: Mapped[float]
    answered_at: Mapped[float]
    """When it last took a message from the broker. Being alive does not show that it still does."""


class Lease(Base):
    __tablename__ = "leases"

    name: Mapped[str] = mapped_column(primary_key=True)
    queue: Mapped[str]
    stream_id: Mapped[str | None] = mapped_column(ForeignKey("streams.id", ondelete="CASCADE"))
    job_id: Mapped[str | None] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"))
    worker_id: Mapped[str | None]
    """The one worker that may take it, or has."""
    token: Mapped[int] = mapped_column(default=0)
    """Rises with each holder. A write that carries an older one is refused."""
    holder: Mapped[str | None]
    acquired_at: Mapped[float | None]
    expires_at: Mapped[float] = mapped_column(default=0.0)
    woken_at: Mapped[float | None]
    """When a worker was last asked to take it."""
    asked_to_yield_at: Mapped[float | None]
    """Another stream is waiting for the slot, so the holder claims no more chunks."""
    object_id: Mapped[int | None]
    attempt_began_at: Mapped[float | None]
    """Of the chunk that the holder is at, which may have been cancelled meanwhile."""


class RememberedRequest(Base):
    """A create that came with an idempotency key, and its answer."""

    __tablename__ = "remembered_requests"

    key: Mapped[str] = mapped_column(primary_key=True)
    encrypted_digest: Mapped[str]
    """Encrypted, since a digest of the request would let its password be guessed."""
    answer: Mapped[Json]
    created_at: Mapped[float]
