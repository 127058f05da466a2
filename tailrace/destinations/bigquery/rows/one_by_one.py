"""The slow path, for text and JSON that go into another type. Whatever would not arrive exactly is a ValueError."""

import base64
import json
import math
import re
import struct
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Context, Decimal
from typing import Any

from tailrace.core.packing import varint
from tailrace.destinations.bigquery.rows import protobuf
from tailrace.destinations.bigquery.rows.fitting import bignumeric_fits, json_fits
from tailrace.destinations.bigquery.rows.geography import geography_text
from tailrace.destinations.bigquery.types import DECIMALS, FieldType

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TRUTHS = {"true": 1, "t": 1, "1": 1, "false": 0, "f": 0, "0": 0}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,4})?", re.ASCII)
_INTERVAL = re.compile(r"[+-]?\d+-\d+ [+-]?\d+ [+-]?\d+:\d+:\d+(\.\d{1,6})?", re.ASCII)
_UNROUNDED = Context(prec=1_000_000)


class _Number(str):
    """As the JSON spelt it."""


def parsed(text: str) -> Any:
    return json.loads(text, parse_int=_Number, parse_float=_Number, parse_constant=_Number)


def encoded(number: int, field: FieldType, value: Any) -> bytes:
    """BigQuery has no NULL array, and no NULL in one."""
    if not field.is_repeated:
        return b"" if value is None else _element(number, field, value)
    if not isinstance(value, list) or None in value:
        raise ValueError
    return b"".join(_element(number, field, each) for each in value)


def _element(number: int, field: FieldType, value: Any) -> bytes:
    if field.members:
        return _delimited(number, _members(field, value))
    if field.name == "JSON" or (field.name == "GEOGRAPHY" and isinstance(value, dict)):
        value = as_json(value)
    elif isinstance(value, dict | list):
        raise ValueError
    return scalar(number, field, str(value).lower() if isinstance(value, bool) else value)


def _members(field: FieldType, value: Any) -> bytes:
    if not isinstance(value, dict):
        raise ValueError
    given = {name.casefold(): inner for name, inner in value.items()}
    places = {name.casefold(): (number, kind) for number, (name, kind) in enumerate(field.members, 1)}
    if len(given) < len(value) or given.keys() - places.keys():
        raise ValueError
    return b"".join(encoded(*places[name], inner) for name, inner in given.items())


def as_json(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{as_json(name)}:{as_json(inner)}" for name, inner in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(as_json, value))}]"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)


def read_scalar(field: FieldType, text: str) -> int | float | str | bytes:
    return _decimal(field, text) if field.name in DECIMALS else _READERS[field.name](text)


def scalar(number: int, field: FieldType, text: str) -> bytes:
    value = read_scalar(field, text)
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value % 2**64)
    if field.name in ("STRING", "BYTES") and field.sizes and len(value) > field.sizes[0]:
        raise ValueError
    return _delimited(number, value if isinstance(value, bytes) else value.encode())


def _delimited(number: int, data: bytes) -> bytes:
    return protobuf.delimited_header(number, len(data)) + data


def _number(text: str) -> Decimal:
    if not _NUMBER.fullmatch(text):
        raise ValueError
    return _UNROUNDED.normalize(Decimal(text))


def _integer(text: str) -> int:
    number = _number(text)
    if not -(2**63) <= number < 2**63 or number != int(number):
        raise ValueError
    return int(number)


def _float(text: str) -> float:
    value = float(text)
    is_named = not math.isfinite(value) and text.lstrip("+-").isalpha()
    if not is_named and Decimal(repr(value)) != _number(text):
        raise ValueError
    return value


def _decimal(field: FieldType, text: str) -> str:
    plain = format(_number(text), "f")
    whole, _, part = plain.lstrip("-0").partition(".")
    digits = field.digits
    if not (bignumeric_fits(plain) if digits is None else len(whole) <= digits[0] and len(part) <= digits[1]):
        raise ValueError
    return plain


def _to_microseconds(text: str) -> str:
    if re.search(r"[.,]\d{6}0*[1-9]", text):
        raise ValueError
    return text


def _timestamp(text: str) -> int:
    moment = datetime.fromisoformat(_to_microseconds(text))
    return (moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC) - _EPOCH) // timedelta(microseconds=1)


def _unzoned(kind: type[datetime | time]) -> Callable[[str], str]:
    def read(text: str) -> str:
        if (moment := kind.fromisoformat(_to_microseconds(text))).tzinfo:
            raise ValueError
        return str(moment)

    return read


def _checked(holds: Callable[[str], object]) -> Callable[[str], str]:
    def read(text: str) -> str:
        if not holds(text):
            raise ValueError
        return text

    return read


_READERS: dict[str, Callable[[str], int | float | str | bytes]] = {
    "BOOL": lambda text: _TRUTHS[_checked(_TRUTHS.__contains__)(text.lower())],
    "INT64": _integer,
    "FLOAT64": _float,
    "STRING": str,
    "BYTES": lambda text: bytes.fromhex(text[2:]) if text.startswith("\\x") else base64.b64decode(text, validate=True),
    "DATE": lambda text: (date.fromisoformat(text) - _EPOCH.date()).days,
    "TIME": _unzoned(time),
    "DATETIME": _unzoned(datetime),
    "TIMESTAMP": _timestamp,
    "INTERVAL": _checked(_INTERVAL.fullmatch),
    "JSON": _checked(json_fits),
    "GEOGRAPHY": geography_text,
}
