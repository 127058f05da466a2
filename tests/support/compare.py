"""Reads a source table and its copy into comparable rows, sharing no code with Tailrace.

The source is read with plain SELECTs, where PostgreSQL itself takes arrays and intervals apart. The copy is read
by a query, through BigQuery's REST API. A value that the column's BigQuery type cannot hold must be NULL, with its
exact text in `_tailrace.unconverted`; one that it can hold must not be.
"""

import base64
import json
import re
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal, localcontext
from functools import partial

from psycopg import sql

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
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


@dataclass(frozen=True)
class Unconverted:
    text: str


def both_sides(source, bigquery, item, without, suffix=""):
    """`suffix` names a view beside the table."""
    queries = f"/bigquery/v2/projects/{item['destination_table'].partition('.')[0]}/queries"
    request = {"query": f"SELECT * FROM `{item['destination_table']}{suffix}`", "useLegacySql": False, "maxResults": 0}
    result = bigquery.post(queries, json=request).raise_for_status().json()
    url, fields = f"{queries}/{result['jobReference']['jobId']}", result["schema"]["fields"]
    types = {field["name"]: field["type"] for field in fields}
    source.execute(_SETTINGS + "SET bytea_output = hex; SET search_path = pg_catalog")
    parts = [part.replace('""', '"') for pair in re.findall(r'"((?:[^"]|"")+)"|([^.]+)', item["name"]) for part in pair]
    relation = sql.Identifier(*filter(None, parts))
    oid, kind = source.execute(
        "SELECT oid, relkind FROM pg_class WHERE oid = %s::regclass", [relation.as_string()]
    ).fetchone()
    columns = [(name, element) for name, element in source.execute(_COLUMNS, [oid]) if name not in without]
    assert len({item["columns"][name] for name, _ in columns}) == len(columns)
    readers = [_source_reader(name, types[item["columns"][name]], element) for name, element in columns]
    query = sql.SQL("SELECT {} FROM {} {}").format(
        sql.SQL(", ").join(part for expressions, _ in readers for part in expressions),
        sql.SQL("" if kind == "p" else "ONLY"),
        relation,
    )
    expected = Counter(
        tuple(_expected(read, *row[2 * place : 2 * place + 2]) for place, (_, read) in enumerate(readers))
        for row in source.execute(query)
    )
    return expected, Counter(_copied_rows(bigquery, url, fields, [item["columns"][name] for name, _ in columns]))


def describe(missing, extra):
    summary = f"{len(missing)} rows missing, {len(extra)} extra"
    for row in missing[:1]:
        for copy in (copy for copy in extra if copy[0] == row[0]):
            return f"{summary}; for {row[0]!r}: {[pair for pair in zip(row, copy, strict=True) if pair[0] != pair[1]]}"
    return f"{summary}; missing {missing[:3]!r:.1000}, extra {extra[:3]!r:.1000}"


def _expected(read, text, parts):
    try:
        return None if text is None else read(text, parts)
    except ValueError:
        return Unconverted(text)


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


def _decimal(text):
    with localcontext(prec=200_000):
        scaled = Decimal(text).scaleb(38)
        if not scaled.is_finite() or scaled != scaled.to_integral_value() or abs(scaled) >= 2**255:
            raise ValueError
    return Decimal(text)


def _json_number(text):
    number = Decimal(text)
    is_64_bit_integer = re.fullmatch(r"-?\d+", text) and -(2**63) <= number < 2**64
    if not is_64_bit_integer and Decimal(repr(float(text))) != number:
        raise ValueError
    return number


def _members(pairs):
    if len(dict(pairs)) != len(pairs):
        raise ValueError
    return dict(pairs)


def _json(text):
    return json.loads(text, parse_int=_json_number, parse_float=_json_number, object_pairs_hook=_members)


def _whole_array(element, _, items):
    def spelled_out(item):
        return f"[{','.join(map(spelled_out, item))}]" if isinstance(item, list) else item or "null"

    try:
        return _frozen(_array(items, element))
    except ValueError:
        return Unconverted(spelled_out(items))


def _array(item, element):
    if isinstance(item, list):
        return [_array(inner, element) for inner in item]
    if item is None:
        return None
    if element in ("json", "jsonb"):
        return _json(item)
    if element == "boolean":
        return item == "t"
    if element in ("smallint", "integer", "bigint", "oid", "real", "double precision", "numeric"):
        try:
            exact = repr(float(item)) if element in ("real", "double precision") else item
            return _json_number(exact) if Decimal(item).is_finite() else item
        except ValueError:
            return item
    return item


def _frozen(value):
    """Hashable, and such that true is not 1 and JSON's null is not NULL."""
    if isinstance(value, dict):
        return "object", frozenset((name, _frozen(inner)) for name, inner in value.items())
    if isinstance(value, list):
        return "array", tuple(map(_frozen, value))
    return type(value).__name__, value.encode() if isinstance(value, str) else value


def _float(text):
    return repr(float(text))


_ALIKE = {
    "STRING": str,
    "INTEGER": int,
    "FLOAT": _float,
    "NUMERIC": _decimal,
    "BIGNUMERIC": _decimal,
    "DATE": date.fromisoformat,
    "TIME": time.fromisoformat,
    "DATETIME": datetime.fromisoformat,
}
_FROM_POSTGRESQL = {
    **_ALIKE,
    "BOOLEAN": {"t": True, "f": False}.__getitem__,
    "BYTES": lambda text: bytes.fromhex(text[2:]),
    "TIMESTAMP": lambda text: datetime.strptime(text, "%Y-%m-%d %H:%M:%S" + ".%f" * ("." in text) + "+00"),
    "JSON": lambda text: _frozen(_json(text)),
}


def _bigquery_interval(text):
    sign, years, months, days, time_sign, hours, minutes, seconds = re.fullmatch(
        r"(-?)(\d+)-(\d+) (-?\d+) (-?)(\d+):(\d+):([\d.]+)", text
    ).groups()
    micros = (int(hours) * 60 + int(minutes)) * 60_000_000 + int(Decimal(seconds) * 1_000_000)
    return int(f"{sign}{int(years) * 12 + int(months)}"), int(days), int(f"{time_sign}{micros}")


_FROM_BIGQUERY = {
    **_ALIKE,
    "BOOLEAN": {"true": True, "false": False}.__getitem__,
    "BYTES": base64.b64decode,
    "TIMESTAMP": lambda micros: (_EPOCH + timedelta(microseconds=int(micros))).replace(tzinfo=None),
    "INTERVAL": _bigquery_interval,
    "JSON": lambda text: _frozen(json.loads(text, parse_int=Decimal, parse_float=Decimal)),
}


def _copied_rows(bigquery, url, fields, names):
    places = {field["name"]: place for place, field in enumerate(fields)}
    readers = [(name, places[name], _FROM_BIGQUERY[fields[places[name]]["type"]]) for name in names]
    unconverted_place = [field["name"] for field in fields[places["_tailrace"]]["fields"]].index("unconverted")
    parameters = {"formatOptions.useInt64Timestamp": "true"}
    while True:
        page = bigquery.get(url, params=parameters).raise_for_status().json()
        for row in page.get("rows", []):
            cells = [cell["v"] for cell in row["f"]]
            set_aside = json.loads(cells[places["_tailrace"]]["f"][unconverted_place]["v"] or "{}")
            yield tuple(
                read(cells[place])
                if cells[place] is not None
                else (Unconverted(set_aside[name]) if name in set_aside else None)
                for name, place, read in readers
            )
        if "pageToken" not in page:
            return
        parameters["pageToken"] = page["pageToken"]
