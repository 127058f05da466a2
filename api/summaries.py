"""/api/v1/overview and /api/v1/streams/{name}/summary"""

from typing import Annotated, Any

from fastapi import Query
from sqlalchemy import select

from tailrace.api.context import Context
from tailrace.api.paging import Page, Pager, Search, by_name, containing, one_of
from tailrace.api.routing import new_router
from tailrace.models.tables import Stream, StreamState
from tailrace.services import streams
from tailrace.services.watching.summaries import StreamSummary, summary_of

router = new_router("monitoring")


@router.get("/overview", response_model=Page[StreamSummary])
def list_summaries(
    context: Context,
    pager: Annotated[Pager, by_name(Stream, state=Stream.state)],
    q: Search = None,
    state: Annotated[list[StreamState] | None, Query()] = None,
) -> Any:
    """Each stream's summary."""
    query = select(Stream).where(*containing(Stream.name, q), *one_of(Stream.state, state))
    with context.database.read() as session:
        return pager.page(
            session, query, lambda each: summary_of(session, each, context.control.settings.watch_seconds)
        )


@router.get("/streams/{name}/summary")
def get_summary(context: Context, name: str) -> StreamSummary:
    """Its freshness, its throughput, its backfills' progress and its problems."""
    with context.database.read() as session:
        return summary_of(session, streams.get(session, name), context.control.settings.watch_seconds)
