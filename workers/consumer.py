"""The process that a supervisor starts: Celery's worker. It ends when its standard input does."""

import os
import signal
import threading
import warnings
from contextlib import closing, suppress

from celery import signals
from celery.exceptions import SecurityWarning
from sqlalchemy import select

from tailrace.core.errors import ControlUnavailableError
from tailrace.core.loading import loading
from tailrace.models.tables import Lease
from tailrace.registry import CONNECTORS
from tailrace.services.logs import configure_logging
from tailrace.services.settings import Settings
from tailrace.workers.celery_app import PING, create_app
from tailrace.workers.pool import ForkPool
from tailrace.workers.tasks import register_tasks


def _stop_with_parent() -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _warm_up(settings: Settings) -> None:
    """Done once here, so that tasks start at once and share the pages. No client stays open across the fork."""
    for connector in CONNECTORS.values():
        connector.load()
    with suppress(ControlUnavailableError), closing(settings.open_database()) as database, database.read() as session:
        session.scalar(select(Lease).limit(1))


def main(worker_id: str, answering: int) -> None:
    settings = Settings()
    app = create_app(settings, worker_id)
    register_tasks(app, settings, worker_id)

    @app.task(name=PING, shared=False)  # type: ignore[untyped-decorator]
    def answer() -> None:
        os.write(answering, b".")

    signals.setup_logging.connect(lambda **_: configure_logging(settings.log_format), weak=False)
    # Celery's warning about root concerns pickled messages, which are not accepted here.
    warnings.simplefilter("ignore", SecurityWarning)
    with loading():
        _warm_up(settings)
    threading.Thread(target=_stop_with_parent, name="parent", daemon=True).start()
    app.Worker(
        pool_cls=ForkPool, concurrency=1, quiet=True, without_mingle=True, without_gossip=True, without_heartbeat=True
    ).start()
