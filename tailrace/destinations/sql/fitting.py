"""A column's values as the text, or the bytes, that its destination type keeps unchanged.

Servers round, pad and cut without a word, so whatever a type would alter is set aside here as unconverted.
"""

import math
from collections.abc import Callable, Iterator
from decimal import Decimal, InvalidOperation
from functools import partial, reduce

import pyarrow as pa
import pyarrow.compute as pc

from tailrace.core.batch import Values
from tailrace.core.json_text import checked_json
from tailrace.core.schema import Column, Kind
from tailrace.core.texts import as_key_text, as_text, from_text, in_shortest_form, one_by_one
from tailrace.destinations.sql.dialect import Dialect
from tailrace.destinations.sql.layout import IS_STORED
from tailrace.destinations.sql.types import MOMENTS, Family, SqlType

_WITH_FRACTIONS = {Family.DECIMAL, Family.TIME, Family.INTERVAL, *MOMENTS}
_WITH_SPECIAL_VALUES = {Family.DECIMAL, Family.DATE, Family.TIME, *MOMENTS}
_SPELLINGS = {
    Family.BOOL: "[01]",
    Family.INTEGER: r"-?\d{1,20}",
    Family.TIME: r"-?\d{2,3}:[0-5]\d:[0-5]\d(\.\d{1,6})?",
    Family.UUID: "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
}
_TRUTHS = {"true": "1", "t": "1", "false": "0", "f": "0"}


class Fitter:
    def __init__(self, column: Column, kind: SqlType, dialect: Dialect, source: str, *, in_key: bool) -> None:
        self._kind, self._type, self._dialect, self._in_key = column.masked_kind, kind, dialect, in_key
        self._is_stored = bool(column.native.get(IS_STORED))
        natural = dialect.natural_type(column, source, in_key=in_key)
        self._was_single = natural.is_single and not column.mask
        self.is_native = source == dialect.engine and not column.mask and kind.holds(natural)
        """The source has kept its values in such a type, even those that no batch's kind holds, like infinity."""

    def __call__(self, values: Values) -> Values:
        if self._is_stored:
            return values
        family = self._type.family
        if self._kind is Kind.TIME and values.unconverted is not None:
            # 24:00 is a time in every type that takes times.
            values = Values(as_text(self._kind, values))
        fitted, has_special = self._converted(values), False
        if self.is_native and family in _WITH_SPECIAL_VALUES and values.unconverted is not None:
            fitted, has_special = pc.coalesce(fitted, pc.replace_substring(values.unconverted, "+00", "")), True
        if tests := [test for test in self._misfits(values.array, fitted) if test is not None]:
            unfit = reduce(pc.or_kleene, tests).fill_null(False)
            fitted = pc.if_else(unfit, None, fitted) if unfit.true_count else fitted
        if fitted.null_count == values.array.null_count and not has_special:
            return Values(fitted, values.unconverted)
        return Values(fitted, pc.if_else(fitted.is_valid(), None, as_text(self._kind, values)))

    def _converted(self, values: Values) -> pa.Array:
        """NULL where it cannot be."""
        kind, family, array = self._kind, self._type.family, values.array
        if family is Family.BYTES:
            return array.cast(pa.binary())
        if kind is Kind.BOOL and family is not Family.TEXT:
            return array.cast(pa.int8()).cast(pa.string())
        if kind in (Kind.DATE, Kind.DATETIME, Kind.TIMESTAMP) and family in MOMENTS:
            return (array if kind is Kind.DATE else array.view(pa.int64())).cast(pa.timestamp("us")).cast(pa.string())
        if family is Family.FLOAT:
            return self._floats(array)
        texts = (as_key_text if self._in_key and family is Family.TEXT else as_text)(kind, Values(array))
        if kind is Kind.DECIMAL and family is Family.INTEGER:
            return in_shortest_form(texts)
        return one_by_one(read, texts).array if (read := self._reader()) else texts

    def _reader(self) -> Callable[[str], str] | None:
        """For a value that becomes another sort of thing."""
        kind, family = self._kind, self._type.family
        if family in (Family.INTEGER, Family.DECIMAL):
            return None if kind in (Kind.INT64, Kind.DECIMAL) else _plain_number
        if kind not in (Kind.STRING, Kind.JSON) or self.is_native:
            return None
        if family in (Family.DATE, *MOMENTS):
            return partial(_moment, Kind(family.value))
        if family is Family.BOOL:
            return lambda text: _TRUTHS.get(text.lower(), text)
        return checked_json if family is Family.JSON and kind is Kind.STRING else None

    def _floats(self, array: pa.Array) -> pa.Array:
        if self._kind is not Kind.FLOAT64:
            array = one_by_one(_exact_float, array.cast(pa.string())).array.cast(pa.float64())
        if not self._type.is_single:
            return array.cast(pa.string())
        single = array.cast(pa.float32())
        if not self._was_single:
            is_same = pc.equal(single.cast(pa.string()).cast(pa.float64()), array)
            single = pc.if_else(pc.or_(is_same, pc.is_nan(array)), single, None)
        # With all of its digits, since MySQL takes the shortest text of the largest float to be out of range.
        return single.cast(pa.float64()).cast(pa.string())

    def _misfits(self, array: pa.Array, fitted: pa.Array) -> Iterator[pa.Array | None]:
        kind = self._type
        yield self._dialect.unfit(kind, fitted, is_native=self.is_native)
        if kind.family is Family.INTEGER and self._kind is Kind.INT64 and kind.bounds:
            yield pc.or_(pc.less(array, kind.bounds[0]), pc.greater(array, min(kind.bounds[1], 2**63 - 1)))
            return
        # Even a native value may have been logged while its column was wider.
        if kind.whole_digits is not None:
            yield pc.match_substring_regex(fitted, rf"^-?0*[1-9]\d{{{kind.whole_digits}}}")
        if kind.family in _WITH_FRACTIONS and kind.places is not None:
            yield pc.match_substring_regex(fitted, rf"\.\d{{{kind.places}}}0*[1-9]")
        if most := kind.length or kind.most_bytes:
            lengths = pc.utf8_length(fitted) if kind.length else pc.binary_length(fitted)
            yield (pc.not_equal if kind.is_padded and not self.is_native else pc.greater)(lengths, most)
        if not self.is_native:
            yield from self._strangers(fitted)

    def _strangers(self, fitted: pa.Array) -> Iterator[pa.Array]:
        """Values that the type has at no size."""
        kind = self._type
        if spelling := _spelling(kind):
            yield (is_misspelt := pc.invert(pc.match_substring_regex(fitted, f"^{spelling}$")))
            fitted = pc.if_else(is_misspelt, None, fitted)
        if kind.bounds:
            is_moment = kind.family in MOMENTS
            numbers = fitted.cast(pa.timestamp("us")).cast(pa.int64()) if is_moment else fitted
            numbers, unit = numbers.cast(pa.decimal128(38)), 1_000_000 if is_moment else 1
            low, high = (pa.scalar(Decimal(bound * unit), pa.decimal128(38)) for bound in kind.bounds)
            yield pc.or_(pc.less(numbers, low), pc.greater(numbers, high))
        if kind.trims_spaces:
            yield pc.ends_with(fitted, " ")


