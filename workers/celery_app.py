"""Celery carries only wake-ups: a lease's name, acknowledged early, with no result. Losing one is harmless."""

from celery import Celery

from tailrace.models.leases import Offer, Queue
from tailrace.services.settings import Settings


def create_app(settings: Settings) -> Celery:
    folder = str(settings.broker_dir)
    app = Celery("tailrace", set_as_current=False, fixups=[])
    app.conf.update(
        broker_url="filesystem://localhost",
        broker_transport="tailrace.workers.folder_broker:Transport",
        broker_transport_options={"data_folder_in": folder, "data_folder_out": folder, "polling_interval": 0.05},
        broker_connection_retry_on_startup=True,
        task_queues={queue.value: {"exchange": queue.value} for queue in Queue},
        task_default_queue=Queue.JOBS.value,
        task_acks_late=False,
        task_ignore_result=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_disable_rate_limits=True,
        worker_redirect_stdouts=False,
    )
    return app


def wake(app: Celery, offer: Offer) -> None:
    app.send_task(offer.task, [offer.name], queue=offer.queue.value, ignore_result=True)
