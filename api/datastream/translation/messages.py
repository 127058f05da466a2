"""The shapes of Google's messages, and the reading of their JSON."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Union

from tailrace.api.datastream.translation.objections import Objections
from tailrace.api.datastream.translation.scalars import Scalar
from tailrace.core.config import advice_on
from tailrace.core.schema import Json

Use = Literal["both", "input", "output"]
Declared = Union["Field", "Message", Scalar]

_LONGEST_NAME = 100


@dataclass(frozen=True)
class Field:
    kind: "Message | Scalar | None" = None
    use: Use = "both"
    is_list: bool = False
    one_of: str | None = None
    refusal: tuple[str, str] | None = None
    """Why it cannot be honoured, and what to do instead."""


class Message:
    """Fields go by their camelCase names."""

    def __init__(self, **fields: Declared) -> None:
        self.fields = {name: _as_field(declared) for name, declared in fields.items()}

    def read(self, given: object, objections: Objections, path: str = "") -> Json:
        """Returns it in Google's own spelling, less what is null or objected to, and outputs of no declared kind."""
        if not isinstance(given, dict):
            objections.invalid(path, "must be a JSON object.")
            return {}
        found: Json = {}
        for typed, value in given.items():
            name = camel_case(str(typed)[:_LONGEST_NAME])
            if name not in self.fields:
                objections.unknown(joined(path, str(typed)[:_LONGEST_NAME]), self.advice_on(name))
            elif name in found:
                objections.invalid(joined(path, name), "is given twice.", "Keep one spelling.")
            elif (value := _read(self.fields[name], value, objections, joined(path, name))) is not None:
                if rival := next((other for other in self.rivals_of(name) if other in found), None):
                    objections.invalid(joined(path, name), f"cannot go with {rival}.", "Give only one.")
                found[name] = value
        return found

    def advice_on(self, unknown: str) -> str:
        return advice_on(unknown, [name for name, field in self.fields.items() if field.use != "output"])

    def rivals_of(self, name: str) -> list[str]:
        group = self.fields[name].one_of
        return [other for other, field in self.fields.items() if group and field.one_of == group and other != name]

    def without(self, use: Use, document: Json) -> Json:
        def kept(field: Field, value: Any) -> Any:
            if not isinstance(field.kind, Message):
                return value
            return (
                [field.kind.without(use, each) for each in value] if field.is_list else field.kind.without(use, value)
            )

        fields = self.fields
        return {name: kept(fields[name], value) for name, value in document.items() if fields[name].use != use}


OUTPUT = Field(use="output")
EMPTY = Message()


def listed(kind: Message | Scalar) -> Field:
    return Field(kind, is_list=True)


def input_only(kind: Scalar) -> Field:
    return Field(kind, use="input")


def refused(cause: str, fix: str) -> Field:
    return Field(refusal=(cause, fix))


def one_of(group: str, choices: Mapping[str, Declared]) -> dict[str, Field]:
    return {name: replace(_as_field(declared), one_of=group) for name, declared in choices.items()}


def camel_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])_([a-z0-9])", lambda found: found[1].upper(), name)


def joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def present(document: Mapping[str, Any]) -> Json:
    """Google leaves out what is not set. An empty object stays, since it can stand for a choice."""
    return {name: value for name, value in document.items() if value not in (None, "", [], False)}


def _as_field(declared: Declared) -> Field:
    return declared if isinstance(declared, Field) else Field(declared)


def _read(field: Field, value: object, objections: Objections, path: str) -> Any:
    if value is None or field == OUTPUT:
        return None
    if field.refusal:
        # To protobuf, these are the same as leaving it out.
        if value not in ("", False):
            objections.unsupported(path, *field.refusal)
        return None
    assert field.kind is not None
    if not field.is_list:
        return _read_one(field.kind, value, objections, path)
    if not isinstance(value, list):
        objections.invalid(path, "must be a list.")
        return None
    return [_read_one(field.kind, each, objections, f"{path}[{index}]") for index, each in enumerate(value)]


def _read_one(kind: Message | Callable[[Any], Any], value: object, objections: Objections, path: str) -> Any:
    if isinstance(kind, Message):
        return kind.read(value, objections, path)
    try:
        return kind(value)
    except ValueError as error:
        objections.invalid(path, f"{error}.")
        return None
