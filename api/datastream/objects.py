"""…/streams/{id}/objects"""

import re
from typing import Annotated

from sqlalchemy.orm import Session, defer

from tailrace.api.context import Context
from tailrace.api.datastream import homes
from tailrace.api.datastream.listing import Paged
from tailrace.api.datastream.object_views import view_of
from tailrace.api.datastream.routing import Id, Parent, body_of, new_router
from tailrace.api.datastream.translation.connectors import SOURCES
from tailrace.api.datastream.translation.event_filters import condition_of
from tailrace.api.datastream.translation.identifiers import IDENTIFIER, identified
from tailrace.api.datastream.translation.messages import OUTPUT, Message
from tailrace.api.datastream.translation.names import STREAMS, ResourceName
from tailrace.api.datastream.translation.objections import Objections
from tailrace.api.datastream.translation.scalars import text
from tailrace.api.datastream.translation.wording import in_googles_words
from tailrace.api.routing import VIEWER
from tailrace.core.refusals import NotFoundError
from tailrace.core.schema import Json
from tailrace.models import backfill_states, stream_states
from tailrace.models.tables import Stream, StreamObject
from tailrace.services import object_actions, objects

router = new_router(f"/{STREAMS}/{{id}}/objects")

LOOKUP = Message(parent=OUTPUT, sourceObjectIdentifier=IDENTIFIER)
START_BACKFILL = Message(object=OUTPUT, eventFilter=Message(sqlWhereClause=text))
STOP_BACKFILL = Message(object=OUTPUT)


@router.get("")
def list_stream_objects(context: Context, parent: Parent, id: Id, paging: Paged) -> Json:
    """They appear once the stream has started."""
    with context.database.read() as session:
        stream = homes.get(session, Stream, name := ResourceName(parent, STREAMS, id))
        query = objects.selected(stream).options(defer(StreamObject.definition), defer(StreamObject.placement))
        if after := paging.after("displayName"):
            query = query.where(StreamObject.name > after[0])
        found = session.scalars(query.order_by(StreamObject.name).limit(paging.size + 1)).all()
        views = [view_of(name, stream, item) for item in found]
        return paging.cut("streamObjects", views, "displayName", lambda view: [view["displayName"]])


@router.post(":lookup", openapi_extra=VIEWER)
def lookup_stream_object(context: Context, parent: Parent, id: Id, request: Annotated[Json, body_of(LOOKUP)]) -> Json:
    with context.database.read() as session:
        stream = homes.get(session, Stream, name := ResourceName(parent, STREAMS, id))
        identifier, objections = request.get("sourceObjectIdentifier", {}), Objections()
        wanted = identified(identifier, SOURCES[stream.source.type], objections, "sourceObjectIdentifier")
        objections.raise_any()
        return view_of(name, stream, objects.get(session, stream, str(wanted)))


@router.get("/{object_id}")
def get_stream_object(context: Context, parent: Parent, id: Id, object_id: str) -> Json:
    name = ResourceName(parent, STREAMS, id)
    with context.database.read() as session:
        return view_of(name, *_get(session, name, object_id))


@router.post("/{object_id}:startBackfillJob")
def start_backfill_job(
    context: Context, parent: Parent, id: Id, object_id: str, request: Annotated[Json, body_of(START_BACKFILL)]
) -> Json:
    name, clause, where = ResourceName(parent, STREAMS, id), request.get("eventFilter", {}).get("sqlWhereClause"), None
    if clause:
        # Parsing may first have to load its library, which other writers must not wait for.
        with context.database.read() as session:
            stream, item = _get(session, name, object_id)
            where = condition_of(clause, SOURCES[stream.source.type], item.name)
    with context.writing() as session, in_googles_words({"where": "eventFilter.sqlWhereClause"}):
        stream, item = _get(session, name, object_id)
        stream_states.require_started(stream)
        object_actions.start_backfill(stream, item, where)
        item.backfill_is_manual, item.backfill_where = True, clause or None
        return {"object": view_of(name, stream, item)}


@router.post("/{object_id}:stopBackfillJob", dependencies=[body_of(STOP_BACKFILL)])
def stop_backfill_job(context: Context, parent: Parent, id: Id, object_id: str) -> Json:
    with context.writing() as session:
        stream, item = _get(session, name := ResourceName(parent, STREAMS, id), object_id)
        stream_states.require_started(stream)
        backfill_states.stop(item)
        return {"object": view_of(name, stream, item)}


def _get(session: Session, name: ResourceName, object_id: str) -> tuple[Stream, StreamObject]:
    stream = homes.get(session, Stream, name)
    number = int(object_id) if re.fullmatch(r"[0-9]{1,18}", object_id) else 0
    if item := session.scalar(objects.selected(stream).where(StreamObject.id == number)):
        return stream, item
    message = f"Stream {stream.name} has no object with the id {object_id[:100]}."
    raise NotFoundError("object_not_found", message, "List its objects, or look one up by its table.")
