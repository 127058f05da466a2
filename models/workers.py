"""The workers that have made themselves known."""

from collections.abc import Collection, Iterable

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from tailrace.models.database import now
from tailrace.models.tables import Worker

SILENT_SECONDS = 10.0
"""A worker that has taken no message for this long is given no work."""
_START_SECONDS = 45.0
_FORGOTTEN_SECONDS = 3600.0
_ALL = select(Worker).order_by(Worker.started_at, Worker.id)


def is_ready(worker: Worker, moment: float) -> bool:
    # On a busy machine it can be slow to start. Its wake-ups wait in its queue meanwhile.
    is_starting = worker.answered_at == worker.started_at > moment - _START_SECONDS
    return (worker.seen_at if is_starting else worker.answered_at) > moment - SILENT_SECONDS


def known(session: Session) -> list[Worker]:
    return list(session.scalars(_ALL))


def ready(session: Session) -> list[Worker]:
    return [worker for worker in known(session) if is_ready(worker, now(session))]


def in_pools(workers: Iterable[Worker], pools: Collection[str]) -> list[Worker]:
    return [worker for worker in workers if set(pools) <= set(worker.pools)]


def none_ready(pools: Collection[str]) -> str:
    return f"No worker in {'pool' if len(pools) == 1 else 'both the pools'} {' and '.join(sorted(pools))} is ready."


def how_to_add_one(pools: Collection[str]) -> str:
    flags = " ".join(f"--pool {pool}" for pool in sorted(pools))
    return f"Run `tailrace worker {flags}`. If one is running, check that it reaches the broker."


def forget_silent(session: Session) -> None:
    session.execute(delete(Worker).where(Worker.seen_at < now(session) - _FORGOTTEN_SECONDS))
