"""Reads a table and its SQL copy with plain SELECTs, into rows that compare. It shares no code with Tailrace.

Both sides' texts are parsed by the type of the copy's column. A value that this type cannot hold must be NULL, with
its text in `_tailrace_unconverted`; one that it can hold must not be.
"""

import json
import re
import struct
from collections import Counter
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import partial
from math import isfinite

from tailrace.sandbox.postgresql import PostgresServer
from tests.support import mysql_rows, postgresql_rows
from tests.support.compare import Unconverted, frozen, json_number
from tests.support.mysql_rig import Session

_POSTGRESQL_COLUMNS = """
WITH RECURSIVE base (oid, root) AS (
    SELECT oid, oid FROM pg_type WHERE typbasetype = 0
    UNION ALL SELECT t.oid, base.root FROM pg_type t JOIN base ON t.typbasetype = base.oid
)
SELECT a.attname, format_type(a.atttypid, a.atttypmod), t.typname,
       CASE WHEN t.typoutput = 'array_out'::regproc THEN element.root::regtype::text END
FROM pg_attribute a JOIN base ON base.oid = a.atttypid JOIN pg_type t ON t.oid = base.root
LEFT JOIN base element ON element.oid = t.typelem
WHERE a.attrelid = %s::regclass AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum
"""
_MYSQL_COLUMNS = """
SELECT column_name, column_type, data_type FROM information_schema.columns
WHERE table_schema = %s AND table_name = %s ORDER BY ordinal_position
"""
_MARIADB_CHECKS = """
SELECT check_clause FROM information_schema.check_constraints WHERE constraint_schema = %s AND table_name = %s
"""
_SORTS = {
    "number": "int2 int4 int8 numeric tinyint smallint mediumint int bigint decimal year bool",
    "single": "float4 float",
    "double": "float8 double",
    "bytes": "bytea binary varbinary tinyblob blob mediumblob longblob",
    "moment": "date timestamp timestamptz datetime",
    "duration": "time",
    "json": "json jsonb",
    "shape": "geometry point linestring polygon multipoint multilinestring multipolygon geomcollection",
}
_SORT_OF = {name: sort for sort, names in _SORTS.items() for name in names.split()}


@dataclass(frozen=True)
class Column:
    declared: str
    base: str
    element: str | None = None

    @property
    def sort(self):
        return _SORT_OF.get(self.base, "text")


@contextmanager
def reader(server, database):
    if isinstance(server, PostgresServer):
        with server.connect(database) as connection:
            yield _Postgres(connection)
    else:
        with closing(Session(server)) as session:
            yield _Mysql(session, server.is_mariadb)


class _Postgres:
    def __init__(self, connection):
        self._connection = connection
        connection.execute(postgresql_rows._SETTINGS + "SET bytea_output = hex; SET search_path = pg_catalog")

    def columns(self, *table):
        return {
            name: Column(*rest) for name, *rest in self._connection.execute(_POSTGRESQL_COLUMNS, [_in('"', *table)])
        }

    def texts(self, table, columns, as_documents=()):
        def cell(name, column):
            quoted = _in('"', name)
            if name in as_documents:
                return f"to_json({quoted}{'' if column.element == 'box' else '::text'}::text[])"
            text = {"bool": "{}::int", "bytea": "encode({}, 'hex')"}.get(column.base, "{}").format(quoted)
            return f"CASE WHEN {quoted} IS DISTINCT FROM NULL THEN format('%s', {text}) END"

        kind = self._connection.execute("SELECT relkind FROM pg_class WHERE oid = %s::regclass", [_in('"', *table)])
        only = "" if kind.fetchone()[0] == "p" else "ONLY "
        cells = ", ".join(cell(*each) for each in columns.items())
        return self._connection.execute(f"SELECT {cells} FROM {only}" + _in('"', *table)).fetchall()


class _Mysql:
    def __init__(self, session, is_mariadb):
        self._session, self.is_mariadb = session, is_mariadb
        session.execute("SET time_zone = '+00:00', sql_mode = ''")

    def columns(self, *table):
        checks = self._session.execute(_MARIADB_CHECKS, table) if self.is_mariadb else ()
        return {
            name: Column(declared, "json" if (f"json_valid({_in('`', name)})",) in checks else base)
            for name, declared, base in self._session.execute(_MYSQL_COLUMNS, table)
        }

    def texts(self, table, columns, as_documents=()):
        def cell(name, column):
            if column.sort == "shape":
                text = mysql_rows._reader("geometry", None, None, has_axes=not self.is_mariadb)[0]
            elif column.sort in ("single", "double"):
                text = "{} * 1e0"
            else:
                whole = "HEX({})" if column.sort == "bytes" else "{} + 0" if column.base == "bit" else "{}"
                text = f"CONVERT({whole} USING utf8mb4)"
            return text.replace("{}", _in("`", name))

        cells = ", ".join(cell(*each) for each in columns.items())
        found = self._session.execute(f"SELECT {cells} FROM {_in('`', *table)}")
        return [[repr(value) if isinstance(value, float) else value for value in row] for row in found]


def _in(quote, *names):
    return ".".join(quote + name.replace(quote, quote * 2) + quote for name in names)


