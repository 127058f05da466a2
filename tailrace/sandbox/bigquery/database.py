"""The DuckDB file: connections, transactions, and JSON records stored beside the rows."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from tailrace.sandbox.bigquery.column_types import quote_text

Cursor = duckdb.DuckDBPyConnection


class Database:
    def __init__(self, path: Path) -> None:
        # The file is attached rather than opened. Opening replays the write-ahead log before the built-in
        # extensions are loaded, so after a crash a log that mentions JSON could not be read.
        self._root = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "checkpoint_threshold": "128MB",
                "temp_directory": f"{path}.tmp",
            },
        )
        self._root.execute(f"ATTACH {quote_text(str(path))} AS warehouse")
        self._root.execute("USE warehouse")
        # From here on, no query can read a file or an address.
        self._root.execute("SET GLOBAL enable_external_access = false")
        self._root.execute("SET GLOBAL TimeZone = 'UTC'")
        self._root.execute("SET GLOBAL arrow_large_buffer_size = true")  # 32-bit offsets end at 2 GB of text
        self._root.execute("CREATE TABLE IF NOT EXISTS records (kind VARCHAR, key VARCHAR, body VARCHAR)")
        self._root.execute("CREATE SEQUENCE IF NOT EXISTS dml_ordinals INCREMENT BY -1")
        self._threads = threading.local()

    @property
    def cursor(self) -> Cursor:
        """The calling thread's own connection."""
        if not hasattr(self._threads, "cursor"):
            self._threads.cursor = self._root.cursor()
            self._threads.cursor.execute("USE warehouse")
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

    def delete_records(self, kind: str, prefix: str) -> None:
        self.cursor.execute("DELETE FROM records WHERE kind = ? AND starts_with(key, ?)", [kind, prefix])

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
