"""`tailrace serve`: the API, the reconciler and a worker, from one data folder."""

import errno
import fcntl
import shutil
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from types import FrameType

import structlog
import uvicorn
from sqlalchemy.exc import DatabaseError

from tailrace.api.app import create_app
from tailrace.core.errors import NeedsPersonError, Problem
from tailrace.migrations.runner import migrate
from tailrace.models import leases
from tailrace.models.database import Database
from tailrace.services.control import Control
from tailrace.services.logs import configure_logging
from tailrace.services.reconciler import reconcile_until
from tailrace.services.settings import Settings, given_or_kept
from tailrace.workers import celery_app
from tailrace.workers.supervisor import supervise_until

logger = structlog.get_logger()


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, stopping: threading.Event) -> None:
        super().__init__(config)
        self._stopping = stopping

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._stopping.set()
        self.should_exit = True


def serve(settings: Settings) -> None:
    """Returns once SIGINT or SIGTERM has come and every task has stored its progress."""
    configure_logging()
    stopping = threading.Event()
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(settings))
        stack.enter_context(_own_data_dir(settings))
        control = _open_control(settings, stack.enter_context(closing(Database(settings.database_path))))
        stack.enter_context(_running(supervise_until, stopping, settings))
        wake = partial(celery_app.wake, celery_app.create_app(settings))
        stack.enter_context(_running(reconcile_until, stopping, control, wake))

        app = create_app(control, given_or_kept(settings.admin_token, settings.admin_token_path), stopping)
        config = uvicorn.Config(app, log_config=None, lifespan="off", timeout_graceful_shutdown=5, ws="none")
        server = _Server(config, stopping)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        token = "TAILRACE_ADMIN_TOKEN" if settings.admin_token else str(settings.admin_token_path)
        logger.info(f"Tailrace is at http://{host}:{settings.port}", token_in=token)
        server.run([listener])
        logger.info("stopping")


@contextmanager
def _running(loop: Callable[..., None], stopping: threading.Event, *arguments: object) -> Iterator[None]:
    thread = threading.Thread(target=loop, args=(stopping, *arguments), name=loop.__name__)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def _cannot_start(code: str, message: str, fix: str) -> NeedsPersonError:
    return NeedsPersonError(Problem(code=code, message=message, fix=fix))


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        reason = "the port is in use" if error.errno == errno.EADDRINUSE else error.strerror
        message = f"Cannot listen on {settings.host}:{settings.port}: {reason}."
        raise _cannot_start("cannot_listen", message, "Choose another --port or --host.") from None
    # Accepted sockets inherit this. Without it a response can wait 40 ms for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _own_data_dir(settings: Settings) -> Iterator[None]:
    folder = settings.data_dir
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / "serve.lock").open("w")
    except OSError as error:
        message = f"Cannot write to {folder}: {error.strerror}."
        raise _cannot_start("data_dir_unusable", message, "Choose another --data-dir.") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            message = f"Another Tailrace is using {folder}."
            raise _cannot_start("data_dir_in_use", message, "Stop it, or choose another --data-dir.") from None
        settings.database_path.touch(mode=0o600)
        shutil.rmtree(settings.broker_dir, ignore_errors=True)
        settings.broker_dir.mkdir(exist_ok=True)
        yield


def _open_control(settings: Settings, database: Database) -> Control:
    try:
        migrate(database)
    except DatabaseError as error:
        message = f"Cannot open {settings.database_path}: {error.orig}."
        raise _cannot_start("database_unusable", message, "Restore it from a backup.") from None
    control = Control(settings, database)
    # No other server has this folder, so any holder is left over from a crash, and is fenced out now.
    with database.write() as session:
        leases.release_all(session)
    return control
