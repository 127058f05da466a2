"""Values as SQL that the server reads back exactly. Text goes in hex, so nothing in it can be taken for SQL."""

import re
from datetime import UTC, datetime

import numpy as np

from tailrace.core.batch import Values
from tailrace.core.conditions import Condition
from tailrace.core.errors import NeedsPersonError, Problem
from tailrace.core.schema import Kind
from tailrace.core.texts import as_text
from tailrace.network.mysql.connection import quoted
from tailrace.sources.mysql.shape import Shape
from tailrace.sources.mysql.types import ColumnType

_NUMBERS = ("integer", "decimal", "year", "bit", "float", "double")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
_IS = {"null": "IS NULL", "true": "IS TRUE", "false": "IS FALSE"}


def from_stored(raw: bytes, column_type: ColumnType) -> str:
    """From a value's bytes, which for text are in its own character set."""
    if column_type.family == "bytes":
        return f"X'{raw.hex()}'"
    if column_type.charset:
        return f"_{column_type.charset} X'{raw.hex()}'"
    return from_text(raw.decode(), column_type)


def from_text(text: str, column_type: ColumnType) -> str:
    """Raises ValueError for a number that is none."""
    if column_type.family not in _NUMBERS:
        return f"_utf8mb4 X'{text.encode().hex()}'"
    if not _NUMBER.fullmatch(text := {"true": "1", "false": "0"}.get(text, text)):
        raise ValueError("not a number")
    if column_type.family in ("float", "double"):
        return f"{float(np.float32(text)) if column_type.family == 'float' else float(text):.17e}"
    return text


def from_values(values: Values, kind: Kind, column_type: ColumnType) -> list[str]:
    if kind is Kind.BYTES:
        return [from_stored(raw, column_type) for raw in values.array.to_pylist()]
    texts = zip(as_text(kind, values).to_pylist(), values.array.is_valid().to_pylist(), strict=True)
    if column_type.charset:
        # What was no text in its character set is in hex.
        return [
            from_text(t, column_type) if fits else from_stored(bytes.fromhex(t[2:]), column_type) for t, fits in texts
        ]
    return [from_text(text.removesuffix("Z"), column_type) for text, _ in texts]


def as_sql(condition: Condition, shape: Shape) -> str:
    operator = condition.operator
    if condition.parts:
        joined = f" {operator.upper()} ".join(as_sql(part, shape) for part in condition.parts)
        return f"(NOT {joined})" if operator == "not" else f"({joined})"
    name = quoted(condition.column)
    if operator in _IS:
        return f"({name} {_IS[operator]})"
    if operator in ("like", "ilike"):
        text, pattern = f"CONVERT({name} USING utf8mb4)", from_text(condition.values[0], ColumnType(name="text"))
        if operator == "ilike":
            text, pattern = f"LOWER({text})", f"LOWER({pattern})"
        return f"({text} COLLATE utf8mb4_bin LIKE {pattern})"
    try:
        if (column := shape.column(condition.column)) is None:
            raise ValueError("no such column")
        values = ", ".join(_constant(text, column.type) for text in condition.values)
    except ValueError:
        message = f"The backfill's condition compares {condition.column} with a value that it cannot hold."
        fix = "Start its backfill with another condition, or stop it."
        raise NeedsPersonError(Problem(code="condition_refused", message=message, fix=fix)) from None
    return f"({name} {'IN' if operator == '=' else operator} ({values}))"


def _constant(text: str, column_type: ColumnType) -> str:
    """As a filter spells it."""
    if column_type.family == "bytes":
        return from_stored(bytes.fromhex(text.removeprefix("\\x")), column_type)
    if column_type.family in ("date", "datetime", "timestamp"):
        # The server would only warn of a time that it cannot read, and compare it as zero.
        moment = datetime.fromisoformat(text)
        text = str(moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment)
    return from_text(text, column_type)
