"""What only Google's Datastream API has: operations, private connections and routes."""

from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from tailrace.core.schema import Json
from tailrace.models.tables.base import Base, new_id
from tailrace.models.tables.replication import Revised


class Awaited(StrEnum):
    """What an operation that is not done is waiting for."""

    CHECK = "check"
    """A worker's verdict. Nothing has been changed yet."""
    START = "start"
    RESTART = "restart"
    PAUSE = "pause"
    DELETION = "deletion"


class Operation(Base):
    __tablename__ = "operations"
    __table_args__ = (Index(None, "awaits"), Index(None, "created_at"))

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    parent: Mapped[str]
    verb: Mapped[str]
    target: Mapped[str]
    awaits: Mapped[Awaited | None]
    """None once it is done."""
    sealed_order: Mapped[str | None]
    """The request and who made it, until its check is over. Encrypted, since it may hold a password."""
    job_id: Mapped[str | None]
    stream_id: Mapped[str | None]
    response: Mapped[Json | None] = mapped_column(deferred=True)
    error: Mapped[Json | None]
    problems: Mapped[list[Any] | None] = mapped_column(JSON(none_as_null=True), deferred=True)
    """What its check found. None if there was none."""
    note: Mapped[str | None]
    cancel_requested: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[float]
    ended_at: Mapped[float | None]


class PrivateConnection(Revised, Base):
    """Describes the worker pool of its name."""

    __tablename__ = "private_connections"
    noun = "private connection"

    home: Mapped[str | None]
    written: Mapped[Json]


class PrivateRoute(Base):
    __tablename__ = "private_routes"
    __table_args__ = (UniqueConstraint("private_connection_id", "name"),)

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    private_connection_id: Mapped[str] = mapped_column(ForeignKey("private_connections.id", ondelete="CASCADE"))
    name: Mapped[str]
    written: Mapped[Json]
    created_at: Mapped[float]
