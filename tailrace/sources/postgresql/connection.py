"""A source's connections, and raw COPY on top of libpq."""

import selectors
import time
from typing import Any

import psycopg
from psycopg import pq

from tailrace.network.addresses import AddressPolicy
from tailrace.network.ends import read_databases
from tailrace.network.postgresql.connection import Connection, Dialer
from tailrace.sources.postgresql.config import PostgresConfig

APPLICATION_NAME = "tailrace"
_GATHER_SECONDS = 0.004
_RECORDS_AT_ONCE = 128
# No wait is endless: the rest of a TLS record can lie decrypted in OpenSSL, where polling the socket does not see it.
_RECHECK_SECONDS = 0.02
# Our own commits must be flushed, and must not wait for a standby.
_SETTINGS = {"synchronous_commit": "local"}


class Server(Dialer):
    """Opens connections to one source."""

    def __init__(self, config: PostgresConfig, policy: AddressPolicy) -> None:
        super().__init__(config, config.database, policy, _SETTINGS)

    def connect(self, *, replication: bool = False) -> Connection:
        connection = self.dial(APPLICATION_NAME, replication=replication)
        read_databases[self] = self.identity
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
