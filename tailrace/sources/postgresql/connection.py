"""Connections whose text formats are pinned, and raw COPY on top of libpq."""

import selectors
import time
from typing import Any

import psycopg
from psycopg import pq
from psycopg.rows import namedtuple_row

from tailrace.network.addresses import AddressPolicy
from tailrace.network.route import Route
from tailrace.sources.postgresql.config import PostgresConfig
from tailrace.sources.postgresql.tls import NO_FILE, tls_parameters

Connection = psycopg.Connection[Any]

APPLICATION_NAME = "tailrace"
_GATHER_SECONDS = 0.004
_RECORDS_AT_ONCE = 128
# No wait is endless: the rest of a TLS record can lie decrypted in OpenSSL, where polling the socket does not see it.
_RECHECK_SECONDS = 0.02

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


class Server:
    """Opens connections to one source."""

    def __init__(self, config: PostgresConfig, policy: AddressPolicy) -> None:
        self._config = config
        self._route = Route(config, policy)

    def connect(self, *, replication: bool = False) -> Connection:
        config = self._config
        addresses, port = ([""], config.port) if config.is_socket else self._route.next_hop()
        try:
            with tls_parameters(config) as tls:
                # The name is only there for the certificate to be checked against.
                where = {
                    "host": ",".join([config.host] * len(addresses)),
                    "hostaddr": ",".join(addresses),
                    "port": port,
                }
                connection = _connect(config, where | tls, replication=replication)
        except psycopg.OperationalError:
            self._route.blame_tunnel()
            raise
        try:
            connection.execute(_APPLY_SETTINGS)
        except BaseException:
            connection.close()
            raise
        return connection

    def close(self) -> None:
        self._route.close()


def _connect(config: PostgresConfig, parameters: dict[str, Any], *, replication: bool) -> Connection:
    return psycopg.connect(
        **parameters,
        dbname=config.database,
        user=config.username,
        password=config.password.get_secret_value() if config.password else "",
        # The worker's own passwords and Kerberos tickets must not be lent to a stored connection.
        passfile=NO_FILE,
        gssencmode="disable",
        require_auth="!gss,!sspi",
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

    def take_input(self) -> bool:
        """Returns whether more has arrived. Over TLS one read gives one record, which may be a single change."""
        for _ in range(_RECORDS_AT_ONCE if self.pgconn.ssl_in_use else 1):
            self.pgconn.consume_input()
            if not self._selector.select(0):
                return False
        return True

    def wait_for_input(self, timeout: float = _RECHECK_SECONDS) -> None:
        self._selector.select(timeout)
        self.pgconn.consume_input()

    def gather_input(self) -> None:
        """For bulk data: being woken for each packet would cost both ends more than a short sleep does."""
        if not self._selector.select(0):
            time.sleep(_GATHER_SECONDS)
            self._selector.select(_RECHECK_SECONDS)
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
            self.wait_for_input()
        result = self.pgconn.get_result()
        if result is not None and result.status == pq.ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(result)
        return result
