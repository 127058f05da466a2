"""The replication slot: making it, dropping it, and proving that it still holds the checkpoint."""

from dataclasses import dataclass
from typing import Any

import psycopg

from tailrace.core.errors import NeedsPersonError, Problem, TransientError
from tailrace.core.position import Position
from tailrace.core.schema import Json
from tailrace.sources.postgresql.connection import Connection, one_row
from tailrace.sources.postgresql.lsn import lsn_of, parse_lsn

_SLOT = """
SELECT plugin, database = current_database() AS in_this_database, active_pid,
       wal_status = 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL AS lost,
       confirmed_flush_lsn::text AS confirmed,
       CASE WHEN NOT pg_is_in_recovery() THEN (pg_current_wal_lsn() - restart_lsn)::bigint END AS retained_bytes
FROM pg_replication_slots s WHERE slot_name = %s
"""
_OLDEST_WRITER = """
SELECT l.pid, a.usename, a.application_name, p.gid
FROM pg_locks l
LEFT JOIN pg_stat_activity a USING (pid)
LEFT JOIN pg_prepared_xacts p ON p.transaction = l.transactionid
WHERE l.locktype = 'transactionid' AND l.mode = 'ExclusiveLock' AND l.granted
ORDER BY age(l.transactionid) DESC LIMIT 1
"""
START_AFRESH = "Delete the stream and its destination tables, then create it again to copy everything afresh."


@dataclass(frozen=True)
class Slot:
    name: str
    is_ours: bool

    def find(self, connection: Connection) -> Any:
        return one_row(connection, _SLOT, [self.name])

    def problem(self, found: Any) -> Problem | None:
        create = f"SELECT pg_create_logical_replication_slot('{self.name}', 'pgoutput');"
        if found is None:
            message = f"Slot {self.name} does not exist."
            fix = "Create it after the publication, or leave source_options.slot out."
            return None if self.is_ours else Problem(code="slot_missing", message=message, fix=fix, sql=create)
        if found.plugin != "pgoutput" or not found.in_this_database:
            message = f"Slot {self.name} is not a pgoutput slot of this database."
            return Problem(code="slot_unusable", message=message, fix="Name another, or leave it to Tailrace.")
        if found.lost:
            return Problem(
                code="slot_lost",
                message=f"The server has discarded log that slot {self.name} needs.",
                fix="Make the slot again.",
                sql=f"SELECT pg_drop_replication_slot('{self.name}');\n{create}",
            )
        return None

    def ensure(self, connection: Connection) -> int:
        """For a stream's first start. Returns where the slot stands."""
        found = self.find(connection)
        if problem := self.problem(found):
            raise NeedsPersonError(problem)
        if found is None:
            try:
                connection.execute("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", [self.name])
            except psycopg.errors.LockNotAvailable:
                raise TransientError(_blocked(one_row(connection, _OLDEST_WRITER))) from None
            found = self.find(connection)
        if found.confirmed is None:
            message = f"Slot {self.name} is still being made."
            raise TransientError(Problem(code="slot_blocked", message=message, fix="This is retried."))
        return parse_lsn(found.confirmed)

    def check_holds(self, connection: Connection, checkpoint: Position) -> None:
        found = self.find(connection)
        if found is None:
            cause = "is gone"
        elif self.problem(found) or found.confirmed is None:
            cause = "was invalidated or replaced"
        elif parse_lsn(found.confirmed) > lsn_of(checkpoint):
            cause = f"was made again or read by someone else, and now starts at {found.confirmed}"
        else:
            return
        message = f"Slot {self.name} {cause}. Changes after {checkpoint.text} cannot be read."
        raise NeedsPersonError(Problem(code="slot_lost", message=message, fix=START_AFRESH))

    def drop(self, connection: Connection) -> None:
        found = self.find(connection)
        if found is None:
            return
        if found.active_pid:
            # Only a reader of this stream uses our slot, and its lease is over.
            connection.execute("SELECT pg_terminate_backend(%s)", [found.active_pid])
        connection.execute("SELECT pg_drop_replication_slot(%s)", [self.name])


def identify(replication: Connection) -> tuple[Json, int]:
    """The server's identity, and the end of its flushed log."""
    system, timeline, flushed, _ = one_row(replication, "IDENTIFY_SYSTEM")
    return {"system": str(system), "timeline": int(timeline)}, parse_lsn(flushed)


def check_same_server(replication: Connection, checkpoint: Position) -> None:
    identity, flushed = identify(replication)
    if identity["system"] != checkpoint.native["system"]:
        cause = "is another server than"
    elif identity != checkpoint.native or flushed < lsn_of(checkpoint):
        cause = "has failed over or been restored since it was"
    else:
        return
    message = f"The source {cause} the one read up to {checkpoint.text}, so its log does not continue ours."
    fix = f"Point the connection back at that server. Failing that: {START_AFRESH}"
    raise NeedsPersonError(Problem(code="source_replaced", message=message, fix=fix))


def _blocked(writer: Any) -> Problem:
    who, statement = "a transaction that has just ended", None
    if writer and writer.pid:
        who = f"the open transaction of process {writer.pid} ({writer.usename}, {writer.application_name!r})"
        statement = f"SELECT pg_terminate_backend({writer.pid});"
    elif writer:
        who = f"prepared transaction {writer.gid!r}"
    return Problem(
        code="slot_blocked",
        message=f"The slot cannot be made while it waits for {who}.",
        fix="Let that transaction finish, or end it. This is retried.",
        sql=statement,
    )
