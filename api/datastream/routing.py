"""Google's spellings of a request, ahead of the checks that every route has."""

import json
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Path, Query, Request, Response

from tailrace.api.datastream.translation.messages import Message, camel_case
from tailrace.api.datastream.translation.names import ANYWHERE, ID, LOCATION, PROJECT
from tailrace.api.datastream.translation.objections import Objections, invalid
from tailrace.api.limits import MalformedError
from tailrace.api.routing import GuardedRoute
from tailrace.core.config import in_words
from tailrace.core.schema import Json

Project = Annotated[str, Path(pattern=f"^{PROJECT}$"), in_words("a project's ID")]
_LOCATION_RULE = in_words("a location's ID, such as us-central1")
ID_RULE = in_words("up to 63 letters, digits, _ and -, beginning with a letter or digit")
Id = Annotated[str, Path(pattern=f"^{ID}$"), ID_RULE]

PARENT = "/projects/{project}/locations/{location}"
# They ask for a layout, or name someone for Google's quotas.
_WITHOUT_MEANING = ("prettyPrint", "$prettyPrint", "$.xgafv", "quotaUser")


class GoogleRoute(GuardedRoute):
    @property
    def takes_body(self) -> bool:
        return bool(self.methods and self.methods & {"POST", "PATCH"})

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def respelt(request: Request) -> Response:
            given = request.query_params.multi_items()
            kept = [(camel_case(name), value) for name, value in given if value and name not in _WITHOUT_MEANING]
            return await handle(Request({**request.scope, "query_string": urlencode(kept).encode()}, request.receive))

        return respelt


async def _as_json(
    alt: Literal["json"] = "json",
    _: Annotated[Literal["json", "json;enum-encoding=int"], Query(alias="$alt")] = "json",
) -> None:
    """Enums are always answered by name, which every client reads."""


def new_router(collection: str = "", prefix: str = PARENT) -> APIRouter:
    return APIRouter(prefix=prefix + collection, route_class=GoogleRoute, dependencies=[Depends(_as_json)])


async def _parent(project: Project, location: Annotated[str, Path(pattern=f"^{LOCATION}$"), _LOCATION_RULE]) -> str:
    return f"projects/{project}/locations/{location}"


async def _wide_parent(
    project: Project, location: Annotated[str, Path(pattern=f"^({LOCATION}|{ANYWHERE})$"), _LOCATION_RULE]
) -> str:
    return await _parent(project, location)


def new_id(parameter: str) -> Any:
    async def chosen(given: Annotated[str, Query(alias=parameter, pattern=f"^{ID}$"), ID_RULE]) -> str:
        return given

    return Depends(chosen)


def body_of(message: Message) -> Any:
    """Google reads a body as JSON whatever its Content-Type, and none as an empty one."""

    async def read(request: Request) -> Json:
        try:
            given = json.loads(content) if (content := await request.body()).strip() else {}
        except json.JSONDecodeError as error:
            cause = f"The body is not JSON: {error.msg} at character {error.pos}."
            raise MalformedError("invalid_json", cause, "Send a JSON object.") from None
        except ValueError:
            raise invalid("", "is not JSON in UTF-8.", "Send a JSON object.") from None
        found = message.read({} if given is None else given, objections := Objections())
        objections.raise_any()
        return message.without("output", found)

    return Depends(read)


Parent = Annotated[str, Depends(_parent)]
WideParent = Annotated[str, Depends(_wide_parent)]
"""For a list, which may span a project's locations."""
