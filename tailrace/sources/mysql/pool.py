"""A task's idle connections to one server."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import pymysql

from tailrace.core.errors import Problem, TransientError
from tailrace.network.mysql.connection import Connection
from tailrace.sources.mysql.connection import Server
from tailrace.sources.mysql.errors import classified

_OTHER_SERVER = Problem(
    code="source_moved",
    message="The connection's address has begun to lead to another server.",
    fix="This is retried. If it lasts, use the address of one server, and not of a load balancer over several.",
)


class Pool:
    def __init__(self, server: Server) -> None:
        self.patience_seconds: float | None = None
        """For an answer. Keepalives do not notice a link that has died beyond a proxy or a tunnel."""
        self._server = server
        self._idle: list[Connection] = []
        self._identity: str | None = None

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """Reuses a connection only after a clean end: any other may have left it inside a result."""
        with classified():
            connection = self._idle.pop() if self._idle else self.connect()
            connection.expect_answers_within(self.patience_seconds)
            try:
                yield connection
            except BaseException:
                connection.abandon()
                self._close_idle()
                raise
            self._idle.append(connection)

    def connect(self) -> Connection:
        """All lead to one server, since positions in its binlog mean nothing on another."""
        connection = self._server.connect()
        self._identity = self._identity or connection.server
        if connection.server != self._identity:
            connection.abandon()
            raise TransientError(_OTHER_SERVER)
        return connection

    def close(self) -> None:
        self._close_idle()
        self._server.close()

    def _close_idle(self) -> None:
        while self._idle:
            with suppress(pymysql.MySQLError):
                self._idle.pop().close()
