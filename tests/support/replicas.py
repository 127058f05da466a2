"""PostgreSQL servers made from another: a standby, an upgrade, and a copy of its disk."""

import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import psycopg

from tailrace.sandbox.postgresql import PostgresServer
from tests.support.waiting import eventually

SLOT = "standby"


def _value(server: PostgresServer, query: str, *parameters: object) -> Any:
    with server.connect() as connection:
        row = connection.execute(query, parameters or None).fetchone()
    return row and row[0]


def _slot(server: PostgresServer, name: str, expression: str) -> Any:
    return _value(server, f"SELECT {expression} FROM pg_replication_slots WHERE slot_name = %s", name)


class Standby(PostgresServer):
    """Has the primary's settings and password, and streams through its physical slot `standby`.

    From version 17 it keeps syncing failover slots. With `sync_replication_slots` off, only `sync_slots` does.
    """

    def __init__(self, primary: PostgresServer, settings: Mapping[str, str] | None = None) -> None:
        super().__init__(primary.version, {**primary.settings, **(settings or {})})
        self.primary = primary
        self.password = primary.password

    def __enter__(self) -> "Standby":
        super().__enter__()
        try:
            eventually(lambda: _value(self, "SELECT status = 'streaming' FROM pg_stat_wal_receiver"))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        # Left behind, the slot would hold back the primary's log and vacuum. The primary may be down.
        with suppress(psycopg.OperationalError):
            eventually(lambda: not _slot(self.primary, SLOT, "active"))
            _slot(self.primary, SLOT, "pg_drop_replication_slot(slot_name)")

    def caught_up(self) -> None:
        """Waits until it has replayed all that the primary has flushed."""
        flushed = _value(self.primary, "SELECT pg_current_wal_flush_lsn()")
        eventually(lambda: _value(self, "SELECT pg_last_wal_replay_lsn() >= %s::pg_lsn", flushed))

    def sync_slots(self, name: str) -> None:
        """Waits until the failover slot would survive a promotion, at the position that the primary has now.

        A slot that was already behind when the standby first saw it syncs only once its consumer moves it on.
        """
        assert _slot(self.primary, name, "failover"), f"the primary has no failover slot {name}"
        confirmed = _slot(self.primary, name, "confirmed_flush_lsn")
        has_worker = _value(self, "SHOW sync_replication_slots") == "on"

        def is_synced() -> bool:
            _value(self.primary, "SELECT pg_log_standby_snapshot()")  # lets the slot's restart point move on
            eventually(lambda: _value(self, "SELECT pg_last_wal_replay_lsn() >= %s::pg_lsn", confirmed))
            # A reload wakes the worker, which naps for up to 30 seconds.
            _value(self, "SELECT pg_reload_conf()" if has_worker else "SELECT pg_sync_replication_slots()")
            usable = "synced AND NOT temporary AND invalidation_reason IS NULL"
            return bool(_slot(self, name, f"{usable} AND confirmed_flush_lsn >= '{confirmed}'"))

        eventually(is_synced)

    def pause_replay(self) -> None:
        """It still receives the log, and a promotion replays that."""
        _value(self, "SELECT pg_wal_replay_pause()")
        waiting = "SELECT wait_event FROM pg_stat_activity WHERE backend_type = 'startup'"
        if self.version >= 14:  # before that, an idle standby pauses only at its next record
            eventually(lambda: _value(self, waiting) == "RecoveryPause")

    def resume_replay(self) -> None:
        _value(self, "SELECT pg_wal_replay_resume()")

    def cut_off(self) -> None:
        """Stops receiving the log for good, so that a promotion loses the primary's later commits."""
        with self.connect() as connection:
            connection.execute("ALTER SYSTEM SET primary_conninfo = ''")
            connection.execute("SELECT pg_reload_conf()")
        eventually(lambda: not _value(self, "SELECT count(*) FROM pg_stat_wal_receiver"))

    def promote(self) -> None:
        """Returns once it takes writes. The primary is left as it is."""
        assert _value(self, "SELECT pg_promote()"), self.log_path.read_text()[-2000:]

    def _create_cluster(self, *_: str) -> None:
        source = self.primary.conninfo()
        options = ["--checkpoint=fast", "--no-sync", "--create-slot", f"--slot={SLOT}"]
        self._run("pg_basebackup", "-D", self.data_dir, "-d", source, *options)
        (self.data_dir / "standby.signal").touch()
        streaming = {
            "primary_conninfo": f"{source} application_name={SLOT}",
            "primary_slot_name": SLOT,
            "hot_standby_feedback": "on",
            "wal_retrieve_retry_interval": "100ms",
        }
        if self.version >= 17:
            streaming["sync_replication_slots"] = "on"
        # Once promoted, it would wait for a standby that it does not have.
        inherited = {"synchronized_standby_slots": ""} if "synchronized_standby_slots" in self.settings else {}
        self._configure({**streaming, **self.settings, **inherited, "port": str(self.port)})


class _Successor(PostgresServer):
    """Takes another server's place: clients reach it with the same port and password."""

    def __init__(self, original: PostgresServer, version: int) -> None:
        super().__init__(version, original.settings, port=original.port)
        self.original = original
        self.password = original.password


class _Upgrade(_Successor):
    def _create_cluster(self, *_: str) -> None:
        old = self.original
        # Both clusters must agree on checksums, which are on by default from version 18.
        super()._create_cluster(*["--no-data-checksums"] * (old.version < 18 <= self.version))
        old.stop()
        folders = ["-b", old.programs, "-B", self.programs, "-d", old.data_dir, "-D", self.data_dir]
        self._run("pg_upgrade", *folders, "--username=postgres", *["--no-sync"] * (self.version >= 15))


def upgraded(old: PostgresServer, version: int) -> PostgresServer:
    """For a `with` block: stops `old`, and runs its data, after pg_upgrade, on the same port.

    From version 17 on logical slots come along, and pg_upgrade fails if one has changes left to read.
    """
    return _Upgrade(old, version)


@contextmanager
def copied(server: PostgresServer) -> Iterator[PostgresServer]:
    """A copy of a stopped server's files, not yet started. `start()` it on the same port while the original is down."""
    assert server._process is None, "stop the server before copying it"
    copy = _Successor(server, server.version)
    try:
        subprocess.run(["cp", "-Rp", server.data_dir, copy.data_dir], check=True)
        yield copy
    finally:
        copy.__exit__()
