"""Tailrace's own tables, which it keeps in each schema beside the users'.

`_tailrace_tables` has a record for each table that a stream has claimed, `_tailrace_tombstones` the keys that were
deleted lately, and `_tailrace_buffers` the appended rows that wait for their checkpoint.
"""

from dataclasses import astuple, dataclass, fields

from tailrace.destinations.sql.names import BUFFERS, OWN_TABLES, RECORDS, TOMBSTONES
from tailrace.destinations.sql.session import Session

# Each one's columns, its key, and what else it is searched by.
_DEFINITIONS = {
    RECORDS: (
        "id {id}, table_name {name} NOT NULL, other_name {name}, stream_id {id}, stream_name {name}, "
        "generation bigint NOT NULL, is_created smallint NOT NULL, is_marked smallint NOT NULL, "
        "current_from bigint, expires_at bigint",
        ["id"],
        "table_name",
    ),
    TOMBSTONES: (
        "table_id {id}, row_key {key}, sequence {sequence} NOT NULL, deleted_at bigint NOT NULL",
        ["table_id", "row_key"],
        "deleted_at",
    ),
    BUFFERS: (
        "buffer {id}, end_row bigint, table_id {id} NOT NULL, column_names {list} NOT NULL, payload {payload}, "
        "written_at bigint NOT NULL",
        ["buffer", "end_row"],
        "table_id",
    ),
}


@dataclass(frozen=True)
class Record:
    id: str
    table_name: str
    """The one that users query."""
    other_name: str | None = None
    """What the table is called before a rebuild gives it that name, or after another has taken it."""
    stream_id: str | None = None
    stream_name: str | None = None
    generation: int = 0
    is_created: int = 0
    """By Tailrace, which may then rebuild it."""
    is_marked: int = 0
    current_from: int | None = None
    """Of an appended table, the generation of its last whole backfill that followed a gap."""
    expires_at: int | None = None
    """Set once another table has replaced it."""


_COLUMNS = [field.name for field in fields(Record)]


class Records:
    def __init__(self, session: Session, schema: str) -> None:
        self._session = session
        self._schema = schema
        self._literal = session.dialect.literal
        self._table = session.dialect.name(schema, RECORDS)

    def make_tables(self) -> None:
        """Those that are missing, and their schema. Call it inside `Session.defining`."""
        session, dialect = self._session, self._session.dialect
        present = session.markers(self._schema, OWN_TABLES)
        if not (present or session.has_schema(self._schema)):
            session.rows(dialect.create_schema(self._schema))
        for name, (columns, key, searched) in _DEFINITIONS.items():
            if name not in present:
                table = dialect.name(self._schema, name)
                creation = dialect.create_table(table, [columns.format_map(dialect.own_types)], key)
                session.rows(*creation, dialect.create_index(table, [searched]))

    def where(self, test: str) -> list[Record]:
        if not self._session.markers(self._schema, [RECORDS]):
            return []
        found = self._session.rows(f"SELECT {', '.join(_COLUMNS)} FROM {self._table} WHERE {test}")
        return [Record(*row) for row in found]

    def named(self, table_name: str) -> list[Record]:
        return self.where(f"table_name = {self._literal(table_name)}")

    def get(self, table_id: str) -> Record | None:
        return next(iter(self.where(f"id = {self._literal(table_id)}")), None)

    def add(self, record: Record) -> None:
        values = ", ".join(map(self._literal, astuple(record)))
        self._session.rows(f"INSERT INTO {self._table} ({', '.join(_COLUMNS)}) VALUES ({values})")

    def update(self, table_id: str, **changes: str | int | None) -> None:
        assignments = ", ".join(f"{name} = {self._literal(value)}" for name, value in changes.items())
        self._session.rows(f"UPDATE {self._table} SET {assignments} WHERE id = {self._literal(table_id)}")

    def expire_others(self, kept: Record, seconds: int) -> None:
        """Those of the same name."""
        self._session.rows(
            f"UPDATE {self._table} SET expires_at = {self._session.dialect.now} + {seconds} WHERE expires_at IS NULL "
            f"AND table_name = {self._literal(kept.table_name)} AND id <> {self._literal(kept.id)}"
        )

    def release(self, table_name: str, stream_id: str) -> None:
        for record in self.named(table_name):
            if record.stream_id == stream_id:
                self.update(record.id, stream_id=None, stream_name=None)

    def remove(self, table_id: str) -> None:
        self._session.rows(f"DELETE FROM {self._table} WHERE id = {self._literal(table_id)}")
