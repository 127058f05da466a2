"""The worker process that `tailrace serve` starts. It ends when its standard input does."""

import gc
import os
import signal
import threading
import warnings
from contextlib import closing

from celery import signals
from celery.exceptions import SecurityWarning

from tailrace.models.database import Database
from tailrace.registry import CONNECTORS
from tailrace.services.control import Control
from tailrace.services.logs import configure_logging
from tailrace.services.settings import Settings
from tailrace.workers.celery_app import create_app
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
    with closing(Database(settings.database_path)) as database:
        Control(settings, database)
    gc.freeze()


def main() -> None:
    settings = Settings()
    app = create_app(settings)
    register_tasks(app, settings)
    signals.setup_logging.connect(lambda **_: configure_logging(), weak=False)
    # Celery's warning about root concerns pickled messages, which are not accepted here.
    warnings.simplefilter("ignore", SecurityWarning)
    _warm_up(settings)
    threading.Thread(target=_stop_with_parent, name="parent", daemon=True).start()
    app.Worker(
        pool_cls=ForkPool, concurrency=1, quiet=True, without_mingle=True, without_gossip=True, without_heartbeat=True
    ).start()


if __name__ == "__main__":
    main()
