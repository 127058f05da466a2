"""A commit reaches the log before queries see it. These wait out that gap, and take no locks."""

from collections.abc import Sequence

from tailrace.network.postgresql.connection import Connection
from tailrace.sources.postgresql.connection import one_row, one_value
from tailrace.sources.postgresql.lsn import parse_lsn

# A transaction holds the lock on its own id until its commit is visible.
_WRITERS = """
WITH RECURSIVE family (oid) AS (
    SELECT %s::oid UNION SELECT i.inhrelid FROM pg_inherits i JOIN family f ON i.inhparent = f.oid
), locks AS MATERIALIZED (SELECT * FROM pg_locks)
SELECT DISTINCT own.transactionid::text
FROM locks own JOIN locks written USING (virtualtransaction)
WHERE own.locktype = 'transactionid' AND own.mode = 'ExclusiveLock' AND own.granted
  AND written.relation IN (SELECT oid FROM family)
  AND written.database = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND written.mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
"""
_STILL_OPEN = """
SELECT transactionid::text AS id, pid FROM pg_locks
WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock' AND transactionid::text = ANY(%s) LIMIT 1
"""


def barrier(connection: Connection) -> int:
    """Commits a marker. Unlike the current LSN it lies past asynchronous commits too, and flushes them."""
    return parse_lsn(one_value(connection, "SELECT pg_logical_emit_message(true, 'tailrace', '')::text"))


def writers_of(connection: Connection, table_oid: int) -> list[str]:
    return [row[0] for row in connection.execute(_WRITERS, [table_oid])]


def still_open(connection: Connection, transactions: Sequence[str]) -> str | None:
    """Names one of the transactions that queries cannot see the end of yet."""
    found = one_row(connection, _STILL_OPEN, [list(transactions)]) if transactions else None
    if found is None:
        return None
    return f"transaction {found.id} ({f'process {found.pid}' if found.pid else 'prepared'})"
