"""Removes what has had its time: tombstones, the tables that rebuilds have replaced, and forgotten buffers."""

import time

from tailrace.destinations.sql.names import BUFFERS, TOMBSTONES
from tailrace.destinations.sql.records import Records
from tailrace.destinations.sql.session import Session

LONGEST_READ_SECONDS = 36 * 3600
# A tombstone must outlast any row that was read before its delete, and the six hours for which that may be retried.
_TOMBSTONE_SECONDS = LONGEST_READ_SECONDS + 12 * 3600
_BUFFER_SECONDS = 7 * 86_400
_TOMBSTONES_AT_ONCE = 20_000
_MOST_SECONDS = 2.0


def tidy(session: Session, schema: str) -> None:
    _purge_tombstones(session, schema)
    dialect, records = session.dialect, Records(session, schema)
    buffers = dialect.name(schema, BUFFERS)
    forgotten = (
        f"SELECT buffer FROM {buffers} GROUP BY buffer HAVING MAX(written_at) < {dialect.now} - {_BUFFER_SECONDS}"
    )
    for (buffer,) in session.rows(forgotten):
        session.rows(f"DELETE FROM {buffers} WHERE buffer = {dialect.literal(buffer)}")
    for record in records.where(f"expires_at < {dialect.now}"):
        with session.defining(schema):
            name = record.other_name
            if name and (marker := session.markers(schema, [name]).get(name)) and marker.table_id == record.id:
                session.rows(f"DROP TABLE {dialect.name(schema, name)}")
            records.remove(record.id)


def _purge_tombstones(session: Session, schema: str) -> None:
    """The oldest first, in short transactions. What is left waits for the next call."""
    table, deadline = session.dialect.name(schema, TOMBSTONES), time.monotonic() + _MOST_SECONDS
    is_old = f"deleted_at < {session.dialect.now} - {_TOMBSTONE_SECONDS}"
    oldest = f"SELECT deleted_at FROM {table} WHERE {is_old} ORDER BY deleted_at LIMIT {_TOMBSTONES_AT_ONCE}"
    while time.monotonic() < deadline and (last := session.value(f"SELECT MAX(deleted_at) FROM ({oldest}) oldest")):
        session.rows(f"DELETE FROM {table} WHERE deleted_at <= {last}")
