"""Every error as an RFC 9457 document, with a stable `code` and a `fix`."""

import json
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tailrace.api import console
from tailrace.api.limits import MalformedError, TooLargeError
from tailrace.core import refusals
from tailrace.core.errors import ControlUnavailableError, Problem, problem_of
from tailrace.services.documents import invalid_fields

_STATUSES = {
    MalformedError: 400,
    refusals.UnauthenticatedError: 401,
    refusals.ForbiddenError: 403,
    refusals.NotFoundError: 404,
    refusals.ConflictError: 409,
    refusals.StaleError: 412,
    TooLargeError: 413,
    refusals.InvalidError: 422,
    refusals.ThrottledError: 429,
    refusals.UnavailableError: 503,
}
DATABASE_AWAY = Problem(code="database_unavailable", message="The control database cannot be reached.", fix="Retry.")
_SEND_JSON = "Send a JSON object, with Content-Type: application/json."


class ErrorDocument(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    code: str
    fix: str
    problems: Sequence[Problem] = ()
    """Each cause, where there are several or one has SQL."""


def error_response(
    status: int, problem: Problem, causes: Sequence[Problem] = (), headers: Mapping[str, str] | None = None
) -> Response:
    title = HTTPStatus(status).phrase
    document = ErrorDocument(
        title=title, status=status, detail=problem.message, code=problem.code, fix=problem.fix, problems=list(causes)
    )
    return Response(json.dumps(document.model_dump()), status, headers, "application/problem+json")


def _as_typed(error: Mapping[str, Any], body: Any) -> Mapping[str, Any]:
    """Names the field as the user wrote it: `port`, not `body.postgresql.port`."""
    if error["loc"][0] == "query":
        # Not `state.0`, for a parameter that can be repeated.
        return {**error, "loc": error["loc"][1:2]}
    location = []
    for part in error["loc"][1:]:
        if isinstance(body, dict) and part not in body and part == body.get("type"):
            continue
        location.append(part)
        body = body[part] if isinstance(body, list) and isinstance(part, int) else _member(body, part)
    if error["type"] == "union_tag_not_found":
        return {"type": "missing", "loc": (*location, "type"), "msg": "Field required"}
    if error["type"] == "union_tag_invalid":
        return {**error, "loc": (*location, "type"), "msg": f"Input should be one of {error['ctx']['expected_tags']}"}
    return {**error, "loc": location}


def _member(document: object, name: object) -> object:
    return document.get(name) if isinstance(document, dict) else None


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(refusals.RefusedError)
    def refused(_: Request, error: refusals.RefusedError) -> Response:
        status = _STATUSES[type(error)]
        headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
        if isinstance(error, refusals.ThrottledError):
            headers["Retry-After"] = str(error.seconds)
        return error_response(status, error.problem, error.problems, headers)

    @app.exception_handler(ControlUnavailableError)
    def database_away(*_: object) -> Response:
        return error_response(503, DATABASE_AWAY, headers={"Retry-After": "2"})

    @app.exception_handler(ClientDisconnect)
    def abandoned(*_: object) -> Response:
        return Response(status_code=400)

    @app.exception_handler(RequestValidationError)
    def invalid(request: Request, error: RequestValidationError) -> Response:
        errors = error.errors()
        if errors[0]["type"] == "json_invalid":
            message = f"The body is not JSON: {errors[0]['ctx']['error']} at character {errors[0]['loc'][1]}."
            return error_response(400, Problem(code="invalid_json", message=message, fix=_SEND_JSON))
        if errors[0]["loc"] == ("body",) and not isinstance(error.body, dict):
            message = "The body is missing, or is not a JSON object."
            return error_response(422, Problem(code="invalid_request", message=message, fix=_SEND_JSON))
        return refused(request, invalid_fields(_as_typed(found, error.body) for found in errors))

    @app.exception_handler(HTTPException)
    def not_routed(request: Request, error: HTTPException) -> Response:
        if error.status_code == 404 and (page := console.page_for(request)):
            return page
        if error.status_code == 400:
            message = "The body is not JSON in UTF-8."
            return error_response(400, Problem(code="invalid_json", message=message, fix=_SEND_JSON))
        code = HTTPStatus(error.status_code).name.lower()
        problem = Problem(code=code, message="No route has this method and path.", fix="/openapi.json lists them.")
        return error_response(error.status_code, problem, headers=error.headers)

    @app.exception_handler(Exception)
    def unexpected(_: Request, error: Exception) -> Response:
        return error_response(500, problem_of(error))
