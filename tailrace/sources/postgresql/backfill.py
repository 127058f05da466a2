"""Chunks and look-ups.

A chunk's bounds take one of three forms:
- `{"after": key or None, "through": key}`: a range of keys, as text. Only the server compares them.
- `{"pages": [first, end], ...}`: a range of pages, for a table with no key that we can order by.
- neither: the whole table.

Those of a partial backfill also have its `scope`.

A plan ends at the last key or page of its time. Rows beyond it came later, so they are in the log.
"""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from psycopg import errors, sql

from tailrace.core.batch import ChangeBatch
from tailrace.core.errors import Problem, RowsMovedError, TransientError
from tailrace.core.healing import Scope
from tailrace.core.schema import Column, Json, TableSchema
from tailrace.core.source import BackfillPlan
from tailrace.network.postgresql.connection import Connection
from tailrace.sources.postgresql.connection import one_row, one_value
from tailrace.sources.postgresql.copy import copy_rows, holding, table_reference
from tailrace.sources.postgresql.scopes import blaming_condition, conditions_of
from tailrace.sources.postgresql.values import key_texts

_STORAGE = """
SELECT oid, relfilenode AS filenode, pg_relation_size(oid) / current_setting('block_size')::int AS pages
FROM pg_class
WHERE relkind = 'r' AND (oid = %(oid)s::oid OR oid IN (SELECT relid FROM pg_partition_tree(%(oid)s::oid)))
"""
# Version 13 has no scan over a range of pages, but fetches a list of row addresses directly.
_EVERY_ADDRESS = """
t.ctid = ANY(ARRAY(
    SELECT format('(%s,%s)', page, item)::tid
    FROM generate_series({}::bigint, {}::bigint - 1) AS page,
         generate_series(1, current_setting('block_size')::int / 28) AS item))
"""
_MOST_PAGES_BY_ADDRESS = 2048
_EXPLAIN = "EXPLAIN (FORMAT json) SELECT FROM {} {}"
_EVER_UPDATED = """
SELECT NOT current_setting('track_counts')::bool OR coalesce(sum(pg_stat_get_tuples_updated(relid)), 0) > 0
FROM (SELECT %(oid)s::oid AS relid UNION SELECT relid FROM pg_partition_tree(%(oid)s::oid)) AS parts
"""
_SIZE = """
SELECT coalesce(sum(pg_table_size(relid)), 0)::bigint
FROM (SELECT %(oid)s::oid AS relid UNION SELECT relid FROM pg_partition_tree(%(oid)s::oid)) AS parts
"""
_WAITING_FOR = """
SELECT pid FROM pg_locks WHERE CASE WHEN NOT granted THEN pg_blocking_pids(pid) && %s::int[] END LIMIT 1
"""


def has_ordered_key(table: TableSchema) -> bool:
    return bool(table.key) and all(column.native["operators"] == "pg_catalog" for column in _indexed(table))


def _indexed(table: TableSchema) -> list[Column]:
    """The columns of the key's unique index, in its order. A key that the user chose can have more."""
    by_name = {column.name: column for column in table.key_columns}
    return [by_name[name] for name in table.native.get("index", table.key)]


