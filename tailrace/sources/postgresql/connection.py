"""Connections whose text formats are pinned, and raw COPY on top of libpq."""

import os
import selectors
import time
from typing import Any

import psycopg
from psycopg import pq
from psycopg.rows import namedtuple_row

from tailrace.sources.postgresql.config import PostgresConfig

Connection = psycopg.Connection[Any]

APPLICATION_NAME = "tailrace"
_GATHER_SECONDS = 0.004

# Values travel as text, and a role or database may set any of these otherwise.
_SETTINGS = {
    "DateStyle": "ISO, YMD",
    "IntervalStyle": "postgres",
    "TimeZone": "UTC",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "search_path": "pg_catalog",
    "quote_all_identifiers": "off",
    "standard_conforming_strings": "on",
    "default_transaction_isolation": "read committed",
    # A policy that would hide rows becomes an error.
    "row_security": "off",
    "statement_timeout": "0",
    "idle_in_transaction_session_timeout": "0",
    "idle_session_timeout": "0",
    "transaction_timeout": "0",
    # Set at the server, so that a statement we gave up on does not wait there for ever.
    "lock_timeout": "5s",
    # Our own commits must be flushed, and must not wait for a standby.
    "synchronous_commit": "local",
    "jit": "off",
}
_APPLY_SETTINGS = (
    "SELECT pg_catalog.set_config(name, value, false) FROM (VALUES "
    + ", ".join(f"('{name}', '{value}')" for name, value in _SETTINGS.items())
    + ") AS wanted (name, value) WHERE pg_catalog.current_setting(name, true) IS NOT NULL"
)


def connect(config: PostgresConfig, *, replication: bool = False) -> Connection:
    connection = psycopg.connect(
        host=config.host,
        port=config.port,
        dbname=config.database,
        user=config.username,
        password=config.password.get_secret_value() if config.password else "",
        # The host's own ~/.pgpass must not lend its passwords to a stored connection.
        passfile=os.path.join(os.devnull, "none"),
        sslmode=config.ssl_mode,
        gssencmode="disable",
        replication="database" if replication else "false",
        application_name=APPLICATION_NAME,
        client_encoding="UTF8",
        connect_timeout=10,
        keepalives_idle=15,
        keepalives_interval=5,
        keepalives_count=6,
        tcp_user_timeout=60_000,
        autocommit=True,
        prepare_threshold=None,
        row_factory=namedtuple_row,
    )
    try:
        connection.execute(_APPLY_SETTINGS)
    except BaseException:
        connection.close()
        raise
    return connection


def one_row(connection: Connection, query: Any, parameters: Any = None) -> Any:
    return connection.execute(query, parameters).fetchone()


def one_value(connection: Connection, query: Any, parameters: Any = None) -> Any:
    row = one_row(connection, query, parameters)
    return None if row is None else row[0]


class RawCopy:
    """A COPY driven through libpq: psycopg has no replication API, and its COPY costs more per row."""

    def __init__(self, connection: Connection, command: bytes) -> None:
        self.pgconn = connection.pgconn
        self._selector = selectors.PollSelector()
        self._selector.register(self.pgconn.socket, selectors.EVENT_READ)
        self.pgconn.send_query(command)
        self.flush()
        self._next_result()

    def wait_for_input(self, timeout: float | None) -> None:
        self._selector.select(timeout)
        self.pgconn.consume_input()

    def gather_input(self) -> None:
        """For bulk data: being woken for each packet would cost both ends more than a short sleep does."""
        if not self._selector.select(0):
            time.sleep(_GATHER_SECONDS)
            self._selector.select()
        self.pgconn.consume_input()

    def flush(self) -> None:
        while self.pgconn.flush():
            self.wait_for_input(0.005)

    def finish(self) -> None:
        """Call once libpq reports the end of the data. Raises if the server ended it with an error."""
        while (result := self._next_result()) is not None:
            if result.status == pq.ExecStatus.COPY_IN:
                return

    def _next_result(self) -> pq.abc.PGresult | None:
        while self.pgconn.is_busy():
            self.wait_for_input(None)
        result = self.pgconn.get_result()
        if result is not None and result.status == pq.ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(result)
        return result
