"""Leases: who may work on what. The reconciler offers one, and the first task to ask gets it."""

from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from tailrace.core.errors import LeaseLostError
from tailrace.models.database import CLOCK, Database, now
from tailrace.models.tables import Lease

OFFER_SECONDS = 3.0
"""An offer that no task has taken by then lapses, and the reconciler makes another."""


class Queue(StrEnum):
    READERS = "readers"
    BACKFILLS = "backfills"
    JOBS = "jobs"


@dataclass(frozen=True)
class Offer:
    queue: Queue
    name: str
    """`task:subject`, and for a backfill `:slot`."""
    stream_id: str | None = None
    job_id: str | None = None

    @property
    def task(self) -> str:
        return self.name.partition(":")[0]

    @classmethod
    def clean_up(cls, stream_id: str) -> "Offer":
        return cls(Queue.JOBS, f"clean_up:{stream_id}", stream_id)

    @classmethod
    def reader(cls, stream_id: str) -> "Offer":
        return cls(Queue.READERS, f"reader:{stream_id}", stream_id)

    @classmethod
    def backfill(cls, stream_id: str, slot: int) -> "Offer":
        return cls(Queue.BACKFILLS, f"backfill:{stream_id}:{slot}", stream_id)

    @classmethod
    def job(cls, job_id: str) -> "Offer":
        return cls(Queue.JOBS, f"job:{job_id}", job_id=job_id)


@dataclass(frozen=True)
class Grant:
    name: str
    token: int
    subject_id: str
    """The stream or job that the lease is for."""


def offer(session: Session, wanted: Offer) -> None:
    lease = session.get(Lease, wanted.name)
    if lease is None:
        lease = Lease(name=wanted.name, queue=wanted.queue, stream_id=wanted.stream_id, job_id=wanted.job_id)
        session.add(lease)
    lease.woken_at = now(session)


def acquire(session: Session, name: str, holder: str, seconds: float) -> Grant | None:
    """None unless the lease is on offer and free, which makes a late or doubled wake-up harmless."""
    lease = session.get(Lease, name)
    if lease is None or (lease.woken_at or 0) <= now(session) - OFFER_SECONDS or lease.expires_at > now(session):
        return None
    lease.token += 1
    lease.holder, lease.expires_at, lease.woken_at = holder, now(session) + seconds, None
    subject_id = lease.stream_id or lease.job_id
    assert subject_id is not None
    return Grant(name, lease.token, subject_id)


def require(session: Session, grant: Grant) -> Lease:
    """The fence. Expiry is final even if nobody took over, since the holder's chunks were open to others."""
    lease = session.get(Lease, grant.name)
    if lease is None or lease.token != grant.token or lease.expires_at <= now(session):
        raise LeaseLostError(grant.name)
    return lease


def renew(database: Database, grant: Grant, seconds: float) -> None:
    held = update(Lease).where(Lease.name == grant.name, Lease.token == grant.token, Lease.expires_at > CLOCK)
    if not database.update(held.values(expires_at=CLOCK + seconds)):
        raise LeaseLostError(grant.name)


def release(session: Session, grant: Grant) -> None:
    session.execute(update(Lease).where(Lease.name == grant.name, Lease.token == grant.token).values(expires_at=0))


def release_all(session: Session) -> None:
    session.execute(update(Lease).values(expires_at=0, woken_at=None))


def held_for(session: Session, stream_id: str) -> list[Lease]:
    query = select(Lease).where(Lease.stream_id == stream_id, Lease.expires_at > now(session))
    return list(session.scalars(query.order_by(Lease.name)))
