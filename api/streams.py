"""/api/v1/streams"""

from typing import Annotated, Any

from fastapi import Query, Response
from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from tailrace.api.context import Context, IdempotencyKey, IfMatch, PathName
from tailrace.api.openapi import patch_of
from tailrace.api.paging import Page, Pager, Search, by_name, containing, one_of
from tailrace.api.routing import new_router
from tailrace.api.stream_schemas import StreamView, WholeStream
from tailrace.core.schema import Json
from tailrace.models.tables import Connection, Stream, StreamState
from tailrace.services import manifest, named, streams
from tailrace.services.documents import require_version
from tailrace.services.stream_settings import NewStream

router = new_router("streams", "/streams")

# How long a call waits for workers, so that its answer usually shows the outcome.
_DELETE_SECONDS = 20


@router.get("", response_model=Page[StreamView])
def list_streams(
    context: Context,
    pager: Annotated[Pager, by_name(Stream, state=Stream.state)],
    q: Search = None,
    state: Annotated[list[StreamState] | None, Query()] = None,
    connection: Annotated[str | None, Query(description="The name of its source or its destination.")] = None,
) -> Any:
    """Streams, with their settings and their state."""
    query = select(Stream).where(*containing(Stream.name, q), *one_of(Stream.state, state))
    if connection is not None:
        is_named = Connection.name == connection
        query = query.where(Stream.source.has(is_named) | Stream.destination.has(is_named))
    with context.database.read() as session:
        loaded = query.options(joinedload(Stream.checkpoint))
        return pager.page(session, loaded, StreamView.of)


@router.post("", status_code=201, response_model=StreamView)
def create_stream(context: Context, new: NewStream, idempotency_key: IdempotencyKey = None) -> Any:
    """Stores it. Nothing is made at either end until it is started."""

    def create(session: Session) -> StreamView:
        streams.create(session, new)
        return StreamView.of(streams.get(session, new.name))

    return context.create_once(idempotency_key, create)


@router.get("/{name}")
def get_stream(context: Context, name: str) -> StreamView:
    """Its settings, its state and its checkpoint."""
    with context.database.read() as session:
        return context.tagged(StreamView.of(streams.get(session, name)))


@router.put("/{name}", responses={201: {"model": StreamView}})
def put_stream(context: Context, name: PathName, _: WholeStream, if_match: IfMatch = None) -> StreamView:
    """Creates it, or replaces its settings. What is left out goes back to its default."""
    with context.writing() as session:
        require_version(named.find(session, Stream, name), if_match)
        change = manifest.put_stream(session, name, context.body)
        context.response.status_code = 201 if change.action == "create" else 200
        return context.tagged(StreamView.of(streams.get(session, name)))


@router.patch("/{name}", openapi_extra=patch_of(NewStream))
def change_stream(context: Context, name: str, patch: Json, if_match: IfMatch = None) -> StreamView:
    """A JSON merge patch. A running stream drains, and goes on with the new settings."""
    with context.writing() as session:
        require_version(stream := streams.get(session, name), if_match)
        streams.patch(session, stream, patch)
        return context.tagged(StreamView.of(stream))


@router.delete("/{name}", status_code=204, responses={202: {"model": StreamView, "description": "Not finished yet"}})
async def delete_stream(
    context: Context,
    name: str,
    force: Annotated[bool, Query(description="Leave what it made behind.")] = False,
    if_match: IfMatch = None,
) -> Response:
    """Drops what Tailrace made at the source, retrying until it can. Destination tables stay."""

    def begin(session: Session) -> str:
        require_version(stream := streams.get(session, name), if_match)
        streams.delete(session, stream, force=force)
        return stream.id

    def remaining(session: Session) -> StreamView | None:
        stream = session.get(Stream, stream_id)
        return None if stream is None else StreamView.of(stream)

    def has_outcome() -> bool:
        view = context.read_now(remaining)
        return view is None or view.error is not None

    stream_id = await context.write(begin)
    await context.poll(has_outcome, _DELETE_SECONDS)
    if view := await context.read(remaining):
        return Response(view.model_dump_json(), 202, media_type="application/json")
    return Response(status_code=204)
