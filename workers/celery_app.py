"""Celery carries only wake-ups: a lease's name, acknowledged early, with no result. Losing one is harmless."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import kombu
from celery import Celery
from kombu.exceptions import KombuError
from redis import RedisError

from tailrace.core.errors import Problem, TransientError
from tailrace.models.leases import Offer, Queue
from tailrace.services.settings import Settings

PING = "ping"
_SOCKET_SECONDS = 5
# So that Redis forgets the queues of a worker that is gone.
_QUEUE_LIFE_SECONDS = 600


def create_app(settings: Settings, worker_id: str | None = None) -> Celery:
    """Each worker has queues of its own, since it is the reconciler that knows which has room and may reach what."""
    app = Celery("tailrace", set_as_current=False, fixups=[])
    app.conf.update(
        **_broker(settings),
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        task_acks_late=False,
        task_ignore_result=True,
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        worker_cancel_long_running_tasks_on_connection_loss=True,
        worker_enable_remote_control=False,
        worker_disable_rate_limits=True,
        worker_redirect_stdouts=False,
    )
    if worker_id is not None:
        app.conf.task_queues = [_queue(queue, worker_id) for queue in Queue]
        app.conf.task_default_queue = app.conf.task_queues[-1].name
    return app


def wake(app: Celery, offer: Offer, worker_id: str) -> None:
    _send(app, offer.task, [offer.name], _queue(offer.queue, worker_id))


def ping(app: Celery, worker_id: str) -> None:
    _send(app, PING, [], _queue(Queue.JOBS, worker_id))


def check_broker(app: Celery) -> None:
    with _noticing_outage(), app.connection_for_write() as connection:
        connection.channel().close()


def _send(app: Celery, task: str, arguments: list[str], queue: kombu.Queue) -> None:
    with _noticing_outage():
        # With no exchange it goes straight to the queue, so it needs no binding, which a flushed Redis has lost.
        app.send_task(task, arguments, queue=queue, exchange="", routing_key=queue.name, ignore_result=True)


@contextmanager
def _noticing_outage() -> Iterator[None]:
    try:
        yield
    except (KombuError, RedisError, OSError) as error:
        message = f"The broker cannot be reached ({type(error.__cause__ or error).__name__})."
        fix = "Check that Redis is up, and TAILRACE_BROKER_URL."
        raise TransientError(Problem(code="broker_unavailable", message=message, fix=fix)) from None


def _queue(queue: Queue, worker_id: str) -> kombu.Queue:
    name = f"tailrace.{queue}.{worker_id}"
    return kombu.Queue(name, kombu.Exchange(name), name, expires=_QUEUE_LIFE_SECONDS)


def _broker(settings: Settings) -> dict[str, Any]:
    options: dict[str, Any]
    if settings.broker_url is None:
        url, folder = "filesystem://localhost", str(settings.broker_dir)
        options = {"data_folder_in": folder, "data_folder_out": folder, "polling_interval": 0.05}
        rest: dict[str, Any] = {"broker_transport": "tailrace.workers.folder_broker:Transport"}
    else:
        url = settings.broker_url.get_secret_value()
        options = {"socket_timeout": _SOCKET_SECONDS, "socket_connect_timeout": _SOCKET_SECONDS, "max_retries": 0}
        # Left to itself, kombu would not check the server's certificate.
        is_plain_tls = url.startswith("rediss:") and "ssl_cert_reqs" not in url
        rest = {"broker_use_ssl": {"ssl_cert_reqs": ssl.CERT_REQUIRED}} if is_plain_tls else {}
    # These two outrank another application's CELERY_BROKER_URL.
    return {"broker_read_url": url, "broker_write_url": url, "broker_transport_options": options, **rest}
