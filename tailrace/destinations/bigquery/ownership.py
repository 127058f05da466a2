"""A table has one writer, named in its labels."""

from google.cloud import bigquery

from tailrace.core.errors import COPY_AGAIN, ObjectError, Problem
from tailrace.core.identity import StreamIdentity
from tailrace.core.schema import Json
from tailrace.destinations.bigquery.errors import table_replaced
from tailrace.destinations.bigquery.names import full_name

STREAM_LABEL, WRITER_LABEL, GENERATION_LABEL = "tailrace_stream", "tailrace_stream_id", "tailrace_generation"
CREATED_LABEL = "tailrace_created"
VERSION_LABEL, REPLACED_LABEL = "tailrace_version", "tailrace_replaced"
CURRENT_LABEL = "tailrace_current_from"
"""On an appended table, the generation of its last whole backfill that followed a gap."""


def is_labelled(placement: Json) -> bool:
    """If not, Tailrace only ever reads the table's definition and appends to it."""
    return bool(placement.get("labelled", True))


def labels(stream: StreamIdentity, generation: int) -> dict[str, str]:
    return {STREAM_LABEL: stream.name.lower(), WRITER_LABEL: stream.id, GENERATION_LABEL: str(generation)}


def last_generation(existing: bigquery.Table | bigquery.table.TableListItem) -> int | None:
    last = existing.labels.get(GENERATION_LABEL, "")
    return int(last) if last.isdecimal() else None


def creation_of(existing: bigquery.Table) -> str | None:
    return existing.created.isoformat() if existing.created else None


def taken(existing: bigquery.Table, stream: StreamIdentity, placement: Json) -> Problem | None:
    if existing.labels.get(WRITER_LABEL, stream.id) == stream.id:
        return None
    return Problem(
        code="destination_table_taken",
        message=f"{full_name(placement)} is written by another stream, {existing.labels.get(STREAM_LABEL)}.",
        fix=f"Choose another table. If that stream is gone, remove the table's {WRITER_LABEL} label.",
    )


def outdated(existing: bigquery.Table, placement: Json) -> Problem | None:
    """After a restore of the control database, a placement may be from before a rebuild."""
    if REPLACED_LABEL not in existing.labels and not (
        existing.table_type == "VIEW" and WRITER_LABEL in existing.labels
    ):
        return None
    return Problem(
        code="destination_table_outdated", message=f"{full_name(placement)} has been rebuilt.", fix=COPY_AGAIN
    )


def require_ours(existing: bigquery.Table, stream: StreamIdentity, placement: Json) -> None:
    if not is_labelled(placement):
        if creation_of(existing) != placement["created"]:
            raise table_replaced(full_name(placement), "was replaced")
    elif existing.labels.get(WRITER_LABEL) != stream.id:
        raise table_replaced(full_name(placement), f"was replaced, or lost its {WRITER_LABEL} label")
    if problem := outdated(existing, placement):
        raise ObjectError(problem)
