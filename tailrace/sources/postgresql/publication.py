"""The publications that say which tables are logged: Tailrace's own two, or the user's one."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg import sql

from tailrace.core.errors import RECOVER, GapError, Problem
from tailrace.core.schema import TableSchema, object_name
from tailrace.network.postgresql.connection import Connection
from tailrace.sources.postgresql.connection import one_row

_LISTED_TABLES = """
SELECT r.prrelid AS relation, p.pubname AS publication, r.oid AS entry, n.nspname AS namespace, c.relname AS name
FROM pg_publication p
JOIN pg_publication_rel r ON r.prpubid = p.oid
JOIN pg_class c ON c.oid = r.prrelid
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE p.pubname = ANY(%s)
"""
# Column lists and row filters came with version 15, so they are read in a way that older servers accept.
_PUBLISHED_TABLES = """
SELECT c.oid AS relation, to_jsonb(t) -> 'attnames' AS columns, to_jsonb(t) ->> 'rowfilter' AS row_filter
FROM pg_publication_tables t
JOIN pg_namespace n ON n.nspname = t.schemaname
JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = t.tablename
WHERE t.pubname = %s
"""
_SCHEMA_ENTRIES = """
SELECT c.oid AS relation, s.oid AS entry
FROM pg_publication p
JOIN pg_publication_namespace s ON s.pnpubid = p.oid
JOIN pg_class c ON c.relnamespace = s.pnnspid AND c.relkind IN ('r', 'p')
WHERE p.pubname = %s
"""
_PUBLICATION = """
SELECT quote_ident(pubname) AS quoted, pubviaroot AS via_root,
       xmin::text AS version, concat_ws(' ', pubowner, pubviaroot, to_jsonb(p) ->> 'pubgencols') AS settings,
       pubinsert AND pubupdate AND pubdelete AND pubtruncate AS publishes_everything
FROM pg_publication p WHERE pubname = %s
"""


@dataclass(frozen=True)
class Membership:
    entries: dict[str, int]
    """By publication. An entry's OID changes if the table is dropped from it and added again."""
    columns: list[str] | None = None
    row_filter: str | None = None


def lost(cause: str) -> GapError:
    message = f"{cause} The changes made without it cannot be read."
    return GapError(Problem(code="publication_lost", message=message, fix=RECOVER), is_lasting=True)


def missing(name: str, fix: str) -> Problem:
    return Problem(
        code="publication_missing",
        message=f"Publication {name} does not exist in this database.",
        fix=fix,
        sql=f"CREATE PUBLICATION {sql.Identifier(name).as_string()} WITH (publish_via_partition_root = true);",
    )


def find_publication(connection: Connection, name: str) -> Any:
    return one_row(connection, _PUBLICATION, [name])


def own_memberships(connection: Connection, names: Iterable[str]) -> dict[int, Membership]:
    found: dict[int, Membership] = {}
    for row in connection.execute(_LISTED_TABLES, [list(names)]):
        found.setdefault(row.relation, Membership({})).entries[row.publication] = row.entry
    return found


def user_memberships(connection: Connection, name: str) -> dict[int, Membership]:
    rows = connection.execute(_SCHEMA_ENTRIES, [name]).fetchall() if connection.info.server_version >= 150000 else []
    # FOR ALL TABLES has no entries.
    entries = {row.relation: row.entry for row in (*rows, *connection.execute(_LISTED_TABLES, [[name]]))}
    return {
        row.relation: Membership({name: entries.get(row.relation, 0)}, row.columns, row.row_filter)
        for row in connection.execute(_PUBLISHED_TABLES, [name])
    }


class OwnPublications:
    """Publishing updates of a table with no replica identity makes them fail, hence a second for inserts."""

    def __init__(self, name: str) -> None:
        self.everything = name
        self.inserts = f"{name}_inserts"
        self.names = [self.everything, self.inserts]

    def publish(self, connection: Connection, tables: Iterable[TableSchema]) -> dict[str, Problem]:
        self._create(connection)
        wanted = {table.native["oid"]: table for table in tables}
        listed = {row.relation: row for row in connection.execute(_LISTED_TABLES, [self.names])}
        postponed = {}
        for oid in [*(listed.keys() - wanted.keys()), *wanted]:
            table, entry = wanted.get(oid), listed.get(oid)
            target = table and (self.inserts if table.native["inserts_only"] else self.everything)
            if entry and entry.publication == target:
                continue
            try:
                # One transaction, so that a table that moves is never in neither.
                with connection.transaction():
                    connection.execute("SET LOCAL lock_timeout = '200ms'")
                    if entry:
                        _alter(connection, entry.publication, "DROP", entry.namespace, entry.name)
                    if table and target:
                        _alter(connection, target, "ADD", table.namespace, table.table)
            except (psycopg.errors.LockNotAvailable, psycopg.errors.UndefinedTable):
                if table:
                    postponed[table.name] = Problem(
                        code="table_locked",
                        message="DDL or a vacuum holds the table, so it cannot be published yet.",
                        fix="This is retried until the lock is free.",
                    )
        return postponed

    def unpublish(self, connection: Connection, names: Collection[str]) -> None:
        for entry in connection.execute(_LISTED_TABLES, [self.names]).fetchall():
            if object_name(entry.namespace, entry.name) in names:
                _alter(connection, entry.publication, "DROP", entry.namespace, entry.name)

    def drop(self, connection: Connection) -> None:
        for name in self.names:
            if find_publication(connection, name):
                connection.execute(sql.SQL("DROP PUBLICATION {}").format(sql.Identifier(name)))

    def _create(self, connection: Connection) -> None:
        options = "publish_via_partition_root = true"
        if connection.info.server_version >= 180000:
            options += ", publish_generated_columns = stored"
        for name, operations in zip(self.names, ("insert, update, delete, truncate", "insert, truncate"), strict=True):
            if not find_publication(connection, name):
                statement = sql.SQL("CREATE PUBLICATION {} WITH (publish = {}, {})")
                connection.execute(statement.format(sql.Identifier(name), operations, sql.SQL(options)))


def _alter(connection: Connection, publication: str, action: str, namespace: str, table: str) -> None:
    # ONLY: tables that inherit from this one are judged on their own.
    statement = sql.SQL("ALTER PUBLICATION {} {} TABLE ONLY {}")
    connection.execute(statement.format(sql.Identifier(publication), sql.SQL(action), sql.Identifier(namespace, table)))
