"""Update masks: which parts of a request's resource replace those of the stored one."""

from copy import deepcopy
from typing import Any

from tailrace.api.datastream.translation import scalars
from tailrace.api.datastream.translation.messages import Field, Message, camel_case
from tailrace.api.datastream.translation.objections import invalid
from tailrace.core.schema import Json

Mask = list[list[str]] | None
"""Each path's names. None replaces everything."""


def parse_mask(message: Message, text: str | None) -> Mask:
    if text is None or text.strip() == "*":
        return None
    paths = (_path(message, typed.strip()) for typed in text.split(",") if typed.strip())
    return [path for path in paths if path]


def masked(message: Message, stored: Json, given: Json, mask: Mask) -> Json:
    if mask is None:
        return deepcopy(given)
    result = deepcopy(stored)
    for path in mask:
        _replace(message, result, given, path)
    return result


def _path(message: Message, typed: str) -> list[str]:
    """Empty for a field that has nothing to replace: an output, or one that would have been refused if it were set."""
    path: list[str] = []
    kind: Any = message
    names = typed.split(".")
    while names:
        if kind is scalars.labels:
            return [*path, ".".join(names).strip("`")]
        if not isinstance(kind, Message):
            fix = f"Name {'.'.join(path)} as a whole."
            raise invalid("updateMask", f"{typed[:200]} goes on past a list or a plain value.", fix)
        path.append(name := camel_case(names.pop(0)))
        if (field := kind.fields.get(name)) is None:
            raise invalid("updateMask", f"{'.'.join(path)[:200]}: {kind.advice_on(name)}", "")
        if field.kind is None or field.use == "output":
            return []
        kind = None if field.is_list else field.kind
    return path


def _replace(message: Message | None, into: Json, given: Json, path: list[str]) -> None:
    name, *rest = path
    field = message.fields[name] if message else Field()
    if name in given:
        for rival in message.rivals_of(name) if message else ():
            into.pop(rival, None)
    if rest:
        if name in given or name in into:
            inner = field.kind if isinstance(field.kind, Message) else None
            _replace(inner, into.setdefault(name, {}), given.get(name, {}), rest)
    elif name in given:
        into[name] = deepcopy(given[name])
    elif field.use == "input":
        # A secret that is left out is kept, so one that is named and not given needs a value that says to remove it.
        into[name] = ""
    else:
        into.pop(name, None)
