"""What the server and the role must offer. Every unmet need is reported, not only the first."""

import re
from collections.abc import Iterator
from typing import Any

from tailrace.core.errors import Problem
from tailrace.network.postgresql.connection import Connection
from tailrace.sources.postgresql.connection import APPLICATION_NAME, one_row
from tailrace.sources.postgresql.hosting import Hosting, detect_hosting
from tailrace.sources.postgresql.publication import find_publication, missing
from tailrace.sources.postgresql.slot import Slot

_OLDEST_VERSION = 130000
_FACTS = """
SELECT quote_ident(current_user) AS role, quote_ident(current_database()) AS database,
       pg_is_in_recovery() AS is_standby, current_setting('wal_level') AS wal_level,
       current_setting('server_encoding') AS encoding,
       current_setting('max_slot_wal_keep_size', true) AS wal_limit,
       NULLIF(current_setting('idle_replication_slot_timeout', true), '0') AS idle_limit,
       current_setting('synchronous_standby_names') AS synchronous_standbys,
       current_setting('max_replication_slots')::int AS slots,
       current_setting('max_wal_senders')::int AS senders,
       (SELECT count(*) FROM pg_replication_slots) AS slots_used,
       (SELECT count(*) FROM pg_stat_replication) AS senders_used,
       has_database_privilege(current_database(), 'CREATE') AS can_create,
       (SELECT rolsuper OR rolreplication FROM pg_roles WHERE rolname = current_user)
       OR EXISTS (SELECT FROM pg_roles WHERE rolname = %s AND pg_has_role(oid, 'MEMBER')) AS can_replicate,
       (SELECT min(oid::regprocedure::text) FROM pg_proc WHERE proname = 'pg_logical_emit_message'
        AND proargtypes[2] = 'text'::regtype AND NOT has_function_privilege(oid, 'EXECUTE')) AS denied_function
FROM (SELECT) AS server
"""


class ServerChecks:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._hosting: Hosting = detect_hosting(connection)
        self._facts: Any = one_row(connection, _FACTS, [self._hosting.replication_role])

    def server(self) -> Iterator[Problem]:
        if self._connection.info.server_version < _OLDEST_VERSION:
            message = "PostgreSQL 13 or later is needed."
            yield Problem(code="version_too_old", message=message, fix="Upgrade the server.")
        if self._facts.encoding == "SQL_ASCII":
            yield Problem(
                code="encoding_unchecked",
                message="The database's encoding is SQL_ASCII: text that is not UTF-8 will stop the stream.",
                fix="Keep its text in UTF-8, or move to a database with a real encoding.",
                severity="warning",
            )

    def log(self) -> Iterator[Problem]:
        facts, hosting = self._facts, self._hosting
        if facts.is_standby:
            message = "The server is a standby."
            yield Problem(code="source_is_standby", message=message, fix="Connect to the primary.")
        if facts.wal_level != "logical":
            message = f"wal_level is {facts.wal_level}, so the log holds no rows to decode."
            yield hosting.setting("wal_level", message, "wal_level", "logical", restarts=True)
        if facts.wal_limit == "-1":
            message = "max_slot_wal_keep_size is unlimited, so a stream that stops can fill the server's disk."
            # A service's flags take a bare number.
            limit = "51200 (megabytes)" if hosting.name else "50GB"
            yield hosting.setting(
                "wal_retention_unlimited", message, "max_slot_wal_keep_size", limit, restarts=False
            ).as_warning()
        if facts.idle_limit:
            message = f"idle_replication_slot_timeout is {facts.idle_limit}, so a longer pause means a new backfill."
            yield hosting.setting(
                "slot_idle_timeout", message, "idle_replication_slot_timeout", "0", restarts=False
            ).as_warning()
        if _would_wait_for_us(facts.synchronous_standbys):
            yield hosting.setting(
                "synchronous_standby",
                "synchronous_standby_names matches Tailrace, so the application's commits would wait for it.",
                "synchronous_standby_names",
                "your_standby_name",
                restarts=False,
            )

    def role(self) -> Iterator[Problem]:
        facts = self._facts
        if not facts.can_replicate:
            yield Problem(
                code="replication_privilege",
                message=f"Role {facts.role} may not read the log.",
                fix="Grant it replication.",
                sql=self._hosting.grant_replication(facts.role),
            )
        if facts.denied_function:
            yield Problem(
                code="barrier_privilege",
                message=f"Role {facts.role} may not mark a place in the log.",
                fix="Let it call pg_logical_emit_message.",
                sql=f"GRANT EXECUTE ON FUNCTION {facts.denied_function} TO {facts.role};",
            )

    def slot(self, slot: Slot) -> Iterator[Problem]:
        facts, found = self._facts, slot.find(self._connection)
        if found is None and slot.is_ours and facts.slots_used >= facts.slots:
            yield self._exhausted("no_free_slot", "replication slots", "max_replication_slots", facts.slots)
        if not (found and found.active_pid) and facts.senders_used >= facts.senders:
            yield self._exhausted("no_free_wal_sender", "WAL senders", "max_wal_senders", facts.senders)
        if problem := slot.problem(found):
            yield problem

    def publication(self, users: str | None) -> Iterator[Problem]:
        """`users` is the user's publication, if the stream names one."""
        if users is None:
            if not self._facts.can_create:
                yield Problem(
                    code="create_privilege",
                    message=f"Role {self._facts.role} may not create a publication.",
                    fix="Grant it, or make a publication yourself and name it in source_options.publication.",
                    sql=f"GRANT CREATE ON DATABASE {self._facts.database} TO {self._facts.role};",
                )
        elif problem := user_publication_problem(users, find_publication(self._connection, users)):
            yield problem

    def _exhausted(self, code: str, what: str, setting: str, limit: int) -> Problem:
        message = f"The server's {limit} {what} are all in use."
        return self._hosting.setting(code, message, setting, str(limit + 10), restarts=True)


def user_publication_problem(name: str, found: Any) -> Problem | None:
    if found is None:
        return missing(name, "Create it and add your tables, or leave source_options.publication out.")
    if not found.publishes_everything:
        return Problem(
            code="publication_filters_operations",
            message=f"Publication {name} leaves out some operations, so the copy would drift.",
            fix="Publish them all, once each of its tables has a key or REPLICA IDENTITY FULL.",
            sql=f"ALTER PUBLICATION {found.quoted} SET (publish = 'insert, update, delete, truncate');",
        )
    return None


def _would_wait_for_us(standby_names: str) -> bool:
    names = {name.strip('"').lower() for name in re.findall(r'"[^"]*"|[^\s,()]+', standby_names)}
    return any(name == "*" or re.fullmatch(f"{APPLICATION_NAME}(_[0-9a-f]{{16}})?", name) for name in names)
