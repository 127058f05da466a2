"""`tailrace worker` and `tailrace scheduler`, and their parts, which `tailrace serve` runs too."""

import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial

import structlog

from tailrace.core.errors import TransientError
from tailrace.migrations.runner import require_current
from tailrace.models.leases import Offer
from tailrace.services import startup
from tailrace.services.control import Control
from tailrace.services.logs import configure_logging
from tailrace.services.loops import Loops
from tailrace.services.scheduling.scheduler import start_scheduler
from tailrace.services.settings import Settings
from tailrace.workers import celery_app, supervisor
from tailrace.workers.health import answering_health_checks

logger = structlog.get_logger()

Part = Callable[[Loops, Control], AbstractContextManager[None]]
_CHECK_SECONDS = 2.0


@contextmanager
def worker(loops: Loops, control: Control) -> Iterator[None]:
    with supervisor.Supervisor(control) as keeper:
        loops.start("worker", supervisor.PASS_SECONDS, keeper.check)
        try:
            yield
        finally:
            loops.stop()


@contextmanager
def scheduler(loops: Loops, control: Control) -> Iterator[None]:
    app = celery_app.create_app(control.settings)

    def wake(offer: Offer, worker_id: str) -> None:
        # The offer lapses and is made again. It is the broker's own loop that reports an outage, steadily.
        with suppress(TransientError):
            celery_app.wake(app, offer, worker_id)

    if control.settings.broker_url:
        loops.start("broker", _CHECK_SECONDS, partial(celery_app.check_broker, app))
    start_scheduler(loops, control, wake)
    yield


@contextmanager
def running(settings: Settings, *parts: Part, migrating: bool = False) -> Iterator[tuple[Loops, Control]]:
    """SIGINT and SIGTERM set `stopping`. Leaving the block waits until every task has stored its progress."""
    configure_logging(settings.log_format)
    with startup.running(settings, migrating=migrating) as control, Loops() as loops, ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loops.stopping.set())
        # Another machine may upgrade the database at any time.
        loops.start("database", _CHECK_SECONDS, partial(require_current, control.database))
        for part in parts:
            stack.enter_context(part(loops, control))
        yield loops, control
        logger.info("stopping")


def run_alone(settings: Settings, part: Part) -> None:
    with running(settings, part) as (loops, _), answering_health_checks(settings, loops):
        logger.info(f"the {part.__name__} is running")
        loops.stopping.wait()
