"""An application of its own, so that all under /v1 has Google's errors, and none of it is in /openapi.json."""

from fastapi import FastAPI
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from tailrace.api.datastream import locations, objects, operations, private_connections, profiles, streams
from tailrace.api.datastream.errors import handle_errors

RESOURCES = (locations, profiles, streams, objects, private_connections, operations)


def mount(outer: FastAPI) -> None:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state = outer.state
    app.add_middleware(_with_true_method)
    handle_errors(app)
    for resource in RESOURCES:
        app.include_router(resource.router)
    outer.mount("/v1", app)


def _with_true_method(app: ASGIApp) -> ASGIApp:
    """Java's own HTTP client cannot send a PATCH, so Google's sends a POST that says what it stands for."""

    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        is_patch = scope["method"] == "POST" and Headers(scope=scope).get("x-http-method-override") == "PATCH"
        await app({**scope, "method": "PATCH"} if is_patch else scope, receive, send)

    return wrapped
