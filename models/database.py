"""The control database's transactions."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Double, Update, create_engine, event, literal_column, select
from sqlalchemy.orm import Session

_BUSY_SECONDS = 30
CLOCK = literal_column("((julianday('now') - 2440587.5) * 86400.0)", Double)
_READ_CLOCK = select(CLOCK)


class Database:
    """Not to be carried across a fork."""

    def __init__(self, path: Path) -> None:
        self._queue_path = path.with_suffix(".lock")
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": _BUSY_SECONDS},
            max_overflow=-1,
            hide_parameters=True,
        )
        event.listen(self.engine, "connect", _configure)
        event.listen(self.engine, "begin", _begin)
        # A transaction that reads and then writes fails at once if it meets another; one that starts as a writer waits.
        self.writing_engine = self.engine.execution_options(begin="BEGIN IMMEDIATE")

    @contextmanager
    def read(self) -> Iterator[Session]:
        with Session(self.engine, autoflush=False) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Excludes every other writer until it commits, so it must span no network call."""
        with self._turn(), Session(self.writing_engine, expire_on_commit=False) as session, session.begin():
            yield session

    def update(self, statement: Update) -> int:
        """One statement that commits by itself, which holds up other writers least."""
        with self._turn(), self.engine.connect().execution_options(begin=None) as connection:
            return connection.execute(statement).rowcount

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """SQLite's writers poll for its lock, so on a busy machine one can miss it for longer than a lease lasts."""
        with open(self._queue_path, "ab") as queue:
            fcntl.flock(queue, fcntl.LOCK_EX)
            yield


def now(session: Session) -> float:
    """The database's clock, in epoch seconds, read once for each transaction."""
    if "now" not in session.info:
        session.info["now"] = session.scalar(_READ_CLOCK)
    return float(session.info["now"])


def _configure(connection: Any, _: object) -> None:
    connection.isolation_level = None
    # FULL: the source discards its log once a checkpoint is confirmed, so a power cut must not undo one.
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin(connection: Connection) -> None:
    if statement := connection.get_execution_options().get("begin", "BEGIN"):
        connection.exec_driver_sql(statement)
