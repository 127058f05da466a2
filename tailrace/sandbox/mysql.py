"""A throwaway MySQL or MariaDB server on loopback."""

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

import pymysql
from pymysql.constants import CLIENT

from tailrace.sandbox.errors import StartError
from tailrace.sandbox.packages import cached, install, unpack_debian
from tailrace.sandbox.ports import free_port
from tailrace.sandbox.unprivileged import Unprivileged

DEFAULT_VERSION, MARIADB = "8.4", "mariadb"
_DEFAULT_SETTINGS = {
    "bind_address": "127.0.0.1",
    "skip_name_resolve": "ON",
    "log_bin": "binlog",
    "relay_log": "relay",
    "binlog_format": "ROW",
    "max_connections": "400",
    "max_allowed_packet": "256M",
    "character_set_server": "utf8mb4",
    "secure_file_priv": "",
    "performance_schema": "OFF",
    # A killed process loses nothing by these.
    "sync_binlog": "0",
    "innodb_flush_log_at_trx_commit": "2",
    "innodb_doublewrite": "OFF",
    "innodb_use_native_aio": "OFF",
}
_OF_MYSQL = {"loose_mysqlx": "OFF", "gtid_mode": "ON", "enforce_gtid_consistency": "ON"}
_START_SECONDS = 120


class MysqlServer:
    """Its superuser is `admin`, with a random password. Leaving the `with` block deletes its data."""

    def __init__(self, version: str = DEFAULT_VERSION, settings: Mapping[str, str] | None = None) -> None:
        """`version` is one of MySQL's, such as 5.7, 8.0 or 9, or else `mariadb` for the system's version of that."""
        self.version, self.is_mariadb = version, version == MARIADB
        self._environment = dict(os.environ)
        self._base = self._mariadb() if self.is_mariadb else _mysql(version)
        self.port = free_port()
        self.password = secrets.token_hex(12)
        self.settings = {"server_id": str(self.port), **({} if self.is_mariadb else _OF_MYSQL), **(settings or {})}
        self._folder = Path(tempfile.mkdtemp(prefix="tailrace-mysql-"))
        self.data_dir = self._folder / "data"
        self.log_path = self._folder / "server.log"
        self.socket_path = self._folder / "server.sock"
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        try:
            # Making a data folder takes several times as long as copying one.
            blank = cached(f"mysql-data-{self.version}", self._initialize)
            shutil.copytree(blank, self.data_dir, ignore=shutil.ignore_patterns("auto.cnf", ".installed"))
            (self._folder / "init.sql").write_text(
                "SET sql_log_bin = 0;\n"
                f"CREATE USER IF NOT EXISTS admin@'127.0.0.1' IDENTIFIED BY '{self.password}';\n"
                "GRANT ALL ON *.* TO admin@'127.0.0.1' WITH GRANT OPTION;\n"
                "DROP USER IF EXISTS root@localhost, root@'127.0.0.1', root@'::1';\n"
            )
            Unprivileged().hand_over(self._folder, *self._folder.rglob("*"))
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.crash()
        shutil.rmtree(self._folder, ignore_errors=True)

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def client(self) -> Path:
        """MySQL's command-line client, which MariaDB takes too."""
        return install("mysql-client", DEFAULT_VERSION) / "mysql"

    def connect(self, database: str | None = None, **options: Any) -> "pymysql.Connection[Any]":
        sign_in: dict[str, Any] = {"host": "127.0.0.1", "port": self.port, "user": "admin", "password": self.password}
        usual: dict[str, Any] = {"autocommit": True, "client_flag": CLIENT.MULTI_STATEMENTS, "ssl_disabled": True}
        # The greeting says that autocommit is on whatever the server's default, so the driver would not set it.
        usual["init_command"] = f"SET autocommit = {int(options.get('autocommit', True))}"
        return pymysql.Connection(database=database, **sign_in | usual | options)

    def start(self) -> None:
        places = {"datadir": self.data_dir, "socket": self.socket_path, "init_file": self._folder / "init.sql"}
        settings = {**_DEFAULT_SETTINGS, **places, "tmpdir": self._folder, "port": self.port, **self.settings}
        with self.log_path.open("ab") as log:
            # In its own session, so that Ctrl-C reaches it only after its clients have stopped.
            self._process = subprocess.Popen(
                [*self._command(), *(f"--{name}={value}" for name, value in settings.items())],
                stdout=log,
                stderr=log,
                cwd=self._folder,
                env=self._environment,
                start_new_session=True,
                **Unprivileged().run_as,
            )
        deadline = time.monotonic() + _START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                self.connect().close()
            except pymysql.OperationalError:
                time.sleep(0.05)
            else:
                return
        raise StartError(f"The server did not start:\n{self.log_path.read_text(errors='replace')[-2000:]}")

    def crash(self) -> None:
        self._end(signal.SIGKILL)

    def stop(self) -> None:
        self._end(signal.SIGTERM)

    def _end(self, stop_signal: signal.Signals) -> None:
        if self._process is not None:
            self._process.send_signal(stop_signal)
            self._process.wait()
            self._process = None

    def _command(self) -> list[str]:
        program = "sbin/mariadbd" if self.is_mariadb else "bin/mysqld"
        # That build looks for its error messages and plugins in the wrong places.
        places = [f"--lc-messages-dir={self._base}/share/mysql", f"--plugin-dir={self._base}/lib/plugin"]
        return [
            str(self._base / program),
            "--no-defaults",
            f"--basedir={self._base}",
            *(places if self.version == "5.7" else ()),
        ]

    def _initialize(self, folder: Path) -> None:
        command = [*self._command(), "--initialize-insecure", f"--user={_own_name()}"]
        if self.is_mariadb:
            installer = str(self._base / "bin/mariadb-install-db")
            command = [installer, *self._command()[1:], "--skip-test-db", "--skip-name-resolve", "--force"]
        result = subprocess.run([*command, f"--datadir={folder}"], env=self._environment, capture_output=True)
        if result.returncode:
            raise StartError(f"No data folder could be made:\n{(result.stderr or result.stdout).decode()[-2000:]}")

    def _mariadb(self) -> Path:
        if program := shutil.which("mariadbd", path=f"{os.environ.get('PATH', '')}:/usr/sbin"):
            return Path(program).parents[1]
        root = unpack_debian("mariadb", "mariadb-server-core", "mariadb-client-core", "mariadb-server")
        libraries = {str(library.parent) for library in root.glob("**/lib/*-linux-gnu/*.so.*")}
        self._environment["LD_LIBRARY_PATH"] = ":".join(sorted(libraries))
        return root / "usr"


def _mysql(version: str) -> Path:
    return install("mysql" if version == "5.7" else "mysql-server", version).parent


def _own_name() -> str:
    return Unprivileged("root").name
