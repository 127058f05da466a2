"""A task's idle connections to one server."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager

from tailrace.core.batch import ChangeBatch
from tailrace.network.postgresql.connection import Connection
from tailrace.sources.postgresql import backfill
from tailrace.sources.postgresql.connection import Server
from tailrace.sources.postgresql.errors import classified


class Pool:
    def __init__(self, server: Server) -> None:
        self.server = server
        self._idle: list[Connection] = []
        self._reading: set[int] = set()

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """Reuses a connection only after a clean end: any other may have left it inside a COPY."""
        with classified():
            connection = self._idle.pop() if self._idle else self._connect()
            try:
                yield connection
            except BaseException:
                connection.close()
                self._close_idle()
                raise
            self._idle.append(connection)

    @contextmanager
    def replication(self) -> Iterator[Connection]:
        with classified(), self.server.connect(replication=True) as connection:
            yield connection

    def read(self, batches: Callable[[Connection], Iterator[ChangeBatch]]) -> Generator[ChangeBatch, None, None]:
        with self.connection() as connection:
            self._reading.add(process := connection.info.backend_pid)
            try:
                yield from batches(connection)
            finally:
                self._reading.remove(process)

    def give_way(self) -> None:
        if self._reading:
            with self.connection() as connection:
                backfill.give_way(connection, self._reading)

    def close(self) -> None:
        self._close_idle()
        self.server.close()

    def _connect(self) -> Connection:
        return self.server.connect()

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()
