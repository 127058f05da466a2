"""Reads a table with plain SELECTs, in which the server itself spells out each value and converts its text."""

import re
import struct
from collections import Counter
from datetime import datetime
from decimal import Decimal

import numpy as np

from tests.support.compare import FROM_TEXT, exact_json, expected, frozen

_COLUMNS = """
SELECT column_name, data_type, character_set_name FROM information_schema.columns
WHERE table_schema = %s AND table_name = %s ORDER BY ordinal_position
"""
_SETTINGS = "SET time_zone = '+00:00', sql_mode = ''"
_NUMBER = re.compile(r"-?[\d.]+(e[+-]?\d+)?")
# MySQL 5.7 leaves its line breaks unescaped.
_BASE64 = re.compile(r'"base64:type[^"]*"')
_SHAPES = ("geometry", "point", "linestring", "polygon", "geometrycollection", "geomcollection")


def both_sides(source, copy, item, without, *, has_axes):
    source.execute(_SETTINGS)
    parts = [part.replace('""', '"') for pair in re.findall(r'"((?:[^"]|"")+)"|([^.]+)', item["name"]) for part in pair]
    database, table = filter(None, parts)
    columns = [column for column in source.execute(_COLUMNS, [database, table]) if column[0] not in without]
    expressions, readers, as_text = [], [], {}
    for name, kind, charset in columns:
        kind = "geometry" if kind.removeprefix("multi") in _SHAPES else kind
        expression, read = _reader(kind, copy.type_of(name), charset, has_axes=has_axes)
        # Converted, a long float would lose its last digits.
        converted = expression if kind in ("float", "double") else f"CONVERT({expression} USING utf8mb4)"
        expressions.append(converted.replace("{}", _quoted(name)))
        readers.append(read)
        if kind in ("float", "double", "geometry"):
            as_text[name] = _shape if kind == "geometry" else FROM_TEXT["FLOAT"]
    found = source.execute(f"SELECT {', '.join(expressions)} FROM {_quoted(database)}.{_quoted(table)}")
    texts = ([repr(value) if isinstance(value, float) else value for value in row] for row in found)
    rows = Counter(tuple(map(expected, readers, row)) for row in texts)
    return rows, copy.rows([name for name, *_ in columns], as_text)


def _quoted(name):
    return f"`{name.replace('`', '``')}`"


def _reader(kind, bigquery_type, charset, *, has_axes):
    """An expression, and a function of its text."""
    if kind == "geometry":
        text = "ST_AsText({}, 'axis-order=long-lat')" if has_axes else "ST_AsText({})"
        return f"CONCAT(IF(ST_SRID({{}}), CONCAT('SRID=', ST_SRID({{}}), ';'), ''), {text})", _shape
    if kind in ("float", "double"):
        return "{} * 1e0", (lambda text: repr(_shortest(float(text)))) if kind == "float" else FROM_TEXT["FLOAT"]
    if kind == "vector":
        return "HEX({})", _vector
    if bigquery_type == "BYTES":
        return "HEX({})", bytes.fromhex
    return "{} + 0" if kind in ("bit", "decimal") and not charset else "{}", _FROM_MYSQL[bigquery_type]


def _shortest(number):
    return float(str(np.float32(number)))


def _vector(in_hex):
    return frozen([Decimal(repr(_shortest(each))) for (each,) in struct.iter_unpack("<f", bytes.fromhex(in_hex))])


def _shape(text):
    """Servers differ in how they spell numbers, an empty collection, and the points of a MULTIPOINT."""
    text = _NUMBER.sub(lambda number: repr(float(number[0]) + 0), text.replace("()", " EMPTY"))
    return re.sub(r"(?<=[(,])\(([^(),]+)\)", r"\1", text)


def _interval(text):
    hours, minutes, seconds = text.lstrip("-").split(":")
    micros = (int(hours) * 60 + int(minutes)) * 60_000_000 + int(Decimal(seconds) * 1_000_000)
    return 0, 0, -micros if text.startswith("-") else micros


_FROM_MYSQL = {
    **FROM_TEXT,
    "TIMESTAMP": datetime.fromisoformat,
    "INTERVAL": _interval,
    "JSON": lambda text: frozen(exact_json(_BASE64.sub(lambda found: found[0].replace("\n", "\\n"), text))),
}