def plan(connection: Connection, table: TableSchema, scope: Scope | None, *, chunked: bool) -> BackfillPlan:
    whole: Json = {"scope": scope.model_dump(mode="json")} if scope else {}
    with holding(connection, table, table.key_columns):
        where = _where(connection, table, whole)
        with blaming_condition(scope):
            explained = one_value(connection, sql.SQL(_EXPLAIN).format(table_reference(table), where))
        estimate = int(explained[0]["Plan"]["Plan Rows"])
        if not chunked or rows_move_unlogged(connection, table):
            return BackfillPlan(whole, estimate)
        if has_ordered_key(table):
            last = _key_at(connection, table, where, descending=True, offset=0)
            return BackfillPlan(whole | {"after": None, "through": last} if last else None, estimate)
        storage = connection.execute(_STORAGE, {"oid": table.native["oid"]}).fetchall()
    pages = max((part.pages for part in storage), default=0)
    if pages == 0:
        return BackfillPlan(None, 0)
    filenodes = {str(part.oid): part.filenode for part in storage}
    bounds = {"pages": [0, pages], "rows_per_page": max(1, estimate // pages), "filenodes": filenodes}
    return BackfillPlan(whole | bounds, estimate)


def split(connection: Connection, table: TableSchema, bounds: Json, rows: int) -> tuple[Json, Json | None]:
    if "through" in bounds:
        with holding(connection, table, table.key_columns):
            cut = _key_at(connection, table, _where(connection, table, bounds), descending=False, offset=rows - 1)
        if cut is not None and cut != bounds["through"]:
            return {**bounds, "through": cut}, {**bounds, "after": cut}
    elif "pages" in bounds:
        first, end = bounds["pages"]
        pages = max(1, rows // bounds["rows_per_page"])
        if not _scans_page_ranges(connection):
            pages = min(pages, _MOST_PAGES_BY_ADDRESS)
        if first + pages < end:
            return {**bounds, "pages": [first, first + pages]}, {**bounds, "pages": [first + pages, end]}
    return bounds, None


def read(connection: Connection, table: TableSchema, bounds: Json) -> Iterator[ChangeBatch]:
    with holding(connection, table, table.columns):
        if "pages" in bounds:
            connection.execute("SET LOCAL enable_seqscan = off")
            _hold_still(connection, table)
            for part in connection.execute(_STORAGE, {"oid": table.native["oid"]}):
                if bounds["filenodes"].get(str(part.oid), part.filenode) != part.filenode:
                    raise RowsMovedError
        yield from copy_rows(connection, table, table.columns, _where(connection, table, bounds))


def look_up(connection: Connection, changes: ChangeBatch, columns: Sequence[Column]) -> Iterator[ChangeBatch]:
    key = _indexed(changes.table)
    arrays = [sql.SQL("{}::text[]").format(key_texts(changes.columns[column.name])) for column in key]
    aliases = [sql.Identifier(f"k{index}") for index in range(len(key))]
    matches = [
        sql.SQL("{} OPERATOR({}.=) wanted.{}::{}").format(
            _key_column(column), sql.Identifier(column.native["operators"]), alias, _base_type(column)
        )
        for column, alias in zip(key, aliases, strict=True)
    ]
    where = sql.SQL("WHERE EXISTS (SELECT FROM unnest({}) AS wanted ({}) WHERE {})").format(
        sql.SQL(", ").join(arrays), sql.SQL(", ").join(aliases), sql.SQL(" AND ").join(matches)
    )
    with holding(connection, changes.table, columns):
        yield from copy_rows(connection, changes.table, columns, where)


def rows_outside(
    connection: Connection, table: TableSchema, columns: Sequence[Column], times: tuple[datetime, datetime], most: int
) -> list[ChangeBatch] | None:
    """The connection is of no use afterwards."""
    where = sql.SQL("WHERE {0} < {1} OR {0} > {2} LIMIT {3}").format(sql.Identifier("t", columns[0].name), *times, most)
    connection.execute("SET statement_timeout = '5s'")
    try:
        return list(copy_rows(connection, table, columns, where))
    except errors.QueryCanceled:
        return None


def size_of(connection: Connection, table: TableSchema) -> int:
    return int(one_value(connection, _SIZE, {"oid": table.native["oid"]}))


def give_way(connection: Connection, reading_processes: Collection[int]) -> None:
    """DDL waits for an open read, and the application's queries then queue behind the DDL."""
    if waiting := one_value(connection, _WAITING_FOR, [list(reading_processes)]):
        message = f"A read was given up, because process {waiting} at the source was waiting to lock its table."
        raise TransientError(Problem(code="read_gave_way", message=message, fix="This is retried."))


def rows_move_unlogged(connection: Connection, table: TableSchema) -> bool:
    """An update that is not published can move a row to a page that has been read. One snapshot misses none."""
    return table.native["inserts_only"] and bool(one_value(connection, _EVER_UPDATED, {"oid": table.native["oid"]}))


def _scans_page_ranges(connection: Connection) -> bool:
    return connection.info.server_version >= 140000


def _hold_still(connection: Connection, table: TableSchema) -> None:
    """Takes the lock that any query takes, so that no rewrite slips in until the transaction ends."""
    connection.execute(sql.SQL("SELECT FROM {} LIMIT 0").format(table_reference(table)))


def _base_type(column: Column) -> sql.SQL:
    return sql.SQL(column.native["base_type"])


def _key_column(column: Column) -> sql.Composed:
    # A domain over an enum has no operators of its own. The cast still uses the index.
    return sql.SQL("{}::{}").format(sql.Identifier("t", column.name), _base_type(column))


def _where(connection: Connection, table: TableSchema, bounds: Json) -> sql.Composable:
    conditions = conditions_of(connection, table, bounds)
    if "through" in bounds:
        conditions += _key_range(table, bounds)
    elif "pages" in bounds and _scans_page_ranges(connection):
        first, end = bounds["pages"]
        conditions.append(sql.SQL("t.ctid >= {}::tid AND t.ctid < {}::tid").format(f"({first},0)", f"({end},0)"))
    elif "pages" in bounds:
        conditions.append(sql.SQL(_EVERY_ADDRESS).format(*bounds["pages"]))
    return sql.SQL("WHERE {}" if conditions else "{}").format(sql.SQL(" AND ").join(conditions))


def _key_range(table: TableSchema, bounds: Json) -> list[sql.Composed]:
    key = _indexed(table)

    def compare(operator: str, texts: list[str]) -> sql.Composed:
        values = (sql.SQL("{}::{}").format(text, _base_type(c)) for c, text in zip(key, texts, strict=True))
        return sql.SQL("ROW({}) {} ROW({})").format(
            sql.SQL(", ").join(map(_key_column, key)), sql.SQL(operator), sql.SQL(", ").join(values)
        )

    return [compare("<=", bounds["through"]), *([] if bounds["after"] is None else [compare(">", bounds["after"])])]


def _key_at(
    connection: Connection, table: TableSchema, where: sql.Composable, *, descending: bool, offset: int
) -> list[str] | None:
    names = [sql.Identifier("t", column.name) for column in _indexed(table)]
    direction = sql.SQL("{} DESC" if descending else "{}")
    query = sql.SQL("SELECT ARRAY[{}] FROM (SELECT {} FROM {} {} ORDER BY {} OFFSET {} LIMIT 1) AS t").format(
        sql.SQL(", ").join(sql.SQL("{}::text").format(name) for name in names),
        sql.SQL(", ").join(names),
        table_reference(table),
        where,
        sql.SQL(", ").join(direction.format(name) for name in names),
        offset,
    )
    row = one_row(connection, query)
    return None if row is None else list(row[0])
