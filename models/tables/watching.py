"""What has happened to streams, and who has been told."""

from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from tailrace.models.tables.base import NEVER_REUSE_IDS, SERIAL, Base
from tailrace.models.tables.replication import Revised


class EventKind(StrEnum):
    CREATED = "created"
    EDITED = "edited"
    STARTED = "started"
    RUNNING = "running"
    PAUSING = "pausing"
    PAUSED = "paused"
    RESUMED = "resumed"
    FAILED = "failed"
    FAILED_PERMANENTLY = "failed_permanently"
    COMPLETED = "completed"
    DELETING = "deleting"
    TASK_TAKEN_OVER = "task_taken_over"
    OBJECT_ADDED = "object_added"
    OBJECT_REMOVED = "object_removed"
    OBJECT_LEFT_OUT = "object_left_out"
    OBJECT_PARKED = "object_parked"
    OBJECT_PAUSED = "object_paused"
    OBJECT_RESUMED = "object_resumed"
    SCHEMA_CHANGED = "schema_changed"
    TRUNCATED = "truncated"
    HEALING = "healing"
    SWEPT = "swept"
    REBUILT = "rebuilt"
    GAP_FOUND = "gap_found"
    RECOVERED = "recovered"
    APPROVAL_NEEDED = "approval_needed"
    APPROVAL_DECIDED = "approval_decided"
    VERIFIED = "verified"
    VERIFICATION_FAILED = "verification_failed"
    COLUMNS_RESTORED = "columns_restored"
    TABLE_PREPARED = "table_prepared"
    ROWS_REJECTED = "rows_rejected"
    DEAD_LETTERS_RETRIED = "dead_letters_retried"
    DEAD_LETTERS_DISCARDED = "dead_letters_discarded"
    BACKFILL_REQUESTED = "backfill_requested"
    BACKFILL_STOPPED = "backfill_stopped"
    BACKFILL_FAILED = "backfill_failed"
    BACKFILL_COMPLETED = "backfill_completed"
    ALERT_RAISED = "alert_raised"
    ALERT_RESOLVED = "alert_resolved"


class Event(Base):
    __tablename__ = "events"
    __table_args__ = (Index(None, "stream_id", "id"), Index(None, "at"), NEVER_REUSE_IDS)

    id: Mapped[int] = mapped_column(SERIAL, primary_key=True)
    stream_id: Mapped[str] = mapped_column(ForeignKey("streams.id", ondelete="CASCADE"))
    at: Mapped[float]
    kind: Mapped[EventKind]
    object: Mapped[str | None]
    code: Mapped[str | None]
    message: Mapped[str]
    actor: Mapped[str | None]
    """None for what Tailrace did by itself."""


class Sample(Base):
    """A stream's counters at the end of one step of time, and the worst of its gauges during it."""

    __tablename__ = "samples"

    stream_id: Mapped[str] = mapped_column(ForeignKey("streams.id", ondelete="CASCADE"), primary_key=True)
    is_coarse: Mapped[bool] = mapped_column(primary_key=True)
    began_at: Mapped[float] = mapped_column(primary_key=True)
    measured_at: Mapped[float]
    changes: Mapped[int]
    rows_backfilled: Mapped[int]
    bytes_written: Mapped[int]
    errors: Mapped[int]
    freshness_seconds: Mapped[float | None]
    latency_seconds: Mapped[float | None]
    retained_log_bytes: Mapped[int | None]


class AlertKind(StrEnum):
    STREAM_FAILED = "stream_failed"
    STREAM_LAGGING = "stream_lagging"
    LOG_PILING_UP = "log_piling_up"
    LOG_EXPIRING = "log_expiring"
    LOG_UNMEASURED = "log_unmeasured"
    BACKFILL_STALLED = "backfill_stalled"
    OBJECTS_STOPPED = "objects_stopped"
    OBJECTS_LEFT_OUT = "objects_left_out"
    OBJECTS_INCOMPLETE = "objects_incomplete"
    OBJECTS_DIFFER = "objects_differ"
    APPROVAL_NEEDED = "approval_needed"
    CLEANUP_STUCK = "cleanup_stuck"
    NO_WORKER = "no_worker"


class Alert(Base):
    """It outlives its stream, so that its end can still be announced."""

    __tablename__ = "alerts"
    __table_args__ = (Index(None, "resolved_at"), NEVER_REUSE_IDS)

    id: Mapped[int] = mapped_column(SERIAL, primary_key=True)
    kind: Mapped[AlertKind]
    subject: Mapped[str]
    """A stream's id, or the names of pools."""
    stream: Mapped[str | None]
    message: Mapped[str]
    fix: Mapped[str]
    objects: Mapped[list[Any]]
    raised_at: Mapped[float]
    resolved_at: Mapped[float | None]
    resolution: Mapped[str | None]
    """An alert also ends when its stream is paused or deleted, which is not the same as mended."""


class AlertChannel(Revised, Base):
    __tablename__ = "alert_channels"
    noun = "alert channel"

    service: Mapped[str]
    encrypted_secrets: Mapped[str]
    streams: Mapped[list[Any]]
    repeat_seconds: Mapped[float]
    last_sent_at: Mapped[float | None]
    last_error: Mapped[str | None]


class Delivery(Base):
    """When a channel is next to hear of an alert. The row goes once it has heard of the alert's end."""

    __tablename__ = "deliveries"

    alert_id: Mapped[int] = mapped_column(ForeignKey("alerts.id", ondelete="CASCADE"), primary_key=True)
    channel_id: Mapped[str] = mapped_column(ForeignKey("alert_channels.id", ondelete="CASCADE"), primary_key=True)
    due_at: Mapped[float]
    sending_until: Mapped[float] = mapped_column(default=0.0)
    """Keeps other schedulers off while one sends."""
    sent: Mapped[int] = mapped_column(default=0)
    failures: Mapped[int] = mapped_column(default=0)

    alert: Mapped[Alert] = relationship(lazy="joined")
    channel: Mapped[AlertChannel] = relationship(lazy="joined")
