"""A task's connections to the destination, for any of its threads."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tailrace.core.errors import TransientError
from tailrace.destinations.sql.errors import RefusedRowError
from tailrace.destinations.sql.session import Session
from tailrace.network.ends import RETRIED, unavailable


class Sessions:
    def __init__(self, connect: Callable[[], Session], timeout_seconds: float) -> None:
        self._connect = connect
        self._timeout_seconds = timeout_seconds
        self._idle: list[tuple[Session, float]] = []
        self._lock = threading.Lock()

    @contextmanager
    def use(self, *, expects_refusals: bool = False) -> Iterator[Session]:
        """With no deadline, as a count or an ALTER may take hours. An error ends the session, and so its locks."""
        session = self._take()
        try:
            yield session
        except BaseException as error:
            if expects_refusals and isinstance(error, RefusedRowError) and _rolls_back(session):
                self._put_back(session)
            else:
                session.close()
            if isinstance(error, TransientError):
                self.close()
            raise
        self._put_back(session)

    @contextmanager
    def use_briefly(self) -> Iterator[Session]:
        """Keepalives do not notice a link that has died beyond a proxy or a tunnel."""
        with self.use(expects_refusals=True) as session:
            deadline = time.monotonic() + self._timeout_seconds
            watchdog = threading.Timer(self._timeout_seconds, session.abort)
            watchdog.daemon = True
            watchdog.start()
            try:
                yield session
            except TransientError:
                if time.monotonic() < deadline:
                    raise
                message = f"The destination has not answered within {self._timeout_seconds:g} s."
                raise unavailable("destination", message, RETRIED) from None
            finally:
                watchdog.cancel()

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop()[0].close()

    def _take(self) -> Session:
        with self._lock:
            while self._idle:
                session, since = self._idle.pop()
                # MySQL cannot be told to end only those idle sessions that are inside a transaction.
                if time.monotonic() - since < self._timeout_seconds / 2 and not session.was_cut():
                    return session
                session.close()
            return self._connect()

    def _put_back(self, session: Session) -> None:
        with self._lock:
            self._idle.append((session, time.monotonic()))


def _rolls_back(session: Session) -> bool:
    try:
        session.rows("ROLLBACK")
    except TransientError:
        return False
    return True
