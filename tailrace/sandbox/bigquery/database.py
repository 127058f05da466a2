"""The DuckDB file: connections, transactions, and JSON records stored beside the rows."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

Cursor = duckdb.DuckDBPyConnection


class Database:
    def __init__(self, path: Path) -> None:
        self._root = duckdb.connect(
            path,
            config={
                # With these off, no query can download an extension, or read a file or address.
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "enable_external_access": False,
                "checkpoint_threshold": "128MB",
            },
        )
        self._root.execute("SET GLOBAL TimeZone = 'UTC'")
        self._root.execute("CREATE TABLE IF NOT EXISTS records (kind VARCHAR, key VARCHAR, body VARCHAR)")
        self._root.execute("CREATE SEQUENCE IF NOT EXISTS dml_ordinals INCREMENT BY -1")
        self._threads = threading.local()

    @property
    def cursor(self) -> Cursor:
        """The calling thread's own connection."""
        if not hasattr(self._threads, "cursor"):
            self._threads.cursor = self._root.cursor()
        cursor: Cursor = self._threads.cursor
        return cursor

    @contextmanager
    def transaction(self) -> Iterator[Cursor]:
        cursor = self.cursor
        cursor.begin()
        try:
            yield cursor
        except BaseException:
            cursor.rollback()
            raise
        cursor.commit()

    def records(self, kind: str) -> dict[str, Any]:
        rows = self.cursor.execute("SELECT key, body FROM records WHERE kind = ?", [kind]).fetchall()
        return {key: json.loads(body) for key, body in rows}

    def put_record(self, kind: str, key: str, body: object) -> None:
        """Call inside a transaction."""
        self.delete_record(kind, key)
        self.cursor.execute("INSERT INTO records VALUES (?, ?, ?)", [kind, key, json.dumps(body)])

    def delete_record(self, kind: str, key: str) -> None:
        self.cursor.execute("DELETE FROM records WHERE kind = ? AND key = ?", [kind, key])

    def close(self) -> None:
        self._root.close()


class Clock:
    """The wall clock plus an offset, so that a test can skip ahead instead of waiting."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self.offset_seconds: float = database.records("clock").get("offset", 0.0)

    def now(self) -> float:
        return time.time() + self.offset_seconds

    def advance(self, seconds: float) -> None:
        with self._lock, self._database.transaction():
            self._database.put_record("clock", "offset", self.offset_seconds + seconds)
            self.offset_seconds += seconds
