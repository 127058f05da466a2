"""Chunks and look-ups. Each is one plain SELECT, which takes no lock but the one that keeps DDL out.

A chunk's bounds are `{"after": key or None, "through": key, "order": …}`, with each part of a key as its bytes in
hex. Only the server compares them. With no `through`, a chunk is the whole table. Those of a partial backfill also
have its `scope`.

A plan ends at the last key of its time. Rows beyond it came later, so they are in the log.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

import pymysql

from tailrace.core.batch import ChangeBatch
from tailrace.core.errors import NeedsPersonError, Problem, RowsMovedError, TransientError
from tailrace.core.healing import Scope
from tailrace.core.schema import Column, Json, TableSchema
from tailrace.core.source import BackfillPlan
from tailrace.network.mysql.connection import LOCK_WAIT_SECONDS, Connection, quoted
from tailrace.network.mysql.errors import number_of
from tailrace.sources.mysql import literals
from tailrace.sources.mysql.catalog import Catalog
from tailrace.sources.mysql.charsets import Charsets
from tailrace.sources.mysql.errors import LOCK_TIMEOUT, TOO_SLOW, schema_moved
from tailrace.sources.mysql.query import select_rows
from tailrace.sources.mysql.shape import Name, Shape, ShapeColumn, UniqueKey
from tailrace.sources.mysql.values import selected

_KEYS_AT_ONCE = 1000
_LOOKING_SECONDS = 5


class Reads:
    """Of one table, on one connection."""

    def __init__(self, connection: Connection, table: TableSchema, catalog: Catalog, charsets: Charsets) -> None:
        self._connection = connection
        self._table = table
        self._catalog = catalog
        self._charsets = charsets
        self._name = table.namespace, table.table
        self._shape = self._live = Shape.of(table)
        self._index = next((key for key in self._shape.keys if key.name == table.native.get("index")), None)
        self._key = self._shape.columns_of(self._index) if self._index else []

    def plan(self, scope: Scope | None, *, chunked: bool) -> BackfillPlan:
        whole: Json = {"scope": scope.model_dump(mode="json")} if scope else {}
        with self._holding(self._table.key_columns):
            self._catalog.measure(self._connection, [self._name])
            estimate, where = self._catalog.sizes.get(self._name, (0, 0))[0] or 0, self._where(whole)
            index = self._index
            if not (chunked and index) or index.is_hashed or any(part.is_prefix for part in index.parts):
                return BackfillPlan(whole, estimate)
            last = self._key_at(index, where, backwards=True, offset=0)
        bounds = whole | {"after": None, "through": last, "order": self._order()}
        return BackfillPlan(bounds if last else None, estimate)

    def split(self, bounds: Json, rows: int) -> tuple[Json, Json | None]:
        if "through" in bounds:
            with self._holding(self._table.key_columns):
                where = self._where(bounds)
                assert self._index is not None
                cut = self._key_at(self._index, where, backwards=False, offset=rows - 1)
            if cut is not None and cut != bounds["through"]:
                return {**bounds, "through": cut}, {**bounds, "after": cut}
        return bounds, None

    def read(self, bounds: Json) -> Iterator[ChangeBatch]:
        with self._holding(self._table.columns):
            yield from self._select(self._table.columns, self._where(bounds))

    def look_up(self, changes: ChangeBatch, columns: Sequence[Column]) -> Iterator[ChangeBatch]:
        kinds = {column.name: column.kind for column in self._table.key_columns}
        parts = [literals.from_values(changes.columns[each.name], kinds[each.name], each.type) for each in self._key]
        names, keys = [quoted(each.name) for each in self._key], list(dict.fromkeys(zip(*parts, strict=True)))
        for first in range(0, len(keys), _KEYS_AT_ONCE):
            # Not IN, which for several columns or mixed types can scan the table, or compare as floats.
            matches = (" AND ".join(map("{} = {}".format, names, key)) for key in keys[first : first + _KEYS_AT_ONCE])
            with self._holding(columns):
                yield from self._select(columns, f"WHERE {' OR '.join(matches)}")

    def outside(self, columns: Sequence[Column], start: datetime, end: datetime, most: int) -> list[ChangeBatch] | None:
        """The connection is of no use afterwards."""
        is_mariadb, name = self._connection.flavor.is_mariadb, quoted(columns[0].name)
        limit = (
            f"max_statement_time = {_LOOKING_SECONDS}" if is_mariadb else f"max_execution_time = {_LOOKING_SECONDS}000"
        )
        self._connection.rows(f"SET SESSION {limit}")
        first, last = (f"'{each.replace(tzinfo=None)}'" for each in (start, end))
        try:
            return list(self._select(columns, f"WHERE {name} < {first} OR {name} > {last} LIMIT {most}"))
        except pymysql.MySQLError as error:
            if number_of(error) not in TOO_SLOW:
                raise
            return None

    def _select(self, columns: Sequence[Column], rest: str) -> Iterator[ChangeBatch]:
        return select_rows(self._connection, self._table, columns, rest, self._charsets)

    @contextmanager
    def _holding(self, columns: Sequence[Column]) -> Iterator[None]:
        """A transaction in which these columns are, and stay, what the reader knows them as."""
        self._connection.rows("START TRANSACTION READ ONLY")
        self._connection.rows(f"SELECT 1 FROM {quoted(*self._name)} LIMIT 0")
        live = self._catalog.read(self._connection, self._name)
        if isinstance(live, Problem):
            raise NeedsPersonError(live)
        if live is None or not _has_columns(live, self._shape, {column.number for column in columns}):
            raise schema_moved("The table's columns have changed, and the reader has yet to get that far in the log.")
        self._live = live
        # No `finally`: a reader that gives up midway closes the connection instead.
        yield
        self._connection.rows("COMMIT")

    def _order(self) -> list[str]:
        """All that decides which rows lie between two keys."""
        live = filter(None, (self._live.column(each.name) for each in self._key))
        facts = ((c.type.family, c.type.labels, c.type.charset and (c.collation or self._live.collation)) for c in live)
        return [repr(each) for each in (*facts, [part.descends for part in (self._index.parts if self._index else ())])]

    def _where(self, bounds: Json) -> str:
        scope = Scope.model_validate(bounds.get("scope", {}))
        conditions = [literals.as_sql(scope.where, self._shape)] if scope.where else []
        if "through" in bounds:
            if self._index is None or bounds["order"] != self._order():
                raise RowsMovedError
            conditions.append(self._beyond(self._index, bounds["through"], backwards=True))
            conditions += [self._beyond(self._index, bounds["after"], backwards=False)] if bounds["after"] else []
        return f"WHERE {' AND '.join(conditions)}" if conditions else ""

    def _beyond(self, index: UniqueKey, key: list[str], *, backwards: bool) -> str:
        """After the key, or else up to and with it. Spelt out, since the server uses no index for (a, b) > (1, 2)."""
        equal: list[str] = []
        choices = []
        for column, part, in_hex in zip(self._key, index.parts, key, strict=True):
            raw = bytes.fromhex(in_hex)
            choices.append(" AND ".join([*equal, _compared(column, ">" if part.descends == backwards else "<", raw)]))
            equal.append(_compared(column, "=", raw))
        return f"({' OR '.join([*choices, ' AND '.join(equal)] if backwards else choices)})"

    def _key_at(self, index: UniqueKey, where: str, *, backwards: bool, offset: int) -> list[str] | None:
        order = (
            quoted(c.name) + " DESC" * (p.descends != backwards) for c, p in zip(self._key, index.parts, strict=True)
        )
        rows = self._connection.rows(
            f"SELECT {', '.join(map(_as_bound, self._key))} FROM {quoted(*self._name)} {where} "
            f"ORDER BY {', '.join(order)} LIMIT 1 OFFSET {offset}"
        )
        return [part if isinstance(part, str) else repr(part).encode().hex() for part in rows[0]] if rows else None


def give_way(connection: Connection, name: Name) -> None:
    """DDL waits for an open read, and the application's queries then queue behind the DDL, as this one does."""
    connection.rows("SET SESSION lock_wait_timeout = 1")
    try:
        connection.rows(f"SELECT 1 FROM {quoted(*name)} LIMIT 0")
    except pymysql.MySQLError as error:
        if number_of(error) != LOCK_TIMEOUT:
            raise
        message = "A read was given up, because something at the source was waiting to lock its table."
        raise TransientError(Problem(code="read_gave_way", message=message, fix="This is retried.")) from None
    connection.rows(f"SET SESSION lock_wait_timeout = {LOCK_WAIT_SECONDS}")


