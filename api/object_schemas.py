"""Objects as they are shown."""

from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import Select

from tailrace.core.chunks import ChunkKind
from tailrace.core.errors import Problem
from tailrace.core.schema import Json
from tailrace.models import approvals, sweeps
from tailrace.models.tables import BackfillState, ChunkState, Stream, StreamObject, VerificationState
from tailrace.services import objects


class BackfillView(BaseModel):
    state: BackfillState
    rows_done: int
    estimated_rows: int | None
    chunks_done: int
    rows_per_second: float | None
    eta_seconds: float | None
    started_at: datetime | None
    completed_at: datetime | None
    error: Problem | None


class ObjectView(BaseModel):
    name: str
    state: objects.ObjectState
    destination_table: str | None
    key: list[str] | None
    columns: dict[str, str] | None = Field(description="Each source column's name in the destination.")
    exclude_columns: list[str]
    write_mode: Literal["merge", "append"] | None = Field(description="A table with no key is always appended to.")
    generation: int | None
    backfill: BackfillView
    changes: int = Field(description="Rows written from the log.")
    bytes_written: int
    last_change_at: datetime | None
    latency_seconds: float | None = Field(description="From commit to acknowledgement, of its latest changes.")
    unconverted_values: int
    dead_letters: int = Field(description="Rows that the destination would not take. With any, it is incomplete.")
    rows_swept: int = Field(description="Deleted after truncates and backfills.")
    is_sweeping: bool = Field(description="Rows from before a truncate or a drop have yet to be deleted.")
    sweep_error: Problem | None = Field(description="Why they cannot be.")
    last_equal_at: datetime | None = Field(description="When a verification last found it equal to the source.")
    verification_state: VerificationState | None = Field(
        description="The last verdict, unless it was backfilled since."
    )
    approval_id: int | None = Field(description="Of one that it waits for.")
    holdup: str | None
    error: Problem | None
    warnings: list[Problem]


class ChunkView(BaseModel):
    id: int
    kind: ChunkKind
    state: ChunkState
    bounds: Json | None
    rows: int
    attempts: int
    started_at: datetime | None
    completed_at: datetime | None


_BACKFILL = {
    name: getattr(StreamObject, f"backfill_{name}", None) or getattr(StreamObject, name)
    for name in BackfillView.model_fields
}
_DERIVED: dict[str, Any] = {
    "state": objects.STATE,
    "is_sweeping": sweeps.HAS_TRUNCATE,
    "approval_id": approvals.PENDING_ID.scalar_subquery(),
    "key": StreamObject.definition["key"],
    "write_mode": StreamObject.definition["appends"],
    "columns": StreamObject.placement["columns"],
}
_OBJECT = {
    name: _DERIVED[name] if name in _DERIVED else getattr(StreamObject, name)
    for name in (*ObjectView.model_fields, "notices")
    if name not in ("backfill", "exclude_columns")
}


def shown(stream: Stream) -> Select[*tuple[Any, ...]]:
    """Columns, not entities: a table's stored definition is large, and a page has a thousand."""
    return objects.selected(stream).with_only_columns(*_OBJECT.values(), *_BACKFILL.values())


def view_of(tables: Json, row: Any) -> Json:
    """Has the form of an ObjectView, and can be sent as it is."""
    values = iter(row)
    view = dict(zip(_OBJECT, values, strict=False))
    view["backfill"] = backfill = dict(zip(_BACKFILL, values, strict=False))
    view["exclude_columns"] = tables.get(view["name"], {}).get("exclude_columns", [])
    view["warnings"] = [*(view.pop("notices") or ()), *view["warnings"]]
    if view["key"] is not None:
        view["write_mode"] = "append" if view["write_mode"] or not view["key"] else "merge"
    for fields, name in (
        (view, "last_change_at"),
        (view, "last_equal_at"),
        (backfill, "started_at"),
        (backfill, "completed_at"),
    ):
        fields[name] = fields[name] and datetime.fromtimestamp(fields[name], UTC)
    return view
