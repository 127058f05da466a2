"""Parsing and patching the JSON documents that users send."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, ValidationError

from tailrace.core.config import Config
from tailrace.core.errors import Problem
from tailrace.core.refusals import ConflictError, InvalidError
from tailrace.core.schema import Json

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$")]
Model = TypeVar("Model", bound=BaseModel)

_MOST_REPORTED = 20
_DEEPEST_PATCH = 16
_FIXES = {"missing": "Add it.", "extra_forbidden": "Check its spelling, or leave it out."}


def parse(model: type[Model], document: object, *within: str) -> Model:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise invalid_fields({**found, "loc": (*within, *found["loc"])} for found in error.errors()) from None


def invalid_fields(errors: Iterable[Mapping[str, Any]]) -> InvalidError:
    """From pydantic's errors. It names fields and never repeats their values, which may be secrets."""
    problems = [
        Problem(
            code="invalid_field",
            message=f"{_path(error['loc'])}: {error['msg'].removeprefix('Value error, ')}.",
            fix=_FIXES.get(error["type"], "Correct it."),
        )
        for error in list(errors)[:_MOST_REPORTED]
    ]
    message = " ".join(problem.message for problem in problems)
    return InvalidError("invalid_request", message, "Correct the fields named. /openapi.json lists them.", problems)


def merge_patch(document: object, patch: object, depth: int = 0) -> Any:
    """RFC 7396: objects merge, null removes, and anything else replaces."""
    if not isinstance(patch, dict):
        return patch
    if depth > _DEEPEST_PATCH:
        raise InvalidError("invalid_request", f"The patch nests over {_DEEPEST_PATCH} levels.", "Send known fields.")
    merged = dict(document) if isinstance(document, dict) else {}
    for name, value in patch.items():
        if value is None:
            merged.pop(name, None)
        else:
            merged[name] = merge_patch(merged.get(name), value, depth + 1)
    return merged


def without_unchanged(patch: Json, **fixed: str) -> Json:
    """A patch may repeat a field that can never change, but not change it."""
    for name, value in fixed.items():
        if patch.get(name, value) != value:
            raise InvalidError("field_is_fixed", f"{name} cannot be changed.", "Create another, and delete this one.")
    return {name: value for name, value in patch.items() if name not in fixed}


def refuse_fixed_changes(before: Config, after: Config, stream: str, within: str = "") -> None:
    for name in before.fixed_once_started:
        if getattr(before, name) != getattr(after, name):
            raise fixed_once_started(within + name, stream)


def fixed_once_started(field: str, stream: str) -> ConflictError:
    message = f"{field} cannot be changed, because stream {stream} has been started with it."
    return ConflictError("field_is_fixed", message, "Create another stream for the new value.")


def _path(location: Iterable[object]) -> str:
    return ".".join(str(part)[:100] for part in location).encode(errors="replace").decode() or "body"