def canonical(kind: SqlType, values: pa.Array) -> pa.Array:
    """One spelling for each value, whether it was fitted or read back."""
    if kind.family is Family.FLOAT:
        numbers = pc.add(values.cast(pa.float64()), 0.0)
        numbers = pc.if_else(pc.is_nan(numbers), math.nan, numbers)
        return (numbers.cast(pa.float32()) if kind.is_single else numbers).cast(pa.string())
    return in_shortest_form(values) if kind.family in _WITH_FRACTIONS else values


def _spelling(kind: SqlType) -> str | None:
    if kind.family is Family.DECIMAL and kind.whole_digits is not None:
        return r"-?\d*(\.\d*)?"
    return _SPELLINGS.get(kind.family)


def _plain_number(text: str) -> str:
    try:
        number = Decimal(text)
    except InvalidOperation:
        raise ValueError("not a number") from None
    if not number.is_finite() or abs(number.adjusted()) > 1000:
        raise ValueError("out of range")
    return str(int(number)) if number == int(number) else f"{number:f}"


def _exact_float(text: str) -> str:
    number = float(text)
    if text.strip("+-").isalpha() or Decimal(repr(number)) == Decimal(_plain_number(text)):
        return repr(number)
    raise ValueError("it would be rounded")


def _moment(kind: Kind, text: str) -> str:
    """In UTC, with no zone."""
    spelt = str(as_text(kind, Values(from_text(kind, [text])))[0].as_py()).removesuffix("Z")
    if not (spelt[:4].isdigit() and spelt[4] == "-" and int(spelt[:4])):
        raise ValueError("out of range")
    return spelt