def both_sides(source, copy, item, without):
    parts = [part.replace('""', '"') for pair in re.findall(r'"((?:[^"]|"")+)"|([^.]+)', item["name"]) for part in pair]
    table, copy_table = list(filter(None, parts)), item["destination_table"].split(".", 1)
    columns = {name: each for name, each in source.columns(*table).items() if name not in without}
    present, names = copy.columns(*copy_table), [item["columns"][name] for name in columns]
    assert len(set(names)) == len(columns)
    pairs = list(zip(columns.values(), [present[name] for name in names], strict=True))
    as_documents = {
        name for name, (ours, theirs) in zip(columns, pairs, strict=True) if ours.element and not theirs.element
    }
    parsers = [_parser(ours, theirs, source, copy) for ours, theirs in pairs]
    expected = [partial(_expected, *pair, parse, source, copy) for pair, parse in zip(pairs, parsers, strict=True)]
    source_rows = Counter(
        tuple(None if text is None else read(text) for read, text in zip(expected, row, strict=True))
        for row in source.texts(table, columns, as_documents)
    )
    copy_rows = Counter()
    for *row, set_aside in copy.texts(copy_table, {name: present[name] for name in [*names, "_tailrace_unconverted"]}):
        set_aside = json.loads(set_aside or "{}")
        cells = zip(names, parsers, row, strict=True)
        copy_rows[
            tuple(
                parse(text) if text is not None else _set_aside(parse, set_aside[name]) if name in set_aside else None
                for name, parse, text in cells
            )
        ] += 1
    return source_rows, copy_rows


def _set_aside(parse, text):
    return Unconverted(parse(text))


def _expected(ours, theirs, parse, source, copy, text):
    if ours.element and not theirs.element:
        text = _array_text(text, ours.element)
    value = parse(text)
    is_alike = type(source) is type(copy)
    is_document = ours.sort == "json" or ours.element in ("json", "jsonb")
    if is_document and not (is_alike and isinstance(copy, _Postgres)) and _repeats_a_name(text):
        return Unconverted(value)
    return value if is_alike or _holds(theirs, text, value, copy) else Unconverted(value)


def _holds(column, text, value, copy):
    if column.sort == "moment":
        return not isinstance(value, str)
    if isinstance(copy, _Postgres):
        return "\0" not in text if column.sort == "text" else not re.search(r"(?<!\\)(\\\\)*\\u0000", text)
    if column.sort in ("single", "double"):
        return isfinite(float(text))
    if column.base == "decimal":
        digits, places = map(int, re.findall(r"\d+", column.declared))
        whole, _, fraction = text.lstrip("-").partition(".")
        return whole.isdigit() and len(whole.lstrip("0")) <= digits - places and len(fraction.rstrip("0")) <= places
    if column.sort == "json":
        numbers = []
        json.loads(text, parse_int=numbers.append, parse_float=numbers.append)
        return all(map(_is_mysql_number, numbers)) and not _repeats_a_name(text)
    return not (column.sort == "text" and text in ("NaN", "Infinity", "-Infinity") and isinstance(value, tuple))


def _is_mysql_number(text):
    try:
        json_number(text)
    except ValueError:
        whole, _, fraction = f"{abs(Decimal(text)):f}".partition(".")
        return len(whole.lstrip("0") + fraction) <= 65 and len(fraction) <= 30
    return True


def _repeats_a_name(text):
    repeats = []
    json.loads(text, object_pairs_hook=lambda pairs: repeats.append(len(dict(pairs)) != len(pairs)))
    return any(repeats)


def _parser(ours, theirs, source, copy):
    if ours.sort == "shape" and isinstance(source, _Mysql):
        return mysql_rows._shape
    if (ours.element and not theirs.element) or (ours.sort == "json" and theirs.sort == "text"):
        return _json
    if type(source) is type(copy) is _Postgres and ours.base == theirs.base:
        return str
    if ours.base == "numeric" and theirs.sort == "text":
        return lambda text: ("decimal", text)
    if (ours.base, theirs.base) == ("time", "interval"):
        return _duration
    return {
        "number": _number,
        "single": lambda text: repr(struct.unpack("f", struct.pack("f", float(text)))[0] + 0),
        "double": lambda text: repr(float(text) + 0),
        "bytes": bytes.fromhex,
        "moment": _moment,
        "duration": _duration,
        "json": _json,
    }.get(theirs.sort, str)


def _number(text):
    return Decimal(text) if Decimal(text).is_finite() else text


def _moment(text):
    """One that no calendar has stays text."""
    try:
        return date.fromisoformat(text) if len(text) == 10 else datetime.fromisoformat(text.removesuffix("+00"))
    except ValueError:
        return text


def _duration(text):
    hours, minutes, seconds = text.lstrip("-").split(":")
    length = timedelta(hours=int(hours), minutes=int(minutes), microseconds=int(Decimal(seconds) * 1_000_000))
    return -length if text.startswith("-") else length


def _json(text):
    return frozen(json.loads(text, parse_int=Decimal, parse_float=Decimal))


def _array_text(item, element):
    if isinstance(item, list):
        return f"[{','.join(_array_text(inner, element) for inner in item)}]"
    if item is None or element in ("json", "jsonb"):
        return item or "null"
    value = postgresql_rows._array(item, element)
    return str(value) if isinstance(value, Decimal) else json.dumps(value)
