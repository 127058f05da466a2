"""What a request must pass before any route sees it: the bearer token, then the limit on its size."""

import hmac

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tailrace.api.errors import error_response
from tailrace.core.errors import Problem

OPEN_PATHS = ("/healthz", "/openapi.json")
_LARGEST_BODY_BYTES = 1 << 20
_UNAUTHORIZED = Problem(
    code="unauthorized",
    message="The bearer token is missing or wrong.",
    fix="Send Authorization: Bearer with the server's TAILRACE_ADMIN_TOKEN, or the admin.token in its data folder.",
)
_TOO_LARGE = Problem(code="body_too_large", message="The body is over 1 MiB.", fix="Select tables by pattern.")


class Gate:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in OPEN_PATHS:
            await self._app(scope, receive, send)
        elif not self._is_authorized(Headers(scope=scope)):
            await error_response(401, _UNAUTHORIZED, headers={"WWW-Authenticate": "Bearer"})(scope, receive, send)
        elif (messages := await _read_body(receive)) is None:
            await error_response(413, _TOO_LARGE)(scope, receive, send)
        else:

            async def replay() -> Message:
                return messages.pop(0) if messages else await receive()

            await self._app(scope, replay, send)

    def _is_authorized(self, headers: Headers) -> bool:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(token.strip().encode("latin-1"), self._token)


async def _read_body(receive: Receive) -> list[Message] | None:
    messages: list[Message] = []
    size = 0
    while not messages or messages[-1].get("more_body"):
        messages.append(await receive())
        size += len(messages[-1].get("body", b""))
        if size > _LARGEST_BODY_BYTES:
            return None
    return messages
