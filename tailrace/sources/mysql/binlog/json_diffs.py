"""Applies the edits that stand in the log for a JSON document, under binlog_row_value_options=PARTIAL_JSON."""

import json
import re
from collections.abc import Callable
from typing import Any

from tailrace.sources.mysql.binlog.events import Bytes

_REPLACE, _INSERT, _REMOVE = range(3)
_STEP = re.compile(r'\.("(?:[^"\\]|\\.)*"|[^.\["]+)|\[(\d+|last(?:-\d+)?)\]')


class _Number(str):
    """Keeps the server's spelling."""


def edited(document: str, edits: bytes, as_text: Callable[[bytes], str]) -> str | None:
    """None if they do not apply just as they stand. The value is then looked up."""
    root, reader = [_parsed(document)], Bytes(edits)
    while reader:
        operation, path = reader.number(1), reader.counted().decode()
        if operation > _REMOVE:
            raise ValueError("a JSON edit is of an unknown kind")
        value = None if operation == _REMOVE else _parsed(as_text(reader.counted()))
        if not _apply(root, operation, path, value):
            return None
    return _spelled(root[0])


def _apply(root: list[Any], operation: int, path: str, value: Any) -> bool:
    steps = list(_STEP.finditer(path, 1))
    if "$" + "".join(step[0] for step in steps) != path:
        return False
    parent: Any = root
    place: Any = 0
    for member, index in (step.groups() for step in steps):
        if not _has(parent, place) or not isinstance(parent := parent[place], list if member is None else dict):
            return False
        if member is not None:
            place = json.loads(member) if member.startswith('"') else member
        else:
            place = int(index) if index.isdigit() else len(parent) - 1 + int(index[4:] or 0)
    if operation == _INSERT and isinstance(parent, list) and steps and place >= 0:
        parent.insert(place, value)
    elif _has(parent, place) == (operation == _INSERT) or (parent is root and operation == _REMOVE):
        return False
    elif operation == _REMOVE:
        del parent[place]
    else:
        parent[place] = value
    return True


def _has(parent: Any, place: Any) -> bool:
    return bool(place in parent if isinstance(parent, dict) else 0 <= place < len(parent))


def _parsed(text: str) -> Any:
    return json.loads(text, parse_int=_Number, parse_float=_Number)


def _spelled(value: Any) -> str:
    if isinstance(value, dict):
        names = sorted(value, key=lambda name: (len(name.encode()), name.encode()))
        return "{" + ", ".join(f"{_spelled(name)}: {_spelled(value[name])}" for name in names) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_spelled, value))}]"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)
