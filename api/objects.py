"""/api/v1/streams/{name}/objects"""

from datetime import datetime
from typing import Literal, Self

from fastapi import APIRouter
from pydantic import BaseModel, Field

from tailrace.api.context import Context
from tailrace.api.paging import DEFAULT_LIMIT, Cursor, Limit, Page, key_of, page_of
from tailrace.core.errors import Problem
from tailrace.core.refusals import InvalidError
from tailrace.core.schema import Json
from tailrace.models import object_states, stream_states
from tailrace.models.tables import BackfillState, ChunkState, Stream, StreamObject
from tailrace.services import objects, streams

router = APIRouter(prefix="/streams/{name}/objects", tags=["objects"])

ObjectState = Literal["pending", "flowing", "parked", "left_out"]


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
    state: ObjectState
    destination_table: str | None
    key: list[str] | None
    columns: dict[str, str] | None = Field(description="Each source column's name in the destination.")
    exclude_columns: list[str]
    generation: int | None
    backfill: BackfillView
    changes: int = Field(description="Rows written from the log.")
    last_change_at: datetime | None
    unconverted_values: int
    holdup: str | None
    error: Problem | None
    warnings: list[Problem]

    @classmethod
    def of(cls, stream: Stream, item: StreamObject) -> Self:
        backfill = {
            **_fields(item, "rows_done estimated_rows chunks_done rows_per_second eta_seconds"),
            **_fields(item, "state started_at completed_at error", prefix="backfill_"),
        }
        return cls.model_validate(
            {
                **_fields(item, "name destination_table generation changes last_change_at unconverted_values"),
                **_fields(item, "holdup error warnings"),
                "state": _state(item),
                "key": item.definition and item.definition["key"],
                "columns": item.placement and item.placement["columns"],
                "exclude_columns": stream.settings["tables"].get(item.name, {}).get("exclude_columns", []),
                "backfill": backfill,
            }
        )


class ChunkView(BaseModel):
    id: int
    state: ChunkState
    bounds: Json | None
    rows: int
    attempts: int
    started_at: datetime | None
    completed_at: datetime | None


def _fields(item: StreamObject, names: str, prefix: str = "") -> Json:
    return {name: getattr(item, prefix + name) for name in names.split()}


def _state(item: StreamObject) -> ObjectState:
    if item.backfill_state is BackfillState.UNSUPPORTED:
        return "left_out"
    if item.parked:
        return "parked"
    return "flowing" if item.flowing else "pending"


@router.get("")
def list_objects(context: Context, name: str, cursor: Cursor = None, limit: Limit = DEFAULT_LIMIT) -> Page[ObjectView]:
    with context.database.read() as session:
        stream = streams.get(session, name)
        found = objects.page(session, stream, key_of(cursor), limit + 1)
        return page_of([ObjectView.of(stream, item) for item in found], limit, lambda view: view.name)


# A table's name can hold a slash, hence `:path`.
@router.post("/{object:path}/backfill/start")
def start_backfill(context: Context, name: str, object: str) -> ObjectView:
    """Goes on with a stopped backfill, or else begins a new one, which also brings a parked object back."""
    with context.database.write() as session:
        stream = streams.get(session, name)
        stream_states.require_started(stream)
        item = objects.get(session, stream, object)
        object_states.request_backfill(session, stream, item)
        return ObjectView.of(stream, item)


@router.post("/{object:path}/backfill/stop")
def stop_backfill(context: Context, name: str, object: str) -> ObjectView:
    """Finished chunks are kept, and changes go on flowing."""
    with context.database.write() as session:
        stream = streams.get(session, name)
        item = objects.get(session, stream, object)
        object_states.stop_backfill(item)
        return ObjectView.of(stream, item)


@router.get("/{object:path}/backfill/chunks")
def list_chunks(
    context: Context, name: str, object: str, cursor: Cursor = None, limit: Limit = DEFAULT_LIMIT
) -> Page[ChunkView]:
    after = key_of(cursor) or "0"
    if not after.isdecimal() or len(after) > 18:
        raise InvalidError("invalid_request", "cursor: not one of this list's.", "Pass the last page's `next`.")
    with context.database.read() as session:
        item = objects.get(session, streams.get(session, name), object)
        found = objects.chunk_page(session, item, int(after), limit + 1)
        views = [ChunkView.model_validate(chunk, from_attributes=True) for chunk in found]
        return page_of(views, limit, lambda view: view.id)


@router.get("/{object:path}")
def get_object(context: Context, name: str, object: str) -> ObjectView:
    with context.database.read() as session:
        stream = streams.get(session, name)
        return ObjectView.of(stream, objects.get(session, stream, object))


@router.patch("/{object:path}")
def change_object(context: Context, name: str, object: str, patch: Json) -> ObjectView:
    """A JSON merge patch of the object's entry in the stream's `tables`."""
    with context.database.write() as session:
        stream = streams.get(session, name)
        item = objects.get(session, stream, object)
        objects.change(session, stream, item, patch)
        return ObjectView.of(stream, item)


@router.delete("/{object:path}", status_code=204)
def delete_object(context: Context, name: str, object: str) -> None:
    """Adds the table to the stream's `exclude`. Its destination table stays."""
    with context.database.write() as session:
        stream = streams.get(session, name)
        objects.remove(session, stream, objects.get(session, stream, object))
