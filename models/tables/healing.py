"""What waits for a person's yes, and what comparisons with the source have found."""

from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey, Index, LargeBinary
from sqlalchemy.orm import Mapped, mapped_column, relationship

from tailrace.core.healing import ApprovalKind
from tailrace.core.schema import Json
from tailrace.core.verification import DifferenceKind, Side
from tailrace.models.tables.base import NEVER_REUSE_IDS, SERIAL, Base
from tailrace.models.tables.replication import StreamObject, VerificationState


class ApprovalState(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    DECLINED = "declined"
    WITHDRAWN = "withdrawn"


class VerificationCause(StrEnum):
    REQUEST = "request"
    SCHEDULE = "schedule"
    FAILOVER = "failover"
    UNLOGGED_CHANGES = "unlogged_changes"

    @property
    def recurs(self) -> bool:
        return self in (VerificationCause.SCHEDULE, VerificationCause.UNLOGGED_CHANGES)


class Approval(Base):
    __tablename__ = "approvals"
    __table_args__ = (Index(None, "object_id", "state"), Index(None, "state"), NEVER_REUSE_IDS)

    id: Mapped[int] = mapped_column(SERIAL, primary_key=True)
    object_id: Mapped[int] = mapped_column(ForeignKey("objects.id", ondelete="CASCADE"))
    kind: Mapped[ApprovalKind]
    state: Mapped[ApprovalState] = mapped_column(default=ApprovalState.PENDING)
    message: Mapped[str]
    size_bytes: Mapped[int | None]
    rows: Mapped[int | None]
    chunk_id: Mapped[int | None]
    """Of a sweep."""
    verification_cause: Mapped[VerificationCause | None]
    created_at: Mapped[float]
    decided_at: Mapped[float | None]
    decided_by: Mapped[str | None]

    object: Mapped[StreamObject] = relationship()


class Verification(Base):
    __tablename__ = "verifications"
    __table_args__ = (Index(None, "object_id"), Index(None, "state"), NEVER_REUSE_IDS)

    id: Mapped[int] = mapped_column(SERIAL, primary_key=True)
    object_id: Mapped[int] = mapped_column(ForeignKey("objects.id", ondelete="CASCADE"))
    state: Mapped[VerificationState] = mapped_column(default=VerificationState.PENDING)
    cause: Mapped[VerificationCause]
    repair: Mapped[bool]
    partitions: Mapped[int | None]
    """Once it is set, the reader notes the keys that change."""
    generation: Mapped[int | None]
    restarts: Mapped[int] = mapped_column(default=0)
    is_outdated: Mapped[bool] = mapped_column(default=False)
    """The object has been backfilled, truncated or altered since, so what it found can no longer be mended."""
    holdup: Mapped[str | None]
    error: Mapped[Json | None]

    estimated_rows: Mapped[int] = mapped_column(default=0)
    source_rows: Mapped[int] = mapped_column(default=0)
    destination_rows: Mapped[int] = mapped_column(default=0)
    changing_rows: Mapped[int] = mapped_column(default=0)
    kept_rows: Mapped[int] = mapped_column(default=0)
    suspects: Mapped[int] = mapped_column(default=0)
    missing: Mapped[int] = mapped_column(default=0)
    extra: Mapped[int] = mapped_column(default=0)
    different: Mapped[int] = mapped_column(default=0)
    repaired: Mapped[int] = mapped_column(default=0)

    created_at: Mapped[float]
    started_at: Mapped[float | None]
    finished_at: Mapped[float | None]

    object: Mapped[StreamObject] = relationship()


class StoredDigests(Base):
    """They go when their verification ends."""

    __tablename__ = "digests"
    __table_args__ = (Index(None, "verification_id", "side", "partition"),)

    id: Mapped[int] = mapped_column(SERIAL, primary_key=True)
    verification_id: Mapped[int] = mapped_column(ForeignKey("verifications.id", ondelete="CASCADE"))
    side: Mapped[Side]
    partition: Mapped[int]
    chunk_id: Mapped[int | None]
    data: Mapped[bytes] = mapped_column(LargeBinary)


class Difference(Base):
    __tablename__ = "differences"
    __table_args__ = (Index(None, "verification_id"), NEVER_REUSE_IDS)

    id: Mapped[int] = mapped_column(SERIAL, primary_key=True)
    verification_id: Mapped[int] = mapped_column(ForeignKey("verifications.id", ondelete="CASCADE"))
    key_hash: Mapped[str]
    key: Mapped[Json]
    sealed_source_key: Mapped[str | None]
    """It is not masked."""
    kind: Mapped[DifferenceKind | None]
    """Null while it is only a suspect."""
    rechecked_kind: Mapped[DifferenceKind | None]
    columns: Mapped[list[Any]] = mapped_column(default=list)
    is_repaired: Mapped[bool] = mapped_column(default=False)
