"""Refuses what is too large, too deep or misspelt before anything parses it."""

import re
import zlib
from collections.abc import Collection
from itertools import accumulate

from fastapi import Request
from starlette.types import Message

from tailrace.core.config import advice_on
from tailrace.core.refusals import InvalidError, RefusedError

LARGEST_BODY_BYTES = 1 << 20
DEEPEST_BODY = 32


class TooLargeError(RefusedError):
    def __init__(self) -> None:
        super().__init__("body_too_large", "The body is over 1 MiB.", "Select tables by pattern, or send it in parts.")


class MalformedError(RefusedError):
    pass


def refuse_unstorable_address(request: Request) -> None:
    if "\0" in request.scope["path"] or b"%00" in request.scope["query_string"]:
        raise InvalidError("invalid_request", "The address has a NUL character.", "Leave it out.")


def refuse_unknown_parameters(request: Request, known: Collection[str]) -> None:
    """A misspelt `dry_run` or filter must not pass for none."""
    for name in request.query_params:
        if name not in known:
            message = f"?{name[:100]}: {advice_on(name, sorted(known))}"
            raise InvalidError("invalid_request", message, "Correct the parameter. /openapi.json lists them.")


async def with_bounded_body(request: Request, *, is_expected: bool) -> Request:
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > LARGEST_BODY_BYTES:
        raise TooLargeError
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > LARGEST_BODY_BYTES:
            raise TooLargeError
    if request.headers.get("content-encoding", "").lower() == "gzip" and body:
        body = _unzipped(body)
    if not is_expected and b"".join(body.split()) not in (b"", b"{}", b"null"):
        raise InvalidError("invalid_request", "This route takes no body.", "Give its options as ?name=value.")
    if _nests_too_deeply(bytes(body)):
        raise MalformedError("invalid_json", f"The body nests over {DEEPEST_BODY} levels deep.", "Send known fields.")
    unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

    async def replay() -> Message:
        return unread.pop() if unread else await request.receive()

    return Request(request.scope, replay)


def _unzipped(body: bytearray) -> bytearray:
    """Google's Java client compresses every body."""
    try:
        whole = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16).decompress(body, LARGEST_BODY_BYTES + 1)
    except zlib.error:
        raise MalformedError("invalid_json", "The body is not gzip, as its header says.", "Send it plain.") from None
    if len(whole) > LARGEST_BODY_BYTES:
        raise TooLargeError
    return bytearray(whole)


def _nests_too_deeply(body: bytes) -> bool:
    outside_strings = b"".join(body.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2])
    steps = (1 if mark in b"[{" else -1 for mark in re.sub(rb"[^\[\]{}]+", b"", outside_strings))
    return any(depth > DEEPEST_BODY for depth in accumulate(steps))
