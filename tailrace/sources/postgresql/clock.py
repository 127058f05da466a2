"""The time up to which a reader has every commit.

A commit carries its own. A keepalive's says nothing, as the sender may still be reading through a backlog. So while
no changes come, the server is asked where its log ends, and that moment counts once the reader has got there.
"""

import time
from contextlib import suppress
from datetime import datetime

from tailrace.core.errors import TransientError
from tailrace.sources.postgresql.connection import one_row
from tailrace.sources.postgresql.lsn import parse_lsn
from tailrace.sources.postgresql.pool import Pool

_LOG_END = "SELECT pg_current_wal_flush_lsn()::text AS lsn, statement_timestamp() AS at"
_ASKING_SECONDS = 0.5


class LogClock:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._awaited: tuple[int, datetime] | None = None
        self._reached: datetime | None = None
        self._asked_at = 0.0

    def time_at(self, lsn: int, last_commit: datetime | None, *, is_idle: bool) -> datetime | None:
        self._pass(lsn)
        if is_idle and self._awaited is None and time.monotonic() - self._asked_at >= _ASKING_SECONDS:
            self._asked_at = time.monotonic()
            with suppress(TransientError), self._pool.connection() as connection:
                end = one_row(connection, _LOG_END)
                self._awaited = parse_lsn(end.lsn), end.at
            self._pass(lsn)
        return max(filter(None, (last_commit, self._reached)), default=None)

    def _pass(self, lsn: int) -> None:
        if self._awaited and self._awaited[0] <= lsn:
            self._reached, self._awaited = self._awaited[1], None
