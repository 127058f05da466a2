"""Reads a table with plain SELECTs, in which PostgreSQL itself takes arrays and intervals apart."""

import re
from collections import Counter
from datetime import datetime
from decimal import Decimal
from functools import partial

from psycopg import sql

from tests.support.compare import FROM_TEXT, Unconverted, exact_json, expected, frozen, json_number

_COLUMNS = """
WITH RECURSIVE base (oid, root) AS (
    SELECT oid, oid FROM pg_type WHERE typbasetype = 0
    UNION ALL SELECT t.oid, base.root FROM pg_type t JOIN base ON t.typbasetype = base.oid
)
SELECT a.attname, CASE WHEN t.typoutput = 'array_out'::regproc THEN element.root::regtype::text END
FROM pg_attribute a JOIN base ON base.oid = a.atttypid JOIN pg_type t ON t.oid = base.root
LEFT JOIN base element ON element.oid = t.typelem
WHERE a.attrelid = %s AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum
"""
_TEXT = "CASE WHEN {0} IS DISTINCT FROM NULL THEN format('%s', {0}) END"
_INTERVAL = """ARRAY[extract(year FROM {0}) * 12 + extract(month FROM {0}), extract(day FROM {0}),
    extract(hour FROM {0}), extract(minute FROM {0}), round(extract(microseconds FROM {0}))]::numeric[]"""
_SETTINGS = "SET DateStyle = ISO; SET IntervalStyle = postgres; SET TimeZone = UTC; SET extra_float_digits = 3;"


def both_sides(source, copy, item, without):
    source.execute(_SETTINGS + "SET bytea_output = hex; SET search_path = pg_catalog")
    parts = [part.replace('""', '"') for pair in re.findall(r'"((?:[^"]|"")+)"|([^.]+)', item["name"]) for part in pair]
    relation = sql.Identifier(*filter(None, parts))
    oid, kind = source.execute(
        "SELECT oid, relkind FROM pg_class WHERE oid = %s::regclass", [relation.as_string()]
    ).fetchone()
    columns = [(name, element) for name, element in source.execute(_COLUMNS, [oid]) if name not in without]
    readers = [_source_reader(name, copy.type_of(name), element) for name, element in columns]
    query = sql.SQL("SELECT {} FROM {} {}").format(
        sql.SQL(", ").join(part for expressions, _ in readers for part in expressions),
        sql.SQL("" if kind == "p" else "ONLY"),
        relation,
    )
    rows = Counter(
        tuple(expected(read, *row[2 * place : 2 * place + 2]) for place, (_, read) in enumerate(readers))
        for row in source.execute(query)
    )
    return rows, copy.rows([name for name, _ in columns])


def _source_reader(name, bigquery_type, element):
    """Two expressions (the value's text, and its parts), and a function of their results."""
    if bigquery_type == "JSON" and element:
        # Boxes are the one type whose array is not separated by commas.
        parts = "to_json({0}::text[])" if element == "box" else "to_json({0}::text::text[])"
        read = partial(_whole_array, element)
    elif bigquery_type == "INTERVAL":
        parts, read = f"CASE WHEN isfinite({{0}}) THEN {_INTERVAL} END", _interval
    else:
        parts, read = "NULL", lambda text, _: _FROM_POSTGRESQL[bigquery_type](text)
    return [sql.SQL(expression).format(sql.Identifier(name)) for expression in (_TEXT, parts)], read


def _interval(_, parts):
    if parts is None:
        raise ValueError
    months, days, hours, minutes, micros = map(int, parts)
    if abs(months) > 120_000 or abs(days) > 3_660_000 or abs(hours) >= 87_840_000:
        raise ValueError
    return months, days, (hours * 60 + minutes) * 60_000_000 + micros


def _whole_array(element, _, items):
    def spelled_out(item):
        return f"[{','.join(map(spelled_out, item))}]" if isinstance(item, list) else item or "null"

    try:
        return frozen(_array(items, element))
    except ValueError:
        return Unconverted(spelled_out(items))


def _array(item, element):
    if isinstance(item, list):
        return [_array(inner, element) for inner in item]
    if item is None:
        return None
    if element in ("json", "jsonb"):
        return exact_json(item)
    if element == "boolean":
        return item == "t"
    if element in ("smallint", "integer", "bigint", "oid", "real", "double precision", "numeric"):
        try:
            exact = repr(float(item)) if element in ("real", "double precision") else item
            return json_number(exact) if Decimal(item).is_finite() else item
        except ValueError:
            return item
    return item


_FROM_POSTGRESQL = {
    **FROM_TEXT,
    "BOOLEAN": {"t": True, "f": False}.__getitem__,
    "BYTES": lambda text: bytes.fromhex(text[2:]),
    "TIMESTAMP": lambda text: datetime.strptime(text, "%Y-%m-%d %H:%M:%S" + ".%f" * ("." in text) + "+00"),
    "JSON": lambda text: frozen(exact_json(text)),
}
