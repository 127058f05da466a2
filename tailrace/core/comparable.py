"""Values as text that is the same exactly when they are, however the source and the destination spell them."""

import json
import re
from collections.abc import Callable
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from tailrace.core.schema import Kind
from tailrace.core.texts import in_shortest_form

_INTERVAL = re.compile(r"([+-]?)(\d+)-(\d+) ([+-]?\d+) ([+-]?)(\d+):(\d+):([\d.]+)")
_COUNTED_KINDS = {Kind.TIME, Kind.DATETIME, Kind.TIMESTAMP}


def _json_number(text: str) -> int | float:
    number = float(text)
    return int(Decimal(text)) if number.is_integer() else number


_READ_JSON = json.JSONDecoder(parse_float=_json_number).decode
_WRITE_JSON = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


def comparable(kind: Kind, array: pa.Array) -> pa.Array:
    """As binary."""
    if kind is Kind.FLOAT64:
        # -0 becomes 0, and every NaN prints alike.
        array = pc.if_else(pc.is_nan(array), float("nan"), pc.add(array, 0.0))
    elif kind in _COUNTED_KINDS:
        array = array.view(pa.int64())
    elif kind is Kind.DECIMAL:
        array = in_shortest_form(array)
    elif kind in (Kind.JSON, Kind.INTERVAL):
        array = _each_distinct(array, _plain_json if kind is Kind.JSON else plain_interval)
    return array if kind is Kind.BYTES else array.cast(pa.string()).cast(pa.binary())


def interval_parts(text: str) -> tuple[int, int, int]:
    """Its months, days and microseconds."""
    parts = _INTERVAL.fullmatch(text)
    assert parts is not None
    sign, years, months, days, time_sign, hours, minutes, seconds = parts.groups()
    micros = (int(hours) * 60 + int(minutes)) * 60_000_000 + int(Decimal(seconds) * 1_000_000)
    return int(f"{sign}{int(years) * 12 + int(months)}"), int(days), int(f"{time_sign}{micros}")


def plain_interval(text: str) -> str:
    months, days, micros = interval_parts(text)
    (sign, months), (time_sign, micros) = (("-" if each < 0 else "", abs(each)) for each in (months, micros))
    clock = f"{micros // 3_600_000_000}:{micros // 60_000_000 % 60}:{Decimal(micros % 60_000_000).scaleb(-6):f}"
    return f"{sign}{months // 12}-{months % 12} {days} {time_sign}{clock}"


def _plain_json(text: str) -> str:
    return _WRITE_JSON(_READ_JSON(text))


def _each_distinct(array: pa.Array, change: Callable[[str], str]) -> pa.Array:
    encoded = array.dictionary_encode()
    return pa.array(list(map(change, encoded.dictionary.to_pylist())), pa.string()).take(encoded.indices)
