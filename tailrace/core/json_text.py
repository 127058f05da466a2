"""Whether JSON text means one thing to every reader."""

import json
from decimal import Decimal, InvalidOperation
from typing import Any

_SMALLEST_INTEGER = -(2**63)
_LARGEST_INTEGER = 2**64 - 1


def survives_as_json_number(text: str) -> bool:
    """Whether a reader that keeps 64-bit integers and doubles gives this number back unchanged."""
    is_integer = len(text) <= 20 and text.lstrip("-").isdigit()
    if is_integer and _SMALLEST_INTEGER <= int(text) <= _LARGEST_INTEGER:
        return True
    try:
        return Decimal(repr(float(text))) == Decimal(text)
    except InvalidOperation:
        return False


def checked_json(text: str) -> str:
    """Raises ValueError for what a column that stores its text lets in: a repeated name, half a surrogate pair."""
    try:
        document = json.loads(
            text, object_pairs_hook=_unique_members, parse_int=len, parse_float=len, parse_constant=_refuse
        )
        if "\\u" in text:
            json.dumps(document, ensure_ascii=False).encode()
    except RecursionError:
        raise ValueError("nested too deeply") from None
    return text


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def _unique_members(members: list[tuple[str, Any]]) -> dict[str, Any]:
    unique = dict(members)
    if len(unique) < len(members):
        raise ValueError("repeated member name")
    return unique
