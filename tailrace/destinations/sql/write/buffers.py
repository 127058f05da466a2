"""Appended rows wait in `_tailrace_buffers`, as the pieces of a load, until their count has been stored.

A piece is known by its buffer and the count at its end, so a resend replaces it. A flush loads pieces and empties
them in one transaction, so none is loaded twice. The last stays, empty, to show how far the buffer got.
"""

import json
import secrets
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from tailrace.core.errors import NeedsPersonError, ObjectError, Problem
from tailrace.core.outcome import Buffer
from tailrace.destinations.sql.errors import RefusedRowError, StatementError, start_again
from tailrace.destinations.sql.names import BUFFERS
from tailrace.destinations.sql.records import Records
from tailrace.destinations.sql.session import Load, Session
from tailrace.destinations.sql.sessions import Sessions
from tailrace.destinations.sql.write.encoder import blocks
from tailrace.destinations.sql.write.merge import HoldTable

_PIECES_AT_ONCE = 8
# Shorter ones fit PostgreSQL's indexes however badly they compress.
_LONG_KEY_BYTES = 2000
_LOST = Problem(
    code="appended_rows_lost",
    message="Rows that were appended and checkpointed never reached their table: it was dropped or replaced, or they "
    f"are gone from {BUFFERS}.",
    fix="Those changes cannot be read again. To go on without them, resume this object, which backfills it.",
)


@dataclass
class OpenBuffer:
    schema: str
    table_id: str
    token: str = field(default_factory=lambda: secrets.token_hex(12))
    rows: int = 0
    """All that it has been given, refused ones too."""

    @property
    def name(self) -> str:
        return f"{self.token}/{self.table_id}/{self.schema}"


def put(session: Session, load: Load, token: str, rows: pa.Table, hold: HoldTable) -> None:
    """`rows` have their `end_row`. They are tried first, since a flush is too late for dead letters."""
    dialect, literal, ends = session.dialect, session.dialect.literal, rows["end_row"].to_numpy()
    buffers, has_long_key = (
        dialect.name(load.schema, BUFFERS),
        (pc.max(rows["key_bytes"]).as_py() or 0) > _LONG_KEY_BYTES,
    )
    session.begin(load)
    # Alone, so that it follows an earlier attempt whose commit was never answered.
    hold(True)
    session.rows(f"DELETE FROM {buffers} WHERE buffer = {literal(token)} AND end_row BETWEEN {ends[0]} AND {ends[-1]}")
    for block, count in blocks(dialect, rows["line"]):
        session.try_out(load, block, has_long_key=has_long_key)
        piece = f"{literal(token)}, {ends[count - 1]}, {literal(load.table_id)}, {literal(json.dumps(load.names))}"
        session.rows(f"INSERT INTO {buffers} VALUES ({piece}, {literal(zlib.compress(block, 1))}, {dialect.now})")


def flush(sessions: Sessions, buffer: Buffer) -> None:
    """Raises an ObjectError only if the rows are gone for good."""
    try:
        is_done = False
        while not is_done:
            with sessions.use_briefly() as session:
                is_done = _flush_some(session, buffer)
    except RefusedRowError as error:
        message = f"The table of {buffer.object} refuses rows that it took when they were tried. {error}"
        fix = "Remove the constraint or trigger that refuses them, and resume the stream. They are kept for a week."
        raise NeedsPersonError(Problem(code="appended_rows_refused", message=message, fix=fix)) from None
    except StatementError as error:
        raise start_again(f"Appended rows wait for the table of {buffer.object}. {error}") from None


def retire(session: Session, buffer: Buffer) -> None:
    token, _, schema = buffer.name.split("/", 2)
    session.rows(f"DELETE FROM {session.dialect.name(schema, BUFFERS)} WHERE buffer = {session.dialect.literal(token)}")


def follow_renames(session: Session, schema: str, table_id: str, renames: Mapping[str, str]) -> None:
    literal, buffers = session.dialect.literal, session.dialect.name(schema, BUFFERS)
    of_table = f"table_id = {literal(table_id)}"
    for (listed,) in session.rows(f"SELECT DISTINCT column_names FROM {buffers} WHERE {of_table}"):
        renamed = json.dumps([renames.get(name, name) for name in json.loads(listed)])
        session.rows(
            f"UPDATE {buffers} SET column_names = {literal(renamed)} "
            f"WHERE {of_table} AND column_names = {literal(listed)}"
        )


def _flush_some(session: Session, buffer: Buffer) -> bool:
    """Returns whether that was all."""
    dialect, (token, table_id, schema) = session.dialect, buffer.name.split("/", 2)
    buffers, of_buffer = dialect.name(schema, BUFFERS), f"buffer = {dialect.literal(token)}"
    if (record := Records(session, schema).get(table_id)) is None:
        raise ObjectError(_LOST)
    markers = session.markers(schema, [BUFFERS, record.table_name, record.other_name or record.table_name])
    marked = [name for name, marker in markers.items() if marker and marker.table_id == table_id]
    name = next(iter(marked), None) if record.is_marked else record.table_name
    if name is None or name not in markers or BUFFERS not in markers:
        raise ObjectError(_LOST)
    session.begin()
    if session.hold(schema, name, table_id, alone=True).marker != markers[name]:
        raise start_again(f"The table of {buffer.object} has just been renamed.")
    if not session.rows(f"SELECT 1 FROM {buffers} WHERE {of_buffer} AND end_row >= {buffer.rows} LIMIT 1"):
        raise ObjectError(_LOST)
    pieces = session.rows(
        f"SELECT end_row, column_names, payload FROM {buffers} WHERE {of_buffer} AND end_row <= {buffer.rows} "
        f"AND payload IS NOT NULL ORDER BY end_row LIMIT {_PIECES_AT_ONCE}"
    )
    for _, listed, payload in pieces:
        session.load(dialect.name(schema, name), json.loads(listed), zlib.decompress(payload))
    if pieces:
        session.rows(
            f"DELETE FROM {buffers} WHERE {of_buffer} AND end_row < {pieces[-1][0]}",
            f"UPDATE {buffers} SET payload = NULL WHERE {of_buffer} AND end_row = {pieces[-1][0]}",
        )
    session.rows("COMMIT")
    return len(pieces) < _PIECES_AT_ONCE
