"""A throwaway PostgreSQL server on loopback."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import psycopg
from psycopg.conninfo import make_conninfo

from tailrace.sandbox.errors import StartError
from tailrace.sandbox.packages import install
from tailrace.sandbox.ports import free_port
from tailrace.sandbox.unprivileged import Unprivileged

DEFAULT_VERSION = 17
_DEFAULT_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "wal_level": "logical",
    "max_replication_slots": "40",
    "max_wal_senders": "40",
    "max_connections": "200",
    "fsync": "off",
}
_START_SECONDS = 60


class PostgresServer:
    """Its superuser is `postgres`, with a random password. Leaving the `with` block deletes its data."""

    def __init__(
        self, version: int = DEFAULT_VERSION, settings: Mapping[str, str] | None = None, *, port: int | None = None
    ) -> None:
        self.version = version
        self.programs = install("postgresql", version)
        self.port = port or free_port()
        self.password = secrets.token_hex(12)
        self.settings = dict(settings or {})
        self._folder = Path(tempfile.mkdtemp(prefix="tailrace-postgresql-"))
        self.data_dir = self._folder / "data"
        self.log_path = self._folder / "server.log"
        self._process: subprocess.Popen[bytes] | None = None
        self._run_as = Unprivileged().run_as
        Unprivileged().hand_over(self._folder)

    def __enter__(self) -> Self:
        try:
            self._create_cluster()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.crash()
        shutil.rmtree(self._folder, ignore_errors=True)

    def conninfo(self, database: str = "postgres") -> str:
        return make_conninfo(host="127.0.0.1", port=self.port, dbname=database, user="postgres", password=self.password)

    def connect(self, database: str = "postgres") -> psycopg.Connection[Any]:
        return psycopg.connect(self.conninfo(database), autocommit=True)

    def start(self) -> None:
        with self.log_path.open("ab") as log:
            # In its own session, so that Ctrl-C reaches it only after its clients have stopped.
            self._process = subprocess.Popen(
                [self.programs / "postgres", "-D", self.data_dir],
                stdout=log,
                stderr=log,
                cwd=self._folder,
                start_new_session=True,
                **self._run_as,
            )
        deadline = time.monotonic() + _START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                self.connect().close()
            except psycopg.OperationalError:
                time.sleep(0.05)
            else:
                return
        raise StartError(f"PostgreSQL did not start:\n{self.log_path.read_text()[-2000:]}")

    def crash(self) -> None:
        """Stops at once, with no checkpoint, so the next start replays the log."""
        self._end(signal.SIGQUIT)

    def stop(self) -> None:
        """Disconnects clients and stops with a checkpoint."""
        self._end(signal.SIGINT)

    def _end(self, stop_signal: signal.Signals) -> None:
        if self._process is not None:
            self._process.send_signal(stop_signal)
            self._process.wait()
            self._process = None

    def _create_cluster(self, *initdb_options: str) -> None:
        password_file = self._folder / "password"
        password_file.write_text(self.password)
        password_file.chmod(0o644)
        options = ["--username=postgres", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync"]
        self._run("initdb", "-D", self.data_dir, f"--pwfile={password_file}", *options, *initdb_options)
        self._configure({**_DEFAULT_SETTINGS, "port": str(self.port), **self.settings})

    def _run(self, program: str, *arguments: str | Path) -> None:
        result = subprocess.run(
            [self.programs / program, *arguments],
            env={**os.environ, "PGPASSWORD": self.password},
            capture_output=True,
            text=True,
            cwd=self._folder,
            **self._run_as,
        )
        if result.returncode:
            raise StartError(f"PostgreSQL's {program} failed:\n{result.stderr or result.stdout}")

    def _configure(self, settings: Mapping[str, str]) -> None:
        with (self.data_dir / "postgresql.conf").open("a") as config:
            config.writelines(f"{name} = '{value}'\n" for name, value in settings.items())
