"""/api/v1/streams/{name}/objects"""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import Query, Response
from pydantic_core import to_json
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from tailrace.api.context import Context, IfMatch
from tailrace.api.object_schemas import ChunkView, ObjectView, shown, view_of
from tailrace.api.openapi import patch_of
from tailrace.api.paging import Page, Pager, Search, containing, one_of, paged
from tailrace.api.routing import new_router
from tailrace.core.schema import Json
from tailrace.models import backfill_states, stream_states
from tailrace.models.tables import BackfillState, Chunk, ChunkState, Stream, StreamObject
from tailrace.services import object_actions, objects, streams
from tailrace.services.documents import require_version
from tailrace.services.listing import Listing
from tailrace.services.object_actions import BackfillChoice, PauseOptions
from tailrace.services.stream_settings import TableOptions

router = new_router("objects", "/streams/{name}/objects")

_SORTS = {
    "name": StreamObject.name,
    "state": objects.STATE,
    "backfill_state": StreamObject.backfill_state,
    "rows_done": StreamObject.rows_done,
    "estimated_rows": func.coalesce(StreamObject.estimated_rows, -1),
    "rows_per_second": func.coalesce(StreamObject.rows_per_second, -1.0),
    "changes": StreamObject.changes,
    "dead_letters": StreamObject.dead_letters,
    "last_equal_at": func.coalesce(StreamObject.last_equal_at, 0.0),
    "last_change_at": func.coalesce(StreamObject.last_change_at, 0.0),
}


@router.get("", response_model=Page[ObjectView])
def list_objects(
    context: Context,
    name: str,
    pager: Annotated[Pager, paged(Listing(StreamObject.name, _SORTS, "name", StreamObject.id))],
    q: Search = None,
    state: Annotated[list[objects.ObjectState] | None, Query()] = None,
    backfill_state: Annotated[list[BackfillState] | None, Query()] = None,
    has_problem: Annotated[bool | None, Query(description="Whether it needs a person, or is known to differ.")] = None,
) -> Any:
    """A stream's tables. They appear once it has started."""
    filters = (*one_of(objects.STATE, state), *one_of(StreamObject.backfill_state, backfill_state))
    with context.database.read() as session:
        stream = streams.get(session, name)
        query = shown(stream).where(
            *containing(StreamObject.name, q), *filters, *one_of(objects.has_problem(stream), has_problem)
        )
        page = pager.page(session, query, partial(view_of, stream.settings["tables"]))
    return Response(to_json(page), media_type="application/json")


# A table's name can hold a slash, hence `:path`.
@router.post("/{object:path}/backfill/start", response_model=ObjectView)
def start_backfill(context: Context, name: str, object: str, choice: BackfillChoice | None = None) -> Json:
    """Goes on with a stopped backfill, or begins a new one, which ends by deleting the rows that it did not find."""

    def start(stream: Stream, item: StreamObject) -> None:
        object_actions.start_backfill(stream, item, where := choice.where if choice else None)
        item.backfill_where = where

    return _act(context, name, object, start)


@router.post("/{object:path}/backfill/stop", response_model=ObjectView)
def stop_backfill(context: Context, name: str, object: str) -> Json:
    """Finished chunks are kept, and changes go on flowing."""
    return _act(context, name, object, lambda _, item: backfill_states.stop(item))


@router.post("/{object:path}/pause", response_model=ObjectView)
def pause_object(context: Context, name: str, object: str, options: PauseOptions | None = None) -> Json:
    """Its changes are skipped while the others flow, so resuming it takes a backfill."""
    return _act(context, name, object, partial(object_actions.pause, options=options or PauseOptions()))


@router.post("/{object:path}/resume", response_model=ObjectView)
def resume_object(context: Context, name: str, object: str) -> Json:
    """Brings back one that is paused or parked, or that has stopped its stream."""
    return _act(context, name, object, object_actions.resume)


@router.post("/{object:path}/rebuild", response_model=ObjectView)
def rebuild_object(context: Context, name: str, object: str) -> Json:
    """Fills a new table, with today's partitioning, and puts a view of it under the old name."""
    return _act(context, name, object, object_actions.rebuild)


@router.get("/{object:path}/backfill/chunks", response_model=Page[ChunkView])
def list_chunks(
    context: Context,
    name: str,
    object: str,
    pager: Annotated[Pager, paged(Listing(Chunk.id, {"id": Chunk.id}, "id"))],
    state: Annotated[list[ChunkState] | None, Query()] = None,
) -> Any:
    """The parts of its present backfill, and the sweeps that truncates have left to be done."""
    with context.database.read() as session:
        item = objects.get(session, streams.get(session, name), object)
        query = select(Chunk).where(
            Chunk.object_id == item.id, Chunk.verification_id.is_(None), *one_of(Chunk.state, state)
        )
        return pager.page(session, query, partial(ChunkView.model_validate, from_attributes=True))


@router.get("/{object:path}", response_model=ObjectView)
def get_object(context: Context, name: str, object: str) -> Json:
    """One table, by its name as schema.table. Its ETag is its stream's."""
    with context.database.read() as session:
        stream = streams.get(session, name)
        context.response.headers["ETag"] = stream.etag
        return _view(session, stream, objects.get(session, stream, object))


@router.patch("/{object:path}", response_model=ObjectView, openapi_extra=patch_of(TableOptions))
def change_object(context: Context, name: str, object: str, patch: Json, if_match: IfMatch = None) -> Json:
    """A JSON merge patch of the object's entry in the stream's `tables`."""
    with context.writing() as session:
        require_version(stream := streams.get(session, name), if_match)
        objects.change(session, stream, item := objects.get(session, stream, object), patch)
        context.response.headers["ETag"] = stream.etag
        return _view(session, stream, item)


@router.delete("/{object:path}", status_code=204)
def delete_object(context: Context, name: str, object: str, if_match: IfMatch = None) -> None:
    """Adds the table to the stream's `exclude`. Its destination table stays."""
    with context.writing() as session:
        require_version(stream := streams.get(session, name), if_match)
        objects.remove(session, stream, objects.get(session, stream, object))


def _act(context: Context, name: str, object: str, action: Callable[[Stream, StreamObject], None]) -> Json:
    with context.writing() as session:
        stream_states.require_started(stream := streams.get(session, name))
        action(stream, item := objects.get(session, stream, object))
        return _view(session, stream, item)


def _view(session: Session, stream: Stream, item: StreamObject) -> Json:
    return view_of(stream.settings["tables"], session.execute(shown(stream).where(StreamObject.id == item.id)).one())
