"""The routes outside /api/v1: health, readiness, metrics, and the page behind the set-up link."""

import base64
import hashlib
import re
from pathlib import Path
from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse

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


@router.get("/setup", openapi_extra=ANYONE, include_in_schema=False)
def get_setup_page() -> HTMLResponse:
    page = Path(__file__).with_name("setup.html").read_text()
    inline = re.findall(r"<(script|style)>(.*?)</\1>", page, re.DOTALL)
    digests = {tag: base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for tag, text in inline}
    allowed = "; ".join(f"{tag}-src 'sha256-{digest}'" for tag, digest in digests.items())
    policy = f"default-src 'none'; connect-src 'self'; form-action 'none'; frame-ancestors 'none'; {allowed}"
    return HTMLResponse(page, headers={"Content-Security-Policy": policy})
