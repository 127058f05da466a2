"""What a user says about what Tailrace may do by itself."""

from typing import Annotated, Literal

from pydantic import ByteSize, Field

from tailrace.core.config import Config, WholeSize
from tailrace.core.forms import explained

Size = Annotated[ByteSize, Field(ge=0, le=1 << 60), WholeSize]


class Policies(Config):
    on_schema_change: Literal["evolve", "park"] = Field(
        "evolve",
        json_schema_extra=explained(
            evolve="The destination follows, with a backfill or a rebuild where that is needed.",
            park="The table stops until someone resumes it.",
        ),
    )
    on_truncate: Literal["apply", "ignore"] = Field(
        "apply",
        json_schema_extra=explained(
            apply="A merged table loses the rows too, and an appended one gets an event.", ignore="The rows stay."
        ),
    )
    on_drop: Literal["keep_rows", "delete_rows"] = Field(
        "keep_rows",
        description="For a dropped table, and a dropped or detached partition.",
        json_schema_extra=explained(
            keep_rows="The rows stay, and the object says so.", delete_rows="They are deleted from the destination."
        ),
    )


class ApprovalLimits(Config):
    """Past these, work waits until a person approves it."""

    table_bytes: Size = Field(
        ByteSize(10 * 10**9), description="For a backfill, rebuild or verification that Tailrace itself starts."
    )
    sweep_rows: int = Field(100_000, ge=0, le=1 << 60, description="A sweep waits if it is past this and sweep_share.")
    sweep_share: float = Field(0.5, ge=0, le=1, description="Of the table's rows, from 0 to 1.")
    kept_rows: bool = Field(True, description="Whether a sweep of rows that were kept, or written by others, waits.")
    protected_tables: bool = Field(
        True, description="Whether a rebuild of a table with policy tags, row policies or grants of its own waits."
    )


class RecoveryPolicy(Config):
    auto: bool = Field(False, description="After a gap in the log, recover and backfill without being asked.")
    max_retained_log_bytes: Size = Field(
        ByteSize(0),
        description="Past this, Tailrace gives up its place in the log to save the source's disk. 0: never.",
    )


class VerifySchedule(Config):
    every_seconds: int = Field(0, ge=0, le=366 * 86_400, description="How often each object is verified. 0: never.")
    repair: bool = Field(False, description="Whether what is found is mended too.")
    in_doubt_seconds: int = Field(
        300,
        ge=0,
        le=366 * 86_400,
        description="An object whose rows may have changed unlogged, as by a cascade, is verified and repaired, "
        "at most this often, and at each `wait`. 0: never.",
    )
