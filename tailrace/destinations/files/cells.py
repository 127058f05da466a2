"""A column's values in the Arrow type of its unified type. Each format starts from these."""

from decimal import Decimal

import pyarrow as pa

from tailrace.core.batch import Values
from tailrace.core.comparable import interval_parts
from tailrace.core.datastream.conversions import converted, each_or_unconverted, zoned_time
from tailrace.core.datastream.dialect import FileType, Unified
from tailrace.destinations.files.shape import Field

_HOUR_MICROS = 3_600_000_000
_DIGITS_OF_128_BITS = 38
_UTC = pa.timestamp("us", "UTC")
_ARROW_TYPES = {
    Unified.BOOLEAN: pa.bool_(),
    Unified.INTEGER: pa.int32(),
    Unified.LONG: pa.int64(),
    Unified.FLOAT: pa.float32(),
    Unified.DOUBLE: pa.float64(),
    Unified.BYTES: pa.binary(),
    Unified.DATE: pa.date32(),
    Unified.TIME: pa.time64("us"),
    Unified.TIMESTAMP: _UTC,
    Unified.ZONED_TIMESTAMP: _UTC,
    Unified.ZONED_TIME: pa.struct({"time": pa.time64("us"), "offset": pa.int32()}),
    Unified.INTERVAL: pa.struct({"months": pa.int32(), "hours": pa.int32(), "micros": pa.int64()}),
    Unified.TIME_INTERVAL: pa.int64(),
}


def arrow_type_of(found: FileType) -> pa.DataType:
    if found.unified is Unified.DECIMAL:
        return (pa.decimal128 if found.sizes[0] <= _DIGITS_OF_128_BITS else pa.decimal256)(*found.sizes)
    return pa.string() if found.is_array else _ARROW_TYPES.get(found.unified, pa.string())


def typed(field: Field, values: Values) -> Values:
    wanted, unified = arrow_type_of(field.type), field.type.unified
    if conversion := field.type.conversion:
        values = converted(conversion, field.column.kind, values, in_key=field.is_key)
    if unified in _READERS:
        return each_or_unconverted(_READERS[unified], values, wanted)
    try:
        return Values(values.array.cast(wanted), values.unconverted)
    except pa.ArrowInvalid:
        # The column was wider when these were logged, or a mask's constant is too wide for it.
        return each_or_unconverted(lambda value: pa.scalar(value).cast(wanted).as_py(), values, wanted)


def iso_interval(text: str) -> str:
    """Each part has its own sign."""
    months, days, micros = interval_parts(text)
    return f"P{months}M{days}DT{Decimal(micros).scaleb(-6).normalize():f}S"


def _interval(text: str) -> tuple[int, int, int]:
    months, days, micros = interval_parts(text)
    hours = abs(micros) // _HOUR_MICROS * (-1 if micros < 0 else 1)
    return months, 24 * days + hours, micros - hours * _HOUR_MICROS


def _micros(text: str) -> int:
    months, days, micros = interval_parts(text)
    if months:
        raise ValueError("a month has no length")
    return 24 * days * _HOUR_MICROS + micros


_READERS = {Unified.ZONED_TIME: zoned_time, Unified.INTERVAL: _interval, Unified.TIME_INTERVAL: _micros}
