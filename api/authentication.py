"""Who a request comes from: a bearer token's holder, or a signed-in browser."""

import hmac

from fastapi import Request
from starlette.concurrency import run_in_threadpool

from tailrace.core.refusals import ForbiddenError, UnauthenticatedError
from tailrace.models.database import Database
from tailrace.services.access import sessions, tokens
from tailrace.services.access.actors import SERVER_TOKEN, Actor

COOKIE, CSRF_HEADER = "tailrace_session", "X-CSRF-Token"


async def authenticate(request: Request) -> Actor:
    database: Database = request.app.state.control.database
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    actor = None
    if scheme.lower() == "bearer":
        own = request.app.state.admin_token
        is_own = own is not None and _are_equal(token.strip(), own)
        actor = SERVER_TOKEN if is_own else await run_in_threadpool(tokens.actor_for, database, token.strip())
    elif secret := request.cookies.get(COOKIE):
        actor = await run_in_threadpool(_signed_in, database, secret)
        has_proof = _are_equal(request.headers.get(CSRF_HEADER, ""), sessions.csrf_token_for(secret))
        if actor is not None and request.method != "GET" and not has_proof:
            fix = f"Send the `csrf_token` of GET /api/v1/session as {CSRF_HEADER}."
            raise ForbiddenError("csrf_token_wrong", "A change made with a session needs its CSRF token.", fix)
    if actor is None:
        fix = "Send Authorization: Bearer with an API token, which `tailrace login` makes, or sign in."
        raise UnauthenticatedError("unauthorized", "The token or session is missing, wrong or has ended.", fix)
    return actor


def refuse_other_sites(request: Request) -> None:
    """For the routes that have no session to check, so that another site cannot sign a browser in as someone else."""
    if request.method != "GET" and request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise ForbiddenError("cross_site_request", "The request came from another site.", "Use Tailrace's own pages.")


def _signed_in(database: Database, secret: str) -> Actor | None:
    with database.read() as session:
        return sessions.actor_for(session, secret)


def _are_equal(header: str, secret: str) -> bool:
    return hmac.compare_digest(header.encode("latin-1"), secret.encode())
