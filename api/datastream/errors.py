"""Errors in Google's shape: as a reply, and inside an operation."""

import json
from collections.abc import Mapping, Sequence
from enum import Enum

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tailrace.api.errors import DATABASE_AWAY
from tailrace.api.limits import MalformedError, TooLargeError
from tailrace.core import refusals
from tailrace.core.errors import ControlUnavailableError, Problem, problem_of
from tailrace.core.schema import Json
from tailrace.services.documents import invalid_fields


class Code(Enum):
    """gRPC's number, and the HTTP status that stands for it."""

    CANCELLED = (1, 499)
    INVALID_ARGUMENT = (3, 400)
    DEADLINE_EXCEEDED = (4, 504)
    NOT_FOUND = (5, 404)
    ALREADY_EXISTS = (6, 409)
    PERMISSION_DENIED = (7, 403)
    RESOURCE_EXHAUSTED = (8, 429)
    FAILED_PRECONDITION = (9, 400)
    ABORTED = (10, 409)
    INTERNAL = (13, 500)
    UNAVAILABLE = (14, 503)
    UNAUTHENTICATED = (16, 401)


_CODES: dict[type[Exception], Code] = {
    **dict.fromkeys((MalformedError, TooLargeError, refusals.InvalidError), Code.INVALID_ARGUMENT),
    refusals.UnauthenticatedError: Code.UNAUTHENTICATED,
    refusals.ForbiddenError: Code.PERMISSION_DENIED,
    refusals.NotFoundError: Code.NOT_FOUND,
    refusals.ConflictError: Code.FAILED_PRECONDITION,
    refusals.StaleError: Code.ABORTED,
    refusals.ThrottledError: Code.RESOURCE_EXHAUSTED,
    refusals.UnavailableError: Code.UNAVAILABLE,
}
_EXISTS = ("name_taken", "operation_deleted")
_NO_ROUTE = Problem(
    code="not_found",
    message="No method of the Datastream API has this verb and path.",
    fix="Paths begin with /v1/projects/PROJECT/locations/LOCATION.",
)
# That document describes the native API alone.
_NATIVE_ADVICE = " /openapi.json lists them."


def status_of(code: Code, problem: Problem, causes: Sequence[Problem] = ()) -> Json:
    """A google.rpc.Status. Terraform prints only an operation's details, so they repeat the message."""
    fix = problem.fix.removesuffix(_NATIVE_ADVICE)
    facts = {name: text for name, text in {"message": problem.message, "fix": fix, "sql": problem.sql}.items() if text}
    details = [_detail("ErrorInfo", reason=problem.code.upper(), domain="tailrace", metadata=facts)]
    if violations := [{"field": cause.field, "description": cause.message} for cause in causes if cause.field]:
        details.append(_detail("BadRequest", fieldViolations=violations))
    return {"code": code.value[0], "message": f"{problem.message} {fix}".strip(), "details": details}


def status_of_error(error: Exception) -> Json:
    causes = error.problems if isinstance(error, refusals.RefusedError) else ()
    return status_of(_code_of(error), problem_of(error), causes)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(refusals.RefusedError)
    def refused(_: Request, error: refusals.RefusedError) -> Response:
        headers = {"WWW-Authenticate": "Bearer"} if isinstance(error, refusals.UnauthenticatedError) else {}
        return _response(_code_of(error), error.problem, error.problems, headers)

    @app.exception_handler(ControlUnavailableError)
    def database_away(*_: object) -> Response:
        return _response(Code.UNAVAILABLE, DATABASE_AWAY, headers={"Retry-After": "2"})

    @app.exception_handler(ClientDisconnect)
    def abandoned(*_: object) -> Response:
        return Response(status_code=400)

    @app.exception_handler(RequestValidationError)
    def invalid(request: Request, error: RequestValidationError) -> Response:
        return refused(request, invalid_fields({**found, "loc": found["loc"][1:]} for found in error.errors()))

    @app.exception_handler(HTTPException)
    def not_routed(*_: object) -> Response:
        return _response(Code.NOT_FOUND, _NO_ROUTE)

    @app.exception_handler(Exception)
    def unexpected(_: Request, error: Exception) -> Response:
        return _response(Code.INTERNAL, problem_of(error))


def _code_of(error: Exception) -> Code:
    return Code.ALREADY_EXISTS if problem_of(error).code in _EXISTS else _CODES.get(type(error), Code.INTERNAL)


def _response(
    code: Code, problem: Problem, causes: Sequence[Problem] = (), headers: Mapping[str, str] | None = None
) -> Response:
    document = status_of(code, problem, causes) | {"code": code.value[1], "status": code.name}
    return Response(json.dumps({"error": document}), code.value[1], headers, "application/json")


def _detail(kind: str, **fields: object) -> Json:
    return {"@type": f"type.googleapis.com/google.rpc.{kind}", **fields}
