"""Stored jobs. The API never connects to a source or destination: it asks a worker, and waits."""

from sqlalchemy import delete
from sqlalchemy.orm import Session

from tailrace.core.errors import Problem
from tailrace.core.refusals import InvalidError
from tailrace.core.schema import Json
from tailrace.models.database import now
from tailrace.models.tables import Job, JobKind

LONGEST_SECONDS = 300


def submit(session: Session, kind: JobKind, arguments: Json) -> str:
    session.execute(delete(Job).where(Job.created_at < now(session) - 2 * LONGEST_SECONDS))
    job = Job(kind=kind, arguments=arguments, created_at=now(session))
    session.add(job)
    session.flush()
    return job.id


def result(session: Session, job_id: str) -> Json | None:
    job = session.get_one(Job, job_id)
    if job.error is not None:
        problem = Problem.model_validate(job.error)
        raise InvalidError(problem.code, problem.message, problem.fix, [problem])
    return job.result


def discard(session: Session, job_id: str) -> None:
    session.execute(delete(Job).where(Job.id == job_id))
