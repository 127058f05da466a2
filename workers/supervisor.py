"""Keeps the embedded worker running beside the API."""

import os
import subprocess
import sys
import threading
from contextlib import suppress

import structlog

from tailrace.services.settings import Settings
from tailrace.workers.pool import STOP_SECONDS

logger = structlog.get_logger()


def supervise_until(stop: threading.Event, settings: Settings) -> None:
    while not stop.is_set():
        # Its own session, so that Ctrl-C reaches only the server, which then stops things in order.
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "tailrace.workers"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env=_environment(settings),
            start_new_session=True,
        ) as worker:
            while worker.poll() is None and not stop.wait(0.2):
                pass
            worker.terminate()
            with suppress(subprocess.TimeoutExpired):
                worker.wait(STOP_SECONDS + 5)
            worker.kill()
        if not stop.wait(1):
            logger.warning("the worker ended, and is started again", status=worker.returncode)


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
        "TAILRACE_DATA_DIR": str(settings.data_dir.resolve()),
        "TAILRACE_LEASE_SECONDS": str(settings.lease_seconds),
    }
