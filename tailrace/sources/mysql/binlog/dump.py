"""A connection on which the server sends its binlog. pymysqlreplication asks for it; the answer is read raw."""

import struct
from collections.abc import Generator, Iterator
from contextlib import closing
from uuid import NAMESPACE_OID, uuid5

import numpy as np
from pymysqlreplication import BinLogStreamReader

from tailrace.network.mysql.connection import Connection
from tailrace.sources.mysql.binlog.blocks import Blocks
from tailrace.sources.mysql.binlog.events import HEADER_BYTES, STARTS, Events, Type, among
from tailrace.sources.mysql.errors import blaming_damage
from tailrace.sources.mysql.gtids import MysqlGtids
from tailrace.sources.mysql.pool import Pool
from tailrace.sources.mysql.wire import Block, Packets, first_end

Start = tuple[str, int] | str
"""A file and an offset, or the GTIDs that need not be sent."""

_LONGEST_HEARTBEAT_SECONDS, _HEARTBEATS_PER_SILENCE = 1.0, 8
_EVENTS_AT_ONCE = 65_536
_GLANCE_SILENCE_SECONDS = 60
_DUMP_BY_GTID, _DO_NOT_WAIT = 0x1E, 1
_IS_START = among(*STARTS)
_IS_LAST = among(Type.XID, Type.PAYLOAD, Type.XA_PREPARE, Type.HEARTBEAT)


class Dump:
    def __init__(
        self, pool: Pool, start: Start, server_id: int, silence_seconds: float, at_once: int = _EVENTS_AT_ONCE
    ) -> None:
        """With the id 0 it displaces no other reader, and ends where the log does."""
        self._connection = pool.connect()
        self._silence_seconds = silence_seconds
        self._blocks = Blocks()
        self._ready: Iterator[Events] = iter(())
        self.has_ended = False
        self.flavor = self._connection.flavor
        try:
            heartbeat_seconds = min(_LONGEST_HEARTBEAT_SECONDS, silence_seconds / _HEARTBEATS_PER_SILENCE)
            _request(self._connection, start, server_id, heartbeat_seconds)
        except BaseException:
            self.close()
            raise
        self._packets = Packets(self._connection, at_once)

    def read(self, timeout: float, gather_seconds: float, sizes: int = 1) -> Events | None:
        """Raises ValueError for damaged events."""
        if (events := next(self._ready, None)) or self.has_ended:
            return events
        if (block := self._packets.gather(timeout, gather_seconds, sizes)) is None:
            self._packets.require_word_within(self._silence_seconds)
            return None
        if (end := first_end(block)) is not None:
            self.has_ended, block = True, block.part(0, end)
        else:
            block = _whole_transactions(block)
            self._packets.consume(block)
        self._ready = self._blocks.events(block) if len(block) else iter(())
        return next(self._ready, None)

    def read_ahead(self) -> None:
        if not self.has_ended:
            self._packets.top_up()

    def close(self) -> None:
        self._connection.abandon()


def glance(pool: Pool, start: Start, at_once: int = _EVENTS_AT_ONCE) -> Generator[Events, None, None]:
    """The log from there to its present end. Taken an event at a time, it shows what lies ahead of any damage."""
    where = start if isinstance(start, str) else f"{start[0]}:{start[1]}"
    with closing(Dump(pool, start, 0, _GLANCE_SILENCE_SECONDS, at_once)) as dump, blaming_damage(where):
        while (events := dump.read(1, 0.01)) or not dump.has_ended:
            if events:
                yield events


def _whole_transactions(block: Block) -> Block:
    """Or else as much of one as there is."""
    if (block.ends - block.starts <= HEADER_BYTES).any():
        return block
    types = np.frombuffer(block.data, np.uint8)[block.starts + 5]
    starts = np.flatnonzero(_IS_START[types])
    return block if _IS_LAST[types[-1]] or not starts.any() else block.part(0, int(starts[-1]))


def _request(connection: Connection, start: Start, server_id: int, heartbeat_seconds: float) -> None:
    settings = {"binlog_checksum": "'CRC32'", "heartbeat_period": round(heartbeat_seconds * 1e9)}
    names = (f"@{role}_{name} = {value}" for name, value in settings.items() for role in ("master", "source"))
    connection.rows(f"SET {', '.join(names)}")
    if server_id:
        # MySQL ends an earlier reader with the same one, such as ours on a link that has died.
        connection.rows("SET @slave_uuid = %s, @replica_uuid = %s", [str(uuid5(NAMESPACE_OID, str(server_id)))] * 2)
    if isinstance(start, str) and connection.flavor.is_mariadb:
        # The library's own request has a byte too many, for which the server resets the link and loses its last words.
        connection.rows("SET @slave_connect_state = %s, @slave_gtid_strict_mode = 1", [start])
        start = "", 4
    if isinstance(start, tuple):
        where = {"log_file": start[0], "log_pos": start[1], "resume_stream": True}
    elif start and not MysqlGtids(start).has_tags:
        where = {"auto_position": start}
    else:
        # The library cannot send a set that is empty or has tags.
        encoded = MysqlGtids(start).encoded()
        request = struct.pack("<HIIQI", 0 if server_id else _DO_NOT_WAIT, server_id, 0, 4, len(encoded)) + encoded
        connection.command(_DUMP_BY_GTID, request)
        return
    reader = BinLogStreamReader(
        {},
        server_id,
        blocking=bool(server_id),
        report_slave="tailrace" if server_id else None,
        pymysql_wrapper=lambda **_: connection,
        enable_logging=False,
        **where,
    )
    reader._BinLogStreamReader__connect_to_stream()
