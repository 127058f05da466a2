"""Reads an event's values, of any format, into those that a source's own reader gives."""

import base64
import json
import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal, InvalidOperation

import numpy as np

from tests.support.compare import Unconverted, frozen, json_number

_HOUR = 3_600_000_000


def _json(text):
    return json.loads(text, parse_int=Decimal, parse_float=Decimal)


def _document(value):
    """In JSON Lines it is parsed already."""
    if isinstance(value, dict):
        return {name: _document(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(_document, value))
    return Decimal(value) if type(value) in (int, float) else value


def _moment(value):
    if isinstance(value, dict):
        assert value["offset"] == 0
        return datetime(1970, 1, 1) + timedelta(microseconds=value["timestamp"])
    moment = datetime.fromisoformat(value) if isinstance(value, str) else value
    assert moment.utcoffset() == timedelta(0)
    return moment.replace(tzinfo=None)


def _interval(value):
    if isinstance(value, dict):
        return value["months"], 0, value["hours"] * _HOUR + value["micros"]
    months, days, seconds = re.fullmatch(r"P(-?\d+)M(-?\d+)DT(-?[\d.]+)S", value).groups()
    return int(months), int(days), int(Decimal(seconds) * 1_000_000)


def _single(value):
    return repr(float(str(np.float32(float(value)))))


def _parsed_if_text(kind):
    return lambda value: kind.fromisoformat(value) if isinstance(value, str) else value


def _element(kind, value):
    if kind == "JSON":
        return _json(value)
    if kind in ("BOOLEAN", "STRING"):
        return value
    text = {"FLOAT": _single, "DOUBLE": repr}.get(kind, str)(value)
    if not Decimal(text).is_finite():
        return str(Decimal(text))
    try:
        return json_number(text)
    except ValueError:
        return text


def _array(kind, value):
    def unwrapped(record):
        if record["nestedArray"] is not None:
            return list(map(unwrapped, record["nestedArray"]))
        return None if record["elementValue"] is None else _element(kind, record["elementValue"])

    if isinstance(value, dict):
        return frozen(unwrapped(value))
    return frozen(_json(value) if isinstance(value, str) else _document(value))


_BY_TYPE = {
    "BOOLEAN": ("BOOLEAN", lambda value: {True: True, False: False}[value]),
    "INTEGER": ("INTEGER", int),
    "LONG": ("INTEGER", int),
    "FLOAT": ("FLOAT", _single),
    "DOUBLE": ("FLOAT", lambda value: repr(float(value))),
    "DECIMAL": ("BIGNUMERIC", Decimal),
    "NUMBER": ("STRING", str),
    "STRING": ("STRING", str),
    "VARCHAR": ("STRING", str),
    "BYTES": ("BYTES", lambda value: base64.b64decode(value) if isinstance(value, str) else value),
    "DATE": ("DATE", _parsed_if_text(date)),
    "TIME": ("TIME", _parsed_if_text(time)),
    "TIMESTAMP": ("DATETIME", _moment),
    "ZONED TIMESTAMP": ("TIMESTAMP", _moment),
    "INTERVAL": ("INTERVAL", _interval),
    "TIME INTERVAL": ("INTERVAL", lambda micros: (0, 0, micros)),
}


def reader_for(column, *, nests_json):
    """The name by which the source's reader knows its type, and a function of a value."""
    kind, source = column["destination_type"].partition("(")[0], column["source_type"]
    if kind.startswith("ARRAY<"):
        return "JSON", lambda value: _array(kind[6:-1], value)
    if kind == "JSON":
        return "JSON", lambda value: frozen(_document(value) if nests_json else _json(value))
    if kind == "STRING" and re.match(r"json$|vector", source):
        return "JSON", lambda text: frozen(_json(text))
    if kind == "STRING" and re.match(r"\w*(blob|binary)", source):
        return "BYTES", bytes.fromhex
    if kind == "TIMESTAMP" and source == "date":
        return "DATE", lambda value: _moment(value).date()
    return _BY_TYPE[kind]


def comparable(kind, value, *, nests_json):
    """The sources' readers set aside what BigQuery cannot hold, and files can. An interval's days are hours there."""
    if kind == "INTERVAL" and isinstance(value, tuple):
        return value[0], value[1] * 24 * _HOUR + value[2]
    if nests_json and kind == "JSON" and value == frozen(None):
        return None
    if isinstance(value, Unconverted):
        with suppress(ValueError, InvalidOperation):
            if kind == "JSON":
                return frozen(_json(value.text))
            if kind == "BIGNUMERIC" and Decimal(value.text).is_finite():
                return Decimal(value.text)
    return value
