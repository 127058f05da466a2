"""A row filter on whole columns, with SQL's three truth values. Backfill and log share it, so they agree."""

import base64
import operator
import re
from collections.abc import Callable, Mapping
from decimal import Decimal, InvalidOperation
from functools import reduce
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.core.batch import Mask, Values
from tailrace.core.conditions import Condition
from tailrace.core.schema import Column, Kind, TableSchema
from tailrace.core.texts import from_text

Test = Callable[[Mapping[str, Values], Mapping[str, Mask], bool], pa.Array]
"""Takes the columns, the rows whose values in them are unknown, and whether to guess that those would pass."""
_ColumnTest = Callable[[Values], pa.Array]

_ORDERS = {
    "=": (pc.equal, operator.eq),
    "<": (pc.less, operator.lt),
    "<=": (pc.less_equal, operator.le),
    ">": (pc.greater, operator.gt),
    ">=": (pc.greater_equal, operator.ge),
}


def compile_filter(condition: Condition, table: TableSchema) -> Test:
    """Raises ValueError, with a sentence that names the column."""
    if condition.parts:
        parts = [compile_filter(part, table) for part in condition.parts]
        if condition.operator == "not":
            return lambda columns, unknown, guess: pc.invert(parts[0](columns, unknown, not guess))
        join = pc.and_kleene if condition.operator == "and" else pc.or_kleene
        return lambda columns, unknown, guess: reduce(join, (part(columns, unknown, guess) for part in parts))
    column = next((each for each in table.columns if each.name == condition.column), None)
    if column is None:
        raise ValueError(f"The filter names {condition.column}, which the table does not have.")
    test, name = _column_test(condition, column), column.name

    def guessed(columns: Mapping[str, Values], unknown: Mapping[str, Mask], guess: bool) -> pa.Array:
        return pc.if_else(unknown[name], guess, test(columns[name])) if name in unknown else test(columns[name])

    return guessed


def is_null(values: Values) -> pa.Array:
    absent = values.array.is_null()
    return absent if values.unconverted is None else pc.and_(absent, values.unconverted.is_null())


def _column_test(condition: Condition, column: Column) -> _ColumnTest:
    asked, kind = condition.operator, column.kind
    if asked == "null":
        return is_null
    if asked in ("true", "false") and kind is Kind.BOOL:
        return lambda values: pc.equal(values.array, asked == "true").fill_null(False)
    if asked in ("like", "ilike") and kind is Kind.STRING:
        return _likeness(condition.values[0], column, ignore_case=asked == "ilike")
    if asked not in _ORDERS or kind in (Kind.JSON, Kind.INTERVAL):
        raise ValueError(
            f"The filter tests {column.name} in a way that its type, {column.source_type}, does not allow."
        )
    if kind is Kind.STRING:
        _require_comparable_text(condition, column)
    try:
        compare = _comparison(asked, kind, tuple(_as_copied(text, column) for text in condition.values))
    except (ValueError, InvalidOperation):
        raise ValueError(f"The filter compares {column.name} with a value that is no {column.source_type}.") from None
    if column.compares_as == "padded_text":
        return lambda values: compare(pc.ascii_rtrim(values.array, " "))
    return lambda values: _with_extremes(compare(values.array), values, asked)


def _likeness(pattern: str, column: Column, *, ignore_case: bool) -> _ColumnTest:
    if "\\" not in pattern:
        return lambda values: pc.match_like(values.array, pattern, ignore_case=ignore_case)
    # Arrow's own LIKE overlooks escapes in the patterns that it takes short cuts for.
    pieces = re.findall(r"\\.|.", pattern, re.DOTALL)
    if pieces[-1] == "\\":
        raise ValueError(f"The filter's pattern for {column.name} ends in a backslash that escapes nothing.")
    regex = "".join({"%": ".*", "_": "."}.get(piece) or rf"\x{{{ord(piece[-1]):x}}}" for piece in pieces)
    return lambda values: pc.match_substring_regex(values.array, f"(?s)^{regex}$", ignore_case=ignore_case)


def _require_comparable_text(condition: Condition, column: Column) -> None:
    named = f"The filter compares {column.name}, which is copied as text,"
    if column.compares_as is None:
        raise ValueError(f"{named} and the text of {column.source_type} compares otherwise. LIKE tests that text.")
    if column.compares_as == "label" and condition.operator != "=":
        raise ValueError(f"{named} by its order, which the text does not show. List the values with IN.")
    if not condition.is_quoted:
        raise ValueError(f"{named} with a value that has no quotes.")


def _as_copied(constant: str, column: Column) -> str:
    """SQL's spelling of a value, in the one that `from_text` reads."""
    if column.kind is Kind.BYTES:
        if not constant.startswith("\\x"):
            raise ValueError
        return base64.b64encode(bytes.fromhex(constant[2:])).decode()
    if column.compares_as == "label" and constant not in column.labels:
        raise ValueError
    if column.compares_as == "uuid":
        return str(UUID(constant))
    return constant.rstrip(" ") if column.compares_as == "padded_text" else constant


def _comparison(asked: str, kind: Kind, constants: tuple[str, ...]) -> Callable[[pa.Array], pa.Array]:
    if kind is Kind.DECIMAL:
        tests = [_decimal_comparison(asked, Decimal(text)) for text in constants]
        return lambda array: reduce(pc.or_, (test(array) for test in tests))
    typed = pa.concat_arrays([from_text(kind, [text]) for text in constants])
    # A look-up goes by bits, so it would tell 0 from -0.
    if len(typed) > 1 and kind is not Kind.FLOAT64:
        return lambda array: pc.if_else(array.is_valid(), pc.is_in(array, typed), None)
    if kind is Kind.FLOAT64 and pc.is_nan(typed).true_count:
        raise ValueError
    if kind is Kind.FLOAT64 and asked.startswith(">"):
        # In SQL, NaN is above every number.
        return lambda array: pc.or_(_ORDERS[asked][0](array, typed[0]), pc.is_nan(array))
    return lambda array: reduce(pc.or_, (_ORDERS[asked][0](array, constant) for constant in typed))


def _decimal_comparison(asked: str, constant: Decimal) -> Callable[[pa.Array], pa.Array]:
    if not constant.is_finite():
        raise ValueError
    roughly, exactly = _ORDERS[asked]

    def compare(texts: pa.Array) -> pa.Array:
        # Rounding keeps order, so only a tie needs a closer look.
        rounded = texts.cast(pa.float64())
        result, ties = roughly(rounded, float(constant)), pc.equal(rounded, float(constant))
        if not ties.true_count:
            return result
        passing = [text for text in pc.unique(texts.filter(ties)).to_pylist() if exactly(Decimal(text), constant)]
        return pc.if_else(ties, pc.is_in(texts, pa.array(passing, pa.string())), result)

    return compare


def _with_extremes(result: pa.Array, values: Values, asked: str) -> pa.Array:
    """A value that its kind cannot hold, such as infinity, NaN or a zero date, lies beyond all that it can."""
    if values.unconverted is None:
        return result
    is_low = pc.match_substring_regex(values.unconverted, "^-|^0000-|BC$")
    _, holds = _ORDERS[asked]
    return pc.coalesce(pc.if_else(is_low, holds(-np.inf, 0), holds(np.inf, 0)), result)
