"""Compares the work that is wanted with the leases that are held, and wakes workers for the difference.

It keeps nothing in memory, so a lost wake-up or a killed task is mended by a later pass.
"""

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import structlog
from sqlalchemy import bindparam, exists, or_, select
from sqlalchemy.orm import Session

from tailrace.models import chunks, leases, stream_states
from tailrace.models.database import now
from tailrace.models.leases import Offer, Queue
from tailrace.models.tables import Job, Lease, Stream, StreamObject, StreamState
from tailrace.services.control import Control

logger = structlog.get_logger()

_PASS_SECONDS = 0.1
_NO_READER_FREE = "Waiting for a worker: as many streams run as --max-streams allows."
_TAKEN_LEASES = select(Lease.name, Lease.queue, Lease.stream_id, Lease.expires_at).where(
    or_(Lease.expires_at > bindparam("now"), Lease.woken_at > bindparam("offered_since"))
)
_HAS_REMOVED_OBJECTS = exists().where(StreamObject.stream_id == Stream.id, StreamObject.deselected)
_STREAMS = (
    select(Stream)
    .where(or_(Stream.state.in_((*stream_states.ACTIVE, StreamState.DRAINING)), _HAS_REMOVED_OBJECTS))
    .order_by(Stream.created_at)
)
_OPEN_JOBS = select(Job.id).where(Job.finished_at.is_(None)).order_by(Job.created_at)


@dataclass
class _Plan:
    offers: list[Offer] = field(default_factory=list)
    drained: list[Stream] = field(default_factory=list)
    waiting: list[Stream] = field(default_factory=list)


def reconcile_until(stop: threading.Event, control: Control, wake: Callable[[Offer], None]) -> None:
    while not stop.wait(_PASS_SECONDS):
        try:
            reconcile(control, wake)
        except Exception:
            logger.exception("reconciling failed")
            stop.wait(1)


def reconcile(control: Control, wake: Callable[[Offer], None]) -> None:
    # Most passes find nothing to do, and those must not take the write lock.
    with control.database.read() as session:
        if _Planner(session, control.settings.slots).plan() == _Plan():
            return
    with control.database.write() as session:
        plan = _Planner(session, control.settings.slots).plan()
        for offer in plan.offers:
            leases.offer(session, offer)
        for stream in plan.drained:
            stream_states.drained(stream)
        for stream in plan.waiting:
            stream.holdup = _NO_READER_FREE
    for offer in plan.offers:
        wake(offer)


class _Planner:
    def __init__(self, session: Session, slots: dict[Queue, int]) -> None:
        self._session = session
        self._now = now(session)
        moments = {"now": self._now, "offered_since": self._now - leases.OFFER_SECONDS}
        self._taken = {lease.name: lease for lease in session.execute(_TAKEN_LEASES, moments)}
        in_use = Counter(lease.queue for lease in self._taken.values())
        self._free = {queue: count - in_use[queue] for queue, count in slots.items()}
        self._plan = _Plan()

    def plan(self) -> _Plan:
        streams = list(self._session.scalars(_STREAMS))
        busy = {lease.stream_id for lease in self._taken.values()}
        for stream in streams:
            is_due = (stream.retry_at or 0) <= self._now
            if stream.state is not StreamState.DRAINING:
                if is_due and not self._offer(Offer.reader(stream.id)) and stream.holdup != _NO_READER_FREE:
                    self._plan.waiting.append(stream)
            elif stream.id not in busy:
                if not stream.deleting:
                    self._plan.drained.append(stream)
                elif is_due:
                    self._offer(Offer.clean_up(stream.id))
        self._plan_backfills([stream for stream in streams if stream.state in stream_states.ACTIVE])
        for job_id in self._session.scalars(_OPEN_JOBS):
            self._offer(Offer.job(job_id))
        return self._plan

    def _plan_backfills(self, streams: list[Stream]) -> None:
        claimable = chunks.claimable_by_stream(self._session) if streams else {}
        wanted: list[tuple[int, Offer]] = []
        for stream in (stream for stream in streams if stream.id in claimable):
            slots = [Offer.backfill(stream.id, slot) for slot in range(stream.settings["backfill"]["max_tasks"])]
            taken = [
                lease
                for lease in self._taken.values()
                if lease.stream_id == stream.id and lease.queue == Queue.BACKFILLS
            ]
            on_their_way = sum(lease.expires_at <= self._now for lease in taken)
            count = max(0, min(claimable[stream.id] - on_their_way, len(slots) - len(taken)))
            wanted += enumerate([offer for offer in slots if offer.name not in self._taken][:count], len(taken))
        # The stream with the fewest tasks goes first.
        for _, offer in sorted(wanted, key=lambda ranked: ranked[0]):
            self._offer(offer)

    def _offer(self, offer: Offer) -> bool:
        """False if the work must wait for a free slot."""
        if offer.name in self._taken:
            return True
        if self._free[offer.queue] <= 0:
            return False
        self._free[offer.queue] -= 1
        self._plan.offers.append(offer)
        return True
