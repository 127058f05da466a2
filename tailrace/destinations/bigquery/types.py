"""BigQuery's types, and which of them holds each column."""

import re
from collections import deque
from dataclasses import dataclass, replace
from functools import lru_cache

from tailrace.core.schema import CONVERTED_KINDS, Column, Kind

BIGNUMERIC_DIGITS = 38
DECIMALS = {"NUMERIC": (29, 9), "BIGNUMERIC": (BIGNUMERIC_DIGITS, BIGNUMERIC_DIGITS)}
"""The digits that each always holds, before the point and after."""
KEY_TYPES = {"INT64", *DECIMALS, "STRING", "BYTES", "BOOL", "DATE", "DATETIME", "TIMESTAMP"}
CLUSTER_TYPES = KEY_TYPES - {"BYTES"} | {"GEOGRAPHY"}
ALIASES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "RECORD": "STRUCT", "DECIMAL": "NUMERIC"}

_SCALARS = sorted({*KEY_TYPES, "FLOAT64", "TIME", "INTERVAL", "JSON", "GEOGRAPHY"})
_REFUSED_IN_KEYS = {Kind.FLOAT64, Kind.TIME, Kind.INTERVAL, Kind.JSON}
_DEEPEST = 14
_NUMBERS = {"INT64", "FLOAT64", *DECIMALS}
# Any value can also be a STRING, and text or JSON can be read as any type.
_CONVERSIONS = {
    Kind.BOOL: {"BOOL", "INT64"},
    Kind.INT64: {*_NUMBERS, "BOOL"},
    Kind.FLOAT64: _NUMBERS,
    Kind.DECIMAL: _NUMBERS,
    Kind.BYTES: {"BYTES"},
    Kind.DATE: {"DATE", "DATETIME", "TIMESTAMP"},
    Kind.TIME: {"TIME"},
    Kind.DATETIME: {"DATETIME", "TIMESTAMP"},
    Kind.TIMESTAMP: {"DATETIME", "TIMESTAMP"},
    Kind.INTERVAL: {"INTERVAL"},
}


@dataclass(frozen=True)
class FieldType:
    name: str
    sizes: tuple[int, ...] = ()
    """A length, or a precision and a scale."""
    members: tuple[tuple[str, "FieldType"], ...] = ()
    is_repeated: bool = False

    def __str__(self) -> str:
        text = self.name
        if self.members:
            text += f"<{', '.join(f'{name} {inner}' for name, inner in self.members)}>"
        if self.sizes:
            text += f"({', '.join(map(str, self.sizes))})"
        return f"ARRAY<{text}>" if self.is_repeated else text

    @property
    def scalar(self) -> str | None:
        return None if self.is_repeated or self.members else self.name

    @property
    def digits(self) -> tuple[int, int] | None:
        """A decimal's, before the point and after. A plain BIGNUMERIC ends partway through its last digit."""
        if self.sizes:
            return self.sizes[0] - self.sizes[1], self.sizes[1]
        return DECIMALS["NUMERIC"] if self.name == "NUMERIC" else None

    def can_be_written(self) -> bool:
        return all(inner.can_be_written() for _, inner in self.members) if self.members else self.name in _SCALARS


def _decimal_type(column: Column) -> str | None:
    if column.precision is None:
        return "BIGNUMERIC"
    scale = column.scale or 0
    fitting = (name for name, (whole, part) in DECIMALS.items() if column.precision - scale <= whole and scale <= part)
    return next(fitting, None)


def stored_kind(column: Column, *, in_key: bool) -> Kind:
    too_wide = column.kind is Kind.DECIMAL and _decimal_type(column) is None
    return Kind.STRING if too_wide or (in_key and column.kind in _REFUSED_IN_KEYS) else column.kind


def field_type(column: Column) -> FieldType:
    """What a new table has."""
    if column.output_type:
        return parse_type(column.output_type)
    kind = CONVERTED_KINDS[column.conversion] if column.conversion else column.masked_kind
    return FieldType((_decimal_type(column) or "STRING") if kind is Kind.DECIMAL else kind.name)


def can_hold(field: FieldType, column: Column, *, in_key: bool) -> bool:
    """Whether the column's values can be written there, though some may not fit. No two keys may become one."""
    kind = column.masked_kind
    if in_key:
        # JSON and text have many spellings of one number or time.
        natural = {"STRING", "BYTES"} if kind in (Kind.STRING, Kind.JSON) else {"STRING", *_CONVERSIONS[kind]}
        return field.scalar in natural & KEY_TYPES
    if kind in (Kind.STRING, Kind.JSON) or column.mask == "nullify":
        return field.can_be_written()
    return field.scalar in {"STRING", *_CONVERSIONS[kind]}


@lru_cache(maxsize=1024)
def parse_type(text: str) -> FieldType:
    """From its spelling in SQL. Raises ValueError."""
    tokens = deque(re.findall(r"\w+|\S", text, re.ASCII))
    found = _next_type(tokens, 0)
    _expect(tokens, "")
    return found


def _next_type(tokens: deque[str], depth: int) -> FieldType:
    if depth > _DEEPEST:
        raise ValueError(f"may be nested {_DEEPEST} deep at most")
    name = _take(tokens).upper()
    name = ALIASES.get(name, name)
    if name == "ARRAY":
        _expect(tokens, "<")
        element = _next_type(tokens, depth + 1)
        _expect(tokens, ">")
        if element.is_repeated:
            raise ValueError("cannot be an array of arrays in BigQuery; use JSON")
        return replace(element, is_repeated=True)
    if name == "STRUCT":
        return FieldType(name, members=_members(tokens, depth))
    if name not in _SCALARS:
        raise ValueError(f"must be ARRAY<type>, STRUCT<name type, …> or one of {', '.join(_SCALARS)}")
    return FieldType(name, _sizes(tokens, name))


def _members(tokens: deque[str], depth: int) -> tuple[tuple[str, FieldType], ...]:
    members: dict[str, tuple[str, FieldType]] = {}
    while not members or (tokens and tokens[0] == ","):
        _expect(tokens, "," if members else "<")
        name = _take(tokens)
        if not (name.isascii() and name.isidentifier()) or name.lower() in members:
            raise ValueError("needs a name of its own for each field, as in STRUCT<x INT64, y STRING>")
        members[name.lower()] = name, _next_type(tokens, depth + 1)
    _expect(tokens, ">")
    return tuple(members.values())


def _sizes(tokens: deque[str], name: str) -> tuple[int, ...]:
    sizes: list[int] = []
    while tokens and tokens[0] == ("," if sizes else "("):
        tokens.popleft()
        sizes.append(int(size) if re.fullmatch(r"[0-9]{1,9}", size := _take(tokens)) else -1)
    if not sizes:
        return ()
    _expect(tokens, ")")
    if name in DECIMALS:
        (precision, scale, *_), (whole, part) = [*sizes, 0], DECIMALS[name]
        if len(sizes) > 2 or not (0 <= scale <= part and max(1, scale) <= precision <= scale + whole):
            raise ValueError(f"has sizes that {name} cannot: up to {whole} digits before the point, and {part} after")
        return precision, scale
    if name not in ("STRING", "BYTES") or len(sizes) > 1 or sizes[0] < 1:
        raise ValueError(f"has sizes that {name} does not take")
    return tuple(sizes)


def _take(tokens: deque[str]) -> str:
    return tokens.popleft() if tokens else ""


def _expect(tokens: deque[str], token: str) -> None:
    if _take(tokens) != token:
        raise ValueError("must be a type as BigQuery spells it, such as NUMERIC(12, 2) or ARRAY<STRING>")
