"""Rows go by COPY: into their table, or into a temporary stage, from which they are merged."""

import hashlib
import os
import socket
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg

from tailrace.core.errors import TailraceError
from tailrace.destinations.sql.catalog import Marker
from tailrace.destinations.sql.errors import RefusedRowError, StatementError, denied, in_use, read_only
from tailrace.destinations.sql.names import OP, RECORDS, SEQUENCE, STAGE, TOMBSTONES
from tailrace.destinations.sql.postgresql.catalog import MARKER_OF, PostgresCatalog
from tailrace.destinations.sql.postgresql.dialect import PostgresDialect
from tailrace.destinations.sql.session import Hold, Load
from tailrace.destinations.sql.types import Family
from tailrace.network.ends import RETRIED, unavailable
from tailrace.network.postgresql.connection import Dialer
from tailrace.network.postgresql.errors import message_of, server_trouble

# A text of up to 24 bytes cannot leave its row, so more columns of text may not fit in a page.
_MOST_TEXT_COLUMNS = 300
# Bad data, a constraint, an index's or a value's size, a trigger's RAISE.
_ABOUT_ROWS = ("22", "23", "54", "P0001")
_READ_ONLY = "25006"
_IDLE_TOO_LONG = "25P03"
_PERMISSION_DENIED = "42501"
# Among others, for a change of type that a view, a policy or a trigger is in the way of. The detail names that.
_UNSUPPORTED = "0A000"
_COMMIT_DURABLY = (
    "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
)
# Tries every row against the table itself if there is more to pass than the columns' types.
_HAS_RULES = """
SELECT EXISTS (SELECT FROM pg_constraint WHERE conrelid = {0}) OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = {0})
    OR EXISTS (SELECT FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
               WHERE attrelid = {0} AND attnum > 0 AND (attnotnull OR attgenerated <> '' OR typtype = 'd'))
    OR (SELECT count(*) FROM pg_index WHERE indrelid = {0}) > {1}
    OR (SELECT relkind FROM pg_class WHERE oid = {0}) = 'p'"""


def _classify(error: psycopg.Error) -> TailraceError:
    if trouble := server_trouble(error, "destination"):
        return trouble
    state, message = error.sqlstate or "", message_of(error)
    if state == _READ_ONLY:
        return read_only(message)
    if state == _IDLE_TOO_LONG:
        return unavailable("destination", message, RETRIED)
    if state == _PERMISSION_DENIED:
        return denied(message)
    if state == _UNSUPPORTED and " depends on " in (detail := error.diag.message_detail or ""):
        return in_use(f"{message}: {detail}")
    return (RefusedRowError if state.startswith(_ABOUT_ROWS) else StatementError)(message, state)


@contextmanager
def _classified() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise _classify(error) from None


def _lock_number(name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"tailrace {name}".encode()).digest()[:8], "big") >> 1


