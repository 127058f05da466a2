"""What a request must pass before any route sees it: who is asking, their role, and then the limits."""

from collections.abc import Callable, Coroutine, Iterator
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool
from starlette.routing import Match
from starlette.types import Scope

from tailrace.api import limits
from tailrace.api.authentication import authenticate, refuse_other_sites
from tailrace.core.refusals import ForbiddenError
from tailrace.core.roles import Role
from tailrace.models.tables import Outcome
from tailrace.services.access import audit

ROLE_KEY, OPEN = "x-role", "anyone"
# For a route's `openapi_extra`. With none, a GET is for viewers and the rest for operators.
ANYONE = {ROLE_KEY: OPEN}
VIEWER = {ROLE_KEY: Role.VIEWER.value}
OPERATOR = {ROLE_KEY: Role.OPERATOR.value}
ADMIN = {ROLE_KEY: Role.ADMIN.value}


class GuardedRoute(APIRoute):
    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        """An escaped slash belongs to a name, so a table called `x/backfill/chunks` is not taken for a route."""
        _, has_name, after = self.path.partition(":path}")
        if has_name and not scope["raw_path"].endswith(after.encode()):
            return Match.NONE, {}
        return super().matches(scope)

    @property
    def takes_body(self) -> bool:
        return self.body_field is not None

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        by_method = Role.VIEWER if self.methods == {"GET"} else Role.OPERATOR
        self.openapi_extra = {ROLE_KEY: by_method.value, **(self.openapi_extra or {})}
        needed, parameters = self.openapi_extra[ROLE_KEY], set(_query_names(self.dependant))
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            limits.refuse_unstorable_address(request)
            if needed == OPEN:
                refuse_other_sites(request)
            actor = None if needed == OPEN else await authenticate(request)
            address = request.client.host[:64] if request.client else None
            request.state.deed = deed = audit.Deed(self.name, request.scope["path"], address, actor)
            try:
                if actor is not None and not actor.role.covers(Role(needed)):
                    message = f"This needs the role {needed}, and yours is {actor.role}."
                    raise ForbiddenError("forbidden", message, "Ask an admin for that role.")
                limits.refuse_unknown_parameters(request, parameters)
                return await handle(await limits.with_bounded_body(request, is_expected=self.takes_body))
            except ForbiddenError:
                if actor is not None:
                    await run_in_threadpool(_record_denial, request, deed)
                raise

        return guarded


def new_router(tag: str, prefix: str = "") -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=GuardedRoute)


def _query_names(dependant: Dependant) -> Iterator[str]:
    yield from (parameter.alias for parameter in dependant.query_params)
    for inner in dependant.dependencies:
        yield from _query_names(inner)


def _record_denial(request: Request, deed: audit.Deed) -> None:
    with request.app.state.control.database.write() as session:
        audit.record(session, deed, Outcome.DENIED)
