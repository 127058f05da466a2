"""Keeps Celery's worker process running, and vouches for it only while it takes messages from the broker.

After a broker's restart a worker can live on and consume nothing. So it is pinged through the broker, and answers
on a pipe. This is done from outside it, since a process that forks must have no threads or database connections.
"""

import os
import select
import socket
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version
from typing import Self

import structlog
from sqlalchemy import delete, update

from tailrace.core.errors import ControlUnavailableError, Problem, TransientError
from tailrace.models.database import CLOCK, now
from tailrace.models.tables import Worker, new_id
from tailrace.services.control import Control
from tailrace.services.loops import NOT_YET
from tailrace.services.settings import Settings
from tailrace.workers import celery_app
from tailrace.workers.pool import STOP_SECONDS

logger = structlog.get_logger()

PASS_SECONDS = 1.0
_ANSWER_SECONDS = 1.0
_PINGS_UNTIL_UNREADY, _PINGS_UNTIL_RESTART, _PINGS_TO_START_UP = 3, 8, 60
_DEAF = Problem(code="worker_deaf", message="The worker takes no messages from the broker.", fix="It is restarted.")


class Supervisor:
    def __init__(self, control: Control) -> None:
        self._control = control
        self._id = new_id()
        self._app = celery_app.create_app(control.settings)
        self._answers, self._answering = os.pipe()
        self._unanswered = 0
        self._has_answered = False

    def __enter__(self) -> Self:
        self._register()
        self._spawn()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(ControlUnavailableError), self._control.database.write() as session:
            session.execute(delete(Worker).where(Worker.id == self._id))
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(STOP_SECONDS + 5)
        self._end_process()
        for end in (self._answers, self._answering):
            os.close(end)

    def check(self) -> object:
        if self._unanswered >= (_PINGS_UNTIL_RESTART if self._has_answered else _PINGS_TO_START_UP):
            logger.warning("the worker takes no messages, and is started again")
            self._restart()
        elif self._process.poll() is not None:
            logger.warning("the worker ended, and is started again", status=self._process.returncode)
            self._restart()
        is_answered = False
        try:
            is_answered = self._ping()
        finally:
            marks = {"seen_at": CLOCK} | ({"answered_at": CLOCK} if is_answered else {})
            if not self._control.database.update(update(Worker).where(Worker.id == self._id).values(marks)):
                self._register()
        if self._has_answered and self._unanswered >= _PINGS_UNTIL_UNREADY:
            raise TransientError(_DEAF)
        return None if is_answered else NOT_YET

    def _ping(self) -> bool:
        """Pings are counted, not seconds, so that a broker that is down or a frozen machine restarts nothing."""
        celery_app.ping(self._app, self._id)
        if not select.select([self._answers], [], [], _ANSWER_SECONDS)[0]:
            self._unanswered += 1
            return False
        os.read(self._answers, 4096)
        self._unanswered, self._has_answered = 0, True
        return True

    def _register(self) -> None:
        settings = self._control.settings
        with self._control.database.write() as session:
            worker = Worker(id=self._id, host=socket.gethostname(), pid=os.getpid(), version=version("tailrace"))
            worker.pools, worker.slots = settings.worker_pools, {str(q): n for q, n in settings.slots.items()}
            worker.egress_addresses = [str(n[0] if n.num_addresses == 1 else n) for n in settings.egress_addresses]
            worker.started_at = worker.seen_at = worker.answered_at = now(session)
            session.add(worker)

    def _spawn(self) -> None:
        self._unanswered, self._has_answered = 0, False
        # Its own session, so that Ctrl-C reaches only this process, which then stops things in order.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "tailrace.workers", self._id, str(self._answering)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env=_environment(self._control.settings),
            pass_fds=[self._answering],
            start_new_session=True,
        )

    def _restart(self) -> None:
        """Its tasks see that it has gone, store their progress and end."""
        self._end_process()
        self._spawn()

    def _end_process(self) -> None:
        with self._process:
            self._process.kill()


def _environment(settings: Settings) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name.upper() != "TAILRACE_ADMIN_TOKEN"}
    return {
        # The worker forks, so it starts no pool of threads that it has no use for.
        "OPENBLAS_NUM_THREADS": "1",
        # Arrow's allocator would ask for huge pages, and a short task spends a tenth of its time zeroing them.
        "MIMALLOC_ALLOW_THP": "0",
        # Batches reuse their buffers, where the allocators would hand them back and fault them in again.
        "MALLOC_MMAP_THRESHOLD_": str(16 << 20),
        "MALLOC_TRIM_THRESHOLD_": str(32 << 20),
        "MIMALLOC_PURGE_DELAY": "5000",
        "GRPC_VERBOSITY": "ERROR",
        # Another application's Celery settings would override ours.
        **{name: value for name, value in inherited.items() if not name.startswith("CELERY_")},
        # These may have come as flags.
        "TAILRACE_DATA_DIR": str(settings.data_dir.resolve()),
        "TAILRACE_WORKER_POOLS": ",".join(settings.worker_pools),
        "TAILRACE_LOG_FORMAT": settings.log_format,
    }
