"""A slot's changes, as the engine's log segments."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta

import psycopg
from psycopg import sql

from tailrace.core.clock import LogClock
from tailrace.core.position import Position
from tailrace.core.schema import TableSchema
from tailrace.core.source import LogSegment
from tailrace.network.postgresql.connection import Connection
from tailrace.sources.postgresql import publication
from tailrace.sources.postgresql.connection import RawCopy, one_value
from tailrace.sources.postgresql.decoder import Decoder, is_a_time
from tailrace.sources.postgresql.errors import classified
from tailrace.sources.postgresql.lsn import lsn_of, position_at
from tailrace.sources.postgresql.receiver import Receiver

_SENDER_TIMEOUT = "SELECT setting::int / 1000.0::float8 FROM pg_settings WHERE name = 'wal_sender_timeout'"
_FEEDBACK_SECONDS = 1.0
_POSTGRES_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)


class PostgresLog:
    def __init__(
        self,
        replication: Connection,
        clock: LogClock,
        slot: str,
        publications: Sequence[str],
        start: Position,
        gather_seconds: float,
    ) -> None:
        self.start = start
        self._connection = replication
        self._clock = clock
        self._decoder = Decoder()
        timeout = one_value(replication, _SENDER_TIMEOUT)
        names = ",".join(sql.Identifier(name).as_string() for name in publications).replace("'", "''")
        command = (
            f"START_REPLICATION SLOT \"{slot}\" LOGICAL {start.text} (proto_version '1', publication_names '{names}')"
        )
        feedback_seconds = min(_FEEDBACK_SECONDS, timeout / 4) if timeout else _FEEDBACK_SECONDS
        self._receiver = Receiver(
            RawCopy(replication, command.encode()), lsn_of(start), feedback_seconds, gather_seconds
        )

    def watch(self, tables: Mapping[str, TableSchema]) -> None:
        self._decoder.watch(tables)

    def read(self, timeout: float) -> LogSegment | None:
        with classified():
            try:
                stretch = self._receiver.next(timeout)
            except psycopg.errors.UndefinedObject as error:
                raise publication.lost(f"PostgreSQL: {error.diag.message_primary}.") from None
        if stretch is None:
            return None
        micros = stretch.last_commit_micros
        committed_at = (
            _POSTGRES_EPOCH + timedelta(microseconds=micros) if micros is not None and is_a_time(micros) else None
        )
        position = position_at(stretch.lsn, self.start.native)
        return LogSegment(
            self._decoder.events(stretch),
            position,
            stretch.inside_transaction,
            self._clock.time_at(position, committed_at, is_idle=not stretch.starts),
        )

    def has_outdated(self, table: TableSchema) -> bool:
        # DDL is not in this log, which describes each table ahead of its changes.
        return False

    def confirm(self, position: Position) -> None:
        self._receiver.confirmed = lsn_of(position)

    def close(self) -> None:
        self._receiver.close()
        self._connection.close()
