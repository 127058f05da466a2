"""A standby that serves chunks. Neither barriers nor fences work there, so it is held to a barrier on the primary."""

from collections.abc import Iterator
from contextlib import contextmanager

from tailrace.core.errors import NeedsPersonError, Problem, TailraceError, TransientError
from tailrace.network.postgresql.connection import Connection
from tailrace.sources.postgresql import fence
from tailrace.sources.postgresql.connection import Server, one_value
from tailrace.sources.postgresql.errors import classified
from tailrace.sources.postgresql.lsn import format_lsn, parse_lsn
from tailrace.sources.postgresql.pool import Pool

_REPLAYED = "SELECT (CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END)::text"
_SYSTEM = "SELECT system_identifier FROM pg_control_system()"
_FIX = "Point standby_host at a standby of the present primary, or take it out of the connection."


class Standby(Pool):
    def __init__(self, server: Server, primary: Pool, *, follows_log: bool) -> None:
        super().__init__(server)
        self._primary = primary
        self._follows_log = follows_log
        self._needed = 0

    def begin_reading(self) -> None:
        with self._primary.connection() as connection:
            # A stream that only backfills writes nothing at the source.
            self._needed = fence.barrier(connection) if self._follows_log else _replayed(connection)

    def holdup(self) -> str | None:
        with super().connection() as connection:
            return self._lag(connection)

    def problems(self) -> list[Problem]:
        try:
            with classified():
                self._connect().close()
        except TailraceError as error:
            return [error.problem.model_copy(update={"field": "standby_host"})]
        return []

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        with super().connection() as connection:
            # A new connection may lead to another standby, or to one that has restarted further back.
            if lag := self._lag(connection):
                raise TransientError(Problem(code="standby_behind", message=lag, fix="This is retried."))
            yield connection

    def _lag(self, connection: Connection) -> str | None:
        if _replayed(connection) >= self._needed:
            return None
        return f"Waiting for the standby to replay the log up to {format_lsn(self._needed)}."

    def _connect(self) -> Connection:
        ours, theirs = (self._lineage(pool) for pool in (self._primary, Pool(self.server)))
        if ours != theirs:
            message = "The standby does not follow the primary: it is another server, or on another timeline."
            # After a failover it may only be catching up.
            error = TransientError if ours[0] == theirs[0] else NeedsPersonError
            raise error(Problem(code="standby_unrelated", message=message, fix=_FIX))
        return super()._connect()

    def _lineage(self, pool: Pool) -> tuple[str, int]:
        if self._follows_log:
            with pool.replication() as replication:
                system, timeline, *_ = replication.execute("IDENTIFY_SYSTEM").fetchall()[0]
            return str(system), int(timeline)
        # Such a stream's role need not have REPLICATION.
        with pool.server.connect() as connection:
            return str(one_value(connection, _SYSTEM)), 0


def _replayed(connection: Connection) -> int:
    return parse_lsn(one_value(connection, _REPLAYED))