def _has_columns(live: Shape, known: Shape, numbers: set[int]) -> bool:
    """In the same order, too, since two that have swapped names show only by that."""
    wanted = [column for column in known.columns if column.number in numbers]
    names = {column.name for column in wanted}
    return Shape(columns=tuple(wanted)).reads_like(Shape(columns=tuple(c for c in live.columns if c.name in names)))


def _as_bound(column: ShapeColumn) -> str:
    # Made into text by the server, a long float loses its last digits.
    if column.type.family in ("float", "double"):
        return selected(column)
    return f"HEX(CONCAT({f'{quoted(column.name)} + 0' if column.type.labels else selected(column)}))"


def _compared(column: ShapeColumn, operator: str, raw: bytes) -> str:
    name = quoted(column.name)
    if not column.type.labels:
        return f"{name} {operator} {literals.from_stored(raw, column.type)}"
    # Labels sort by their numbers, and an index on them serves only for equality.
    number = int(float(raw)) if column.type.family == "enum" else int(raw)
    if column.type.family == "set":
        return f"{name} + 0 {operator} {number}"
    numbers = {"=": [number], "<": range(number), ">": range(number + 1, len(column.type.labels) + 1)}[operator]
    return f"{name} IN ({', '.join(map(str, numbers))})" if numbers else "FALSE"
