"""Waits until what is in the binlog is visible to queries. A commit is logged first, and under semi-synchronous
replication it then waits for a replica.

None of this needs a privilege beyond the binlog's, or takes a lock.
"""

import re
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from tailrace.core.schema import Json
from tailrace.network.mysql.connection import Connection
from tailrace.sources.mysql.binlog.dump import glance
from tailrace.sources.mysql.binlog.events import STARTS, Events, Type, among
from tailrace.sources.mysql.gtids import MysqlGtids
from tailrace.sources.mysql.pool import Pool
from tailrace.sources.mysql.positions import log_status, number_of_file
from tailrace.sources.mysql.shape import Place

_IS_START = among(*STARTS)
_WAITING = "Waiting for a transaction at the source that is logged and not visible yet, as when it awaits a replica."


class Fences:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._own: Json | None = None
        self._visible_to: Place = (0, 0)

    def begin(self) -> Json:
        with self._pool.connection() as connection:
            file, offset, *_ = log_status(connection)
            owned = "" if connection.flavor.is_mariadb else str(_owned(connection))
            return {"server": connection.server, "file": file, "offset": offset, "owned": owned}

    def holdup(self, fence: Json) -> str | None:
        with self._pool.connection() as connection:
            if fence["server"] != connection.server:
                # What the old server had logged, this one has made visible, or lost.
                return None
            if connection.flavor.is_mariadb:
                return None if _snapshot_place(connection) >= _place(fence) else _WAITING
            if MysqlGtids(fence["owned"]).meets(_owned(connection)):
                return _WAITING
            return None if self._are_anonymous_visible(connection, fence) else _WAITING

    def are_visible(self, place: Place) -> bool:
        """Whether the transaction that begins there is, with all before it."""
        while place >= self._visible_to:
            self._own = self._own or self.begin()
            if self.holdup(self._own):
                return False
            self._visible_to, self._own = _place(self._own), None
        return True

    def _are_anonymous_visible(self, connection: Connection, fence: Json) -> bool:
        """Those with no GTID can only be counted. They commit in the log's order, so the unfinished are its last."""
        file, offset, *_ = log_status(connection)
        [(_, count)] = connection.rows("SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'")
        if not (unfinished := int(count)):
            return True
        end = number_of_file(file), offset
        if end == _place(fence) or not connection.value("SELECT @@GLOBAL.binlog_order_commits"):
            return False
        # Only what was logged before the count may be set against it.
        with closing(glance(self._pool, (fence["file"], fence["offset"]))) as blocks:
            return _count_before(blocks, number_of_file(fence["file"]), end, unfinished) >= unfinished


def _count_before(blocks: Iterator[Events], file: int, end: Place, enough: int) -> int:
    found = 0
    for events in blocks:
        for index in np.flatnonzero(_IS_START[events.types] | (events.types == Type.ROTATE)).tolist():
            if events.types[index] == Type.ROTATE:
                file = number_of_file(events.body(index)[8:].decode())
            elif found >= enough or (file, int(events.offsets[index])) > end:
                return found
            else:
                found += 1
    return found


def _place(fence: Json) -> Place:
    return number_of_file(fence["file"]), fence["offset"]


def _owned(connection: Connection) -> MysqlGtids:
    """A transaction owns its GTID from before it is logged until after it is visible."""
    return MysqlGtids(re.sub(r"#\d+", "", connection.value("SELECT @@GLOBAL.gtid_owned")))


def _snapshot_place(connection: Connection) -> Place:
    connection.rows("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    connection.rows("START TRANSACTION WITH CONSISTENT SNAPSHOT")
    status = {name.lower(): value for name, value in connection.rows("SHOW STATUS LIKE 'binlog_snapshot_%'")}
    connection.rows("COMMIT")
    return number_of_file(status["binlog_snapshot_file"]), int(status["binlog_snapshot_position"])
