"""The routes outside /api/v1: health, readiness and metrics."""

from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.responses import PlainTextResponse

from tailrace.api.context import Context
from tailrace.api.routing import ANYONE, new_router
from tailrace.services.loops import Health, Readiness
from tailrace.services.watching import metrics

router = new_router("server")


@router.get("/healthz", openapi_extra=ANYONE)
async def get_health() -> Health:
    """The process is alive."""
    return Health()


@router.get("/readyz", openapi_extra=ANYONE, responses={503: {"model": Readiness, "description": "Not ready"}})
async def get_readiness(request: Request, response: Response) -> Readiness:
    """Each of this process's parts has lately finished a round of its work."""
    readiness: Readiness = request.app.state.loops.readiness()
    response.status_code = 200 if readiness.status == "ok" else 503
    return readiness


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(
    context: Context, objects: Annotated[bool, Query(description="False leaves out each object's series.")] = True
) -> PlainTextResponse:
    """In Prometheus's text format, for the whole install."""
    text = context.read_now(lambda session: metrics.exposition(session, with_objects=objects))
    return PlainTextResponse(text, media_type="text/plain; version=0.0.4")
