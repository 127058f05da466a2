"""Stored jobs. The API never connects to a source or destination: it asks a worker, and waits."""

from collections.abc import Collection

from sqlalchemy import delete
from sqlalchemy.orm import Session

from tailrace.core.errors import Problem
from tailrace.core.refusals import InvalidError, UnavailableError
from tailrace.core.schema import Json
from tailrace.models import workers
from tailrace.models.database import now
from tailrace.models.leases import Offer
from tailrace.models.tables import Job, JobKind, Lease
from tailrace.services.scheduling.slots import Slots

LONGEST_SECONDS = 300
_WORKER_SECONDS = 3.0
"""How long a job waits for its pool to have a worker, as it may not just after a restart."""
_SCHEDULER_SECONDS = 10.0


def submit(session: Session, kind: JobKind, arguments: Json, pools: Collection[str]) -> str:
    session.execute(delete(Job).where(Job.created_at < now(session) - 2 * LONGEST_SECONDS))
    job = Job(kind=kind, arguments=arguments, pools=sorted(pools), created_at=now(session))
    session.add(job)
    session.flush()
    return job.id


def result(session: Session, job_id: str) -> Json | None:
    job = session.get_one(Job, job_id)
    if job.error is not None:
        problem = Problem.model_validate(job.error)
        raise InvalidError(problem.code, problem.message, problem.fix, [problem])
    is_late = job.result is None and job.created_at < now(session) - _WORKER_SECONDS
    if is_late and not workers.in_pools(workers.ready(session), job.pools):
        raise UnavailableError("no_worker", workers.none_ready(job.pools), workers.how_to_add_one(job.pools))
    is_ignored = job.result is None and job.created_at < now(session) - _SCHEDULER_SECONDS
    if (
        is_ignored
        and session.get(Lease, (offer := Offer.job(job.id)).name) is None
        and Slots(session).place(offer, job.pools)
    ):
        raise UnavailableError("no_scheduler", "No scheduler is handing work out.", "Run `tailrace scheduler`.")
    return job.result


def discard(session: Session, job_id: str) -> None:
    session.execute(delete(Job).where(Job.id == job_id))
