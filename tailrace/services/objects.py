"""A stream's objects. They come from its selection, so changing one edits the stream."""

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from tailrace.core.refusals import NotFoundError
from tailrace.core.schema import Json
from tailrace.models.tables import Chunk, Stream, StreamObject
from tailrace.services import streams


def selected(stream: Stream) -> Select[StreamObject]:
    return select(StreamObject).where(StreamObject.stream_id == stream.id, ~StreamObject.deselected)


def get(session: Session, stream: Stream, name: str) -> StreamObject:
    if found := session.scalar(selected(stream).where(StreamObject.name == name)):
        return found
    fix = "List its objects. They are named schema.table, and appear once the stream has started."
    raise NotFoundError("object_not_found", f"Stream {stream.name} has no object {name}.", fix)


def page(session: Session, stream: Stream, after: str | None, limit: int) -> list[StreamObject]:
    query = selected(stream).where(StreamObject.name > (after or ""))
    return list(session.scalars(query.order_by(StreamObject.name).limit(limit)))


def chunk_page(session: Session, item: StreamObject, after: int, limit: int) -> list[Chunk]:
    query = select(Chunk).where(Chunk.object_id == item.id, Chunk.id > after)
    return list(session.scalars(query.order_by(Chunk.id).limit(limit)))


def change(session: Session, stream: Stream, item: StreamObject, patch: Json) -> None:
    streams.change(session, stream, {"tables": {item.name: patch}})


def remove(session: Session, stream: Stream, item: StreamObject) -> None:
    """Its destination table stays."""
    streams.change(session, stream, {"exclude": [*stream.settings["exclude"], item.name]})
