"""A replica that serves chunks. It is held to the GTIDs that the primary had made visible when a read began."""

from collections.abc import Iterator
from contextlib import contextmanager

from tailrace.core.errors import NeedsPersonError, Problem, TailraceError, TransientError
from tailrace.network.mysql.connection import Connection
from tailrace.sources.mysql.connection import Server
from tailrace.sources.mysql.gtids import MysqlGtids, mariadb_gtids
from tailrace.sources.mysql.pool import Pool
from tailrace.sources.mysql.positions import executed_gtids, has_gtids

_FIX = "Point standby_host at a replica of the present primary, or take it out of the connection."
_NO_GTIDS = Problem(
    code="standby_without_gtids",
    message="With no GTIDs, there is no telling how far the standby has got.",
    fix="Set gtid_mode to ON at both servers, or take standby_host out of the connection.",
)


class Standby(Pool):
    def __init__(self, server: Server, primary: Pool) -> None:
        super().__init__(server)
        self._primary = primary
        self._needed = ""

    def begin_reading(self) -> None:
        with self._primary.connection() as connection:
            if not has_gtids(connection):
                raise NeedsPersonError(_NO_GTIDS)
            self._needed = executed_gtids(connection)

    def holdup(self) -> str | None:
        with super().connection() as connection:
            return self._lag(connection)

    def problems(self) -> list[Problem]:
        try:
            self.begin_reading()
            with super().connection() as connection:
                if self._needed and not self._is_related(connection):
                    message = "The standby has none of the primary's transactions."
                    raise NeedsPersonError(Problem(code="standby_unrelated", message=message, fix=_FIX))
        except TailraceError as error:
            return [error.problem.model_copy(update={"field": "standby_host"})]
        return []

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        with super().connection() as connection:
            # It may have restarted further back.
            if lag := self._lag(connection):
                raise TransientError(Problem(code="standby_behind", message=lag, fix="This is retried."))
            yield connection

    def _lag(self, connection: Connection) -> str | None:
        if connection.flavor.is_mariadb:
            has_all = connection.value("SELECT MASTER_GTID_WAIT(%s, 0)", [self._needed]) == 0
        else:
            has_all = MysqlGtids(executed_gtids(connection)).covers(MysqlGtids(self._needed))
        return None if has_all else f"Waiting for the standby to apply the log up to {self._needed}."

    def _is_related(self, connection: Connection) -> bool:
        if connection.flavor.is_mariadb:
            return bool(mariadb_gtids(connection.value("SELECT @@GLOBAL.gtid_slave_pos")))
        return MysqlGtids(executed_gtids(connection)).meets(MysqlGtids(self._needed))
