from functools import cache
from importlib.metadata import version

from fastapi import APIRouter, FastAPI
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tailrace.api import (
    alerts,
    approvals,
    audit,
    backfills,
    connection_types,
    connections,
    console,
    dead_letters,
    destination_tables,
    drafts,
    history,
    lifecycle,
    manifest,
    objects,
    openapi,
    recovery,
    session,
    status,
    streams,
    summaries,
    tokens,
    users,
    verifications,
    workers,
)
from tailrace.api.datastream import app as datastream
from tailrace.api.errors import ErrorDocument, handle_errors
from tailrace.services.control import Control
from tailrace.services.loops import Loops

_RESOURCES = (
    *(connection_types, connections, streams, lifecycle, destination_tables, objects, backfills, drafts, manifest),
    *(recovery, verifications, approvals),
    *(dead_letters, summaries, history, alerts, workers, session, users, tokens, audit),
)
_DESCRIPTION = "Each operation's `x-role` is the least role that may call it. Errors follow RFC 9457."
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer"}


def create_app(control: Control, loops: Loops, admin_token: str | None) -> FastAPI:
    app = routed_app()
    app.state.control, app.state.loops, app.state.admin_token = control, loops, admin_token
    return app


def routed_app() -> FastAPI:
    app = FastAPI(
        title="Tailrace",
        version=version("tailrace"),
        description=_DESCRIPTION,
        # FastAPI's own documentation pages load scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        separate_input_output_schemas=False,
        generate_unique_id_function=lambda route: route.name,
        responses={
            "4XX": {"model": ErrorDocument, "description": "Refused"},
            "5XX": {"description": "Failed; after a 503 the same request may succeed"},
        },
    )
    app.add_middleware(_with_headers)
    handle_errors(app)
    v1 = APIRouter(prefix="/api/v1")
    for resource in _RESOURCES:
        v1.include_router(resource.router)
    app.include_router(v1)
    app.include_router(status.router)
    datastream.mount(app)
    console.mount_assets(app)
    drafted = app.openapi
    app.openapi = cache(lambda: openapi.complete(drafted()))  # type: ignore[method-assign]
    return app


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        async def adding(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await app(scope, receive, adding)

    return wrapped