class PostgresSession(PostgresCatalog):
    merges_side_by_side = True

    def __init__(self, dialer: Dialer, timeout_seconds: float) -> None:
        with _classified():
            self._connection = dialer.dial("tailrace destination")
        self._link = socket.socket(fileno=os.dup(self._connection.fileno()))
        self.dialect, self.identity = PostgresDialect(), dialer.identity
        self._stages: dict[str, list[str]] = {}
        millis = round(timeout_seconds * 1000)
        # The stage has no statistics, and any other join would read the whole table for each batch.
        self._begin = (
            f"BEGIN; SET LOCAL statement_timeout = {millis}; SET LOCAL lock_timeout = 0; "
            "SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off"
        )
        try:
            # A frozen worker must neither keep its locks nor commit late.
            self.rows(f"SET idle_in_transaction_session_timeout = {millis}", _COMMIT_DURABLY)
        except TailraceError:
            self.close()
            raise

    def rows(self, *statements: str) -> Sequence[tuple[Any, ...]]:
        with _classified(), self._connection.cursor(row_factory=psycopg.rows.tuple_row) as cursor:
            cursor.execute(";".join(statements).encode())
            while cursor.nextset():
                pass
            return [] if cursor.description is None else cursor.fetchall()

    def stream(self, query: str) -> Generator[tuple[Any, ...], None, None]:
        with _classified(), self._connection.cursor().copy(f"COPY ({query}) TO STDOUT".encode()) as copy:
            yield from copy.rows()

    def close(self) -> None:
        self._connection.close()
        self._link.close()

    @contextmanager
    def defining(self, schema: str) -> Iterator[None]:
        self.rows("BEGIN", f"SELECT pg_advisory_xact_lock({_lock_number(f'schema {schema}')})")
        yield
        self.rows("COMMIT")

    def begin(self, load: Load | None = None, *, merges: bool = False) -> None:
        if load and self._stages.get(stage := _stage(load), [])[: len(load.fields)] != (kinds := _staged_types(load)):
            columns = ", ".join(f"c{place} {kind}" for place, kind in enumerate(kinds))
            self.rows(
                f"DROP TABLE IF EXISTS {stage}",
                f"CREATE TEMPORARY TABLE {stage} (row_key text, {columns}) ON COMMIT DELETE ROWS",
            )
            self._stages[stage] = kinds
        self.rows(self._begin)

    def hold(self, schema: str, name: str, table_id: str, *, alone: bool) -> Hold:
        dialect, table = self.dialect, self.dialect.name(schema, name)
        # A lock on the record's row would let a run of sharers starve one who needs it alone.
        [(comment, stream_id)] = self.rows(
            f"SELECT pg_advisory_xact_lock{'' if alone else '_shared'}({_lock_number(f'table {table_id}')})",
            f"SELECT FROM {table} LIMIT 0",
            f"SELECT {MARKER_OF.format(dialect.literal(table) + '::regclass')}, (SELECT stream_id "
            f"FROM {dialect.name(schema, RECORDS)} WHERE id = {dialect.literal(table_id)} AND expires_at IS NULL)",
        )
        return Hold(Marker.parse(comment), stream_id)

    def load(self, table: str, columns: Sequence[str], block: bytes) -> None:
        command = f"COPY {table} ({self.dialect.names(columns)}) FROM STDIN (FORMAT csv)"
        with _classified(), self._connection.cursor().copy(command.encode()) as copy:
            copy.write(block)

    def stage(self, load: Load, block: bytes) -> None:
        self.load(_stage(load), ["row_key", *_staged_names(load)], block)

    def merge(self, load: Load, *, deletes: bool, upserts: bool) -> None:
        dialect, statements, staged = self.dialect, [], _staged_values(load)
        table, tombstones = dialect.name(load.schema, load.name), dialect.name(load.schema, TOMBSTONES)
        table_id, sequence = dialect.literal(load.table_id), f'{staged[SEQUENCE]} COLLATE "C"'
        stored = f"coalesce(t.{SEQUENCE}, '')"
        if deletes:
            same_key = " AND ".join(f"t.{dialect.name(name)} = {staged[name]}" for name in load.key)
            statements += [
                f"INSERT INTO {tombstones} AS d SELECT {table_id}, s.row_key, {sequence}, {dialect.now} "
                f"FROM {_stage(load)} s WHERE {staged[OP]} = 'delete' ON CONFLICT (table_id, row_key) "
                "DO UPDATE SET sequence = excluded.sequence, deleted_at = excluded.deleted_at "
                "WHERE d.sequence < excluded.sequence",
                f"DELETE FROM {table} t USING {_stage(load)} s WHERE {staged[OP]} = 'delete' AND {same_key} "
                f"AND {stored} < {sequence}",
            ]
        if upserts:
            changes = [f"{name} = excluded.{name}" for name in map(dialect.name, _but_key(load))]
            changes += [f"{dialect.name(name)} = NULL" for name in load.emptied]
            buried = f"SELECT d.sequence FROM {tombstones} d WHERE d.table_id = {table_id} AND d.row_key = s.row_key"
            statements.append(
                f"INSERT INTO {table} AS t ({dialect.names(load.names)}) OVERRIDING SYSTEM VALUE "
                f"SELECT {', '.join(staged.values())} FROM {_stage(load)} s "
                f"WHERE {staged[OP]} <> 'delete' AND {sequence} > coalesce(({buried}), '') "
                f"ON CONFLICT ({dialect.names(load.key)}) DO UPDATE SET {', '.join(changes)} "
                f'WHERE {stored} < excluded.{SEQUENCE} COLLATE "C"'
            )
        self.rows(*statements)

    def try_out(self, load: Load, block: bytes, *, has_long_key: bool) -> None:
        """Rows that are rolled back take room until a vacuum, so the stage stands in where it can."""
        table = self.dialect.name(load.schema, load.name)
        rules = _HAS_RULES.format(f"{self.dialect.literal(table)}::regclass", int(bool(load.key)))
        # The stage's casts leave sizes out, and those of these types have not been checked.
        has_sizes = any(
            each.type.family is Family.OTHER and each.type.text != each.type.unsized for each in load.fields
        )
        columns = self.dialect.names(load.names)
        if has_long_key or has_sizes or self.value(f"SELECT {columns} FROM {table} LIMIT 0; {rules}"):
            super().try_out(load, block, has_long_key=has_long_key)
        else:
            self.load(_stage(load), _staged_names(load), block)
            counts = ", ".join(f"count({value})" for value in _staged_values(load).values())
            self.rows(f"SELECT {counts} FROM {_stage(load)} s")


def _stage(load: Load) -> str:
    """Tables share it, since each commit empties every temporary table of its session."""
    return f"pg_temp.{STAGE}{'_wide' * (len(load.fields) > _MOST_TEXT_COLUMNS)}"


def _staged_types(load: Load) -> list[str]:
    is_wide = len(load.fields) > _MOST_TEXT_COLUMNS
    return [field.type.unsized if is_wide else "text" for field in load.fields]


def _staged_names(load: Load) -> list[str]:
    return [f"c{place}" for place in range(len(load.fields))]


def _staged_values(load: Load) -> dict[str, str]:
    return {field.name: f"s.c{place}::{field.type.unsized}" for place, field in enumerate(load.fields)}


def _but_key(load: Load) -> list[str]:
    return [name for name in load.names if name not in load.key]
