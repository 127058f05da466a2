"""How writers take turns on PostgreSQL, so that one that freezes holds the others up for ten seconds at most."""

import time
import zlib

from sqlalchemy import text
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

_ALL = "pg_{}advisory_xact_lock(7001, 0)"
_ALL_SHARED = "pg_{}advisory_xact_lock_shared(7001, 0)"
_SUBJECT = "pg_{}advisory_xact_lock(7002, CAST(:subject AS int))"
_LOCK_TIMED_OUT = "55P03"
_PATIENCE_SECONDS = 30
# The server's own time-out misses a client that freezes between the messages of a pipeline, or of a long answer.
_END_FROZEN_HOLDERS = text("""
SELECT pg_terminate_backend(a.pid) FROM pg_stat_activity a JOIN pg_locks l USING (pid)
WHERE l.locktype = 'advisory' AND l.classid = 7001 AND l.granted AND a.datname = current_database()
  AND a.wait_event_type = 'Client' AND a.state_change < clock_timestamp() - interval '10 s'
""")


def take(session: Session, subject_id: str | None) -> None:
    locks = [_ALL] if subject_id is None else [_ALL_SHARED, _SUBJECT]
    subject = {"subject": zlib.crc32((subject_id or "").encode()) >> 1}
    if session.scalar(text("SELECT " + " AND ".join(lock.format("try_") for lock in locks)), subject):
        return
    # In short waits: frozen processes that stayed in the queue would each be given the lock in turn.
    session.execute(text("SET LOCAL lock_timeout = '1s'"))
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            with session.begin_nested():
                session.execute(text("SELECT " + ", ".join(lock.format("") for lock in locks)), subject)
        except OperationalError as error:
            if getattr(error.orig, "sqlstate", None) != _LOCK_TIMED_OUT or time.monotonic() > deadline:
                raise
            session.execute(text("SELECT pg_stat_clear_snapshot()"))
            session.execute(_END_FROZEN_HOLDERS)
        else:
            session.execute(text("SET LOCAL lock_timeout = 0"))
            return
