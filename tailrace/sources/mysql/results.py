"""From the bytes of one column in a prepared query's rows to its typed values."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pymysql.constants import FIELD_TYPE, FLAG

from tailrace.core.arrays import cast, from_numbers, gathered, numbers_at
from tailrace.core.batch import Indices, Values
from tailrace.core.schema import Kind
from tailrace.core.texts import arrow_type
from tailrace.sources.mysql import moments, values
from tailrace.sources.mysql.charsets import Charsets
from tailrace.sources.mysql.types import ColumnType

_NUMBERS = {
    FIELD_TYPE.TINY: "i1",
    FIELD_TYPE.SHORT: "i2",
    FIELD_TYPE.YEAR: "i2",
    FIELD_TYPE.INT24: "i4",
    FIELD_TYPE.LONG: "i4",
    FIELD_TYPE.LONGLONG: "i8",
    FIELD_TYPE.FLOAT: "f4",
    FIELD_TYPE.DOUBLE: "f8",
}
_MOMENTS = (FIELD_TYPE.DATE, FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP)


class ResultColumn(NamedTuple):
    code: int
    number_type: str | None

    @classmethod
    def of(cls, description: bytes) -> Self:
        """It ends in the type, two bytes of flags, the scale, and two spare bytes."""
        code, is_unsigned = description[-6], description[-5] & FLAG.UNSIGNED
        number = _NUMBERS.get(code)
        return cls(code, number and f"<{number.replace('i', 'u') if is_unsigned else number}")

    @property
    def width(self) -> int:
        """0 if each value comes after its length."""
        return np.dtype(self.number_type).itemsize if self.number_type else 0


def from_result(
    data: bytes,
    starts: NDArray[np.int32],
    lengths: NDArray[np.int32],
    sent: ResultColumn,
    column_type: ColumnType,
    kind: Kind,
    charsets: Charsets,
) -> Values:
    is_valid, family = lengths >= 0, column_type.family
    if sent.number_type:
        bits = numbers_at(data, starts, is_valid, sent.width, "<").astype(f"<u{sent.width}", copy=False)
        numbers = from_numbers(bits.view(sent.number_type), is_valid)
        if family in ("float", "double"):
            return values.from_floats(cast(numbers, pa.float32() if family == "float" else pa.float64()), kind)
        return Values(cast(numbers, arrow_type(kind)))
    if sent.code in _MOMENTS:
        return moments.from_parts(*_parts(data, starts, lengths), is_valid, column_type.length, arrow_type(kind))
    return values.from_query(gathered(data, starts, lengths, is_valid, pa.binary()), column_type, kind, charsets)


def _parts(data: bytes, starts: NDArray[np.int32], lengths: NDArray[np.int32]) -> tuple[list[Indices], Indices]:
    """Year:2, month, day, hour, minute, second, microseconds:4. The server leaves out the zeros at the end."""
    day, time, micros = (
        numbers_at(data, starts, lengths >= skipped + 4, 4, "<", skipped).view(np.int64) for skipped in (0, 3, 7)
    )
    return [day & 0xFFFF, day >> 16 & 255, day >> 24, time >> 8 & 255, time >> 16 & 255, time >> 24], micros
