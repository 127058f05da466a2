"""Going on after the log has broken off."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from tailrace.core.config import Config, Text
from tailrace.core.errors import Problem
from tailrace.core.forms import explained

Start = Literal["checkpoint", "next_available", "latest", "position"]
_STARTS = explained(
    checkpoint="Where the stream stopped. Refused unless the source still has the log from there.",
    next_available="The checkpoint if it can be read, or else the oldest position after it.",
    latest="Now. Whatever the log holds before that is skipped.",
    position="The one in `position`.",
)


class RecoverOptions(Config):
    start: Start = Field("next_available", description="Where to go on from.", json_schema_extra=_STARTS)
    position: Text | None = Field(None, description="As the source's own tools print it. It implies start: position.")
    backfill: bool = Field(True, description="Whether each object is backfilled and swept if changes are missing.")

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.position and "start" not in self.model_fields_set:
            self.start = "position"
        if (self.start == "position") != (self.position is not None):
            raise ValueError("start: position and `position` go together")
        return self


class RecoveryChoices(BaseModel):
    """Where a stream could go on from."""

    gap: Problem | None = Field(description="Why it cannot go on from its checkpoint. Null if it can.")
    checkpoint: str
    holds_checkpoint: bool = Field(description="Whether the source offers its log from there.")
    next_available: str | None = Field(description="Null if there is none before the latest.")
    latest: str
    obstacle: Problem | None = Field(None, description="What a person must do before any recovery.")


class MissingInterval(BaseModel):
    from_position: str
    from_time: datetime | None
    to_position: str
    to_time: datetime = Field(description="When the stream recovered; nothing later is missing.")


class Recovery(BaseModel):
    """How a stream went on."""

    at: datetime
    cause: Problem | None = Field(description="Null if the checkpoint could still be read.")
    position: str
    missing: MissingInterval | None = Field(description="The changes that were not read. Null if there are none.")
    backfills: bool
    verifies: bool = Field(description="After a failover, since commits that it lost may have been copied.")
    is_automatic: bool

    @property
    def summary(self) -> str:
        if self.missing is None:
            check = " Every object is verified, in case the source has lost commits." if self.verifies else ""
            return f"It goes on from {self.position}, and no change is missing.{check}"
        remedy = "Objects are backfilled again, and swept." if self.backfills else "Nothing is backfilled."
        return f"{missing_changes(self.missing)} {remedy}"


def missing_changes(interval: MissingInterval) -> str:
    since = f" ({interval.from_time:%Y-%m-%d %H:%M:%S} UTC)" if interval.from_time else ""
    until = f"{interval.to_position} (by {interval.to_time:%Y-%m-%d %H:%M:%S} UTC)"
    return f"The changes from {interval.from_position}{since} to {until} are missing from the log."
