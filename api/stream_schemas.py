"""Streams as they are sent and shown."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field

from tailrace.core.config import Name
from tailrace.core.errors import Problem
from tailrace.core.recovery import Recovery
from tailrace.models import leases
from tailrace.models.database import now
from tailrace.models.events import session_of
from tailrace.models.tables import Stream, StreamState
from tailrace.services import streams
from tailrace.services.stream_settings import NewStream, StreamSettings


class WholeStream(StreamSettings):
    name: Name | None = None
    source: Name
    destination: Name


class CheckpointView(BaseModel):
    position: str = Field(description="All that was committed up to here is in the destination.")
    source_time: datetime | None
    lag_seconds: float | None = Field(description="From `source_time` until now: the stream's freshness.")
    saved_at: datetime
    retained_log_bytes: int | None = Field(description="What the source keeps for this stream, paused or not.")
    log_limit_used: float | None = Field(description="At 1 the source discards log that the stream needs.")
    log_measured_at: datetime | None
    log_error: Problem | None = Field(description="Why those two figures cannot be measured now.")
    gap: Problem | None = Field(description="Set if the log is known not to go on from here, until it is recovered.")


class Totals(BaseModel):
    """Since the stream was created. Rows that were sent twice count twice."""

    changes: int
    rows_backfilled: int
    bytes_written: int
    errors: int


class StreamView(NewStream):
    state: StreamState
    deleting: bool
    error: Problem | None
    holdup: str | None = Field(description="What the stream is waiting for, or retrying.")
    retry_at: datetime | None
    checkpoint: CheckpointView | None
    is_recovering: bool = Field(description="A recovery has been asked for, and is not done yet.")
    last_recovery: Recovery | None
    totals: Totals
    etag: str = Field(description="Changes with its settings, not with its state.")
    created_at: datetime
    updated_at: datetime

    @classmethod
    def of(cls, stream: Stream) -> Self:
        plain = (
            "state",
            "deleting",
            "error",
            "holdup",
            "retry_at",
            "last_recovery",
            "etag",
            "created_at",
            "updated_at",
        )
        fields = streams.document_of(stream) | {name: getattr(stream, name) for name in plain}
        fields["is_recovering"] = stream.recovery_request is not None
        totals = Totals.model_validate(stream, from_attributes=True)
        return cls.model_validate(fields | {"checkpoint": _checkpoint_of(stream), "totals": totals})


class StartedView(StreamView):
    warnings: list[Problem] = Field([], description="Those of the validation, if this start ran one.")


class CaughtUpView(StreamView):
    warnings: list[Problem] = Field([], description="Tables that are left out, not backfilled, or known to differ.")


class LeaseView(BaseModel):
    name: str
    queue: leases.Queue
    stream: str | None = Field(description="Null for a job's.")
    worker_id: str | None
    holder: str = Field(description="host:process id")
    token: int
    expires_at: datetime


def _checkpoint_of(stream: Stream) -> CheckpointView | None:
    if (stored := stream.checkpoint) is None:
        return None
    derived = {"position": stored.position["text"], "lag_seconds": stream.freshness_seconds(now(session_of(stream)))}
    fields = {name: getattr(stored, name) for name in CheckpointView.model_fields.keys() - derived.keys()}
    return CheckpointView.model_validate(fields | derived)
