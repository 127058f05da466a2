"""/api/v1/streams/{name}/events and history"""

from datetime import datetime
from functools import partial
from typing import Annotated, Any

from fastapi import Query
from pydantic import BaseModel, Field
from sqlalchemy import select

from tailrace.api.context import Context
from tailrace.api.paging import Page, Pager, Since, not_before, one_of, paged
from tailrace.api.routing import new_router
from tailrace.models.tables import Event, EventKind
from tailrace.services import streams
from tailrace.services.listing import Listing
from tailrace.services.watching.history import History, history_of

router = new_router("monitoring", "/streams/{name}")


class EventView(BaseModel):
    id: int
    at: datetime
    kind: EventKind
    object: str | None
    code: str | None = Field(description="Of the problem, if it is about one.")
    message: str
    actor: str | None = Field(description="Null for what Tailrace did by itself.")


@router.get("/events", response_model=Page[EventView])
def list_events(
    context: Context,
    name: str,
    pager: Annotated[Pager, paged(Listing(Event.id, {"at": Event.id}, "-at"))],
    kind: Annotated[list[EventKind] | None, Query()] = None,
    object: str | None = None,
    since: Since = None,
) -> Any:
    """What has happened to the stream, the latest first."""
    filters = (*one_of(Event.kind, kind), *one_of(Event.object, object), *not_before(Event.at, since))
    with context.database.read() as session:
        query = select(Event).where(Event.stream_id == streams.get(session, name).id, *filters)
        return pager.page(session, query, partial(EventView.model_validate, from_attributes=True))


@router.get("/history")
def get_history(
    context: Context, name: str, seconds: Annotated[float, Query(gt=0, le=1e9, description="How far back.")] = 3600
) -> History:
    """Throughput, freshness, latency and retained log over time. Past six hours, a point covers five minutes."""
    with context.database.read() as session:
        return history_of(session, streams.get(session, name), seconds, context.control.settings.watch_seconds)
