"""Which workers have room for more work."""

from collections import Counter
from collections.abc import Collection
from functools import cached_property

from sqlalchemy import bindparam, or_, select
from sqlalchemy.orm import Session

from tailrace.models import leases, workers
from tailrace.models.database import now
from tailrace.models.leases import Offer
from tailrace.models.tables import Lease, Worker

_TAKEN = select(Lease).where(or_(Lease.expires_at > bindparam("now"), Lease.woken_at > bindparam("offered_since")))
# A worker that has just died has the most room, so those heard from lately go first.
_LATELY_SECONDS = 4.0


class Slots:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.now = now(session)
        moments = {"now": self.now, "offered_since": self.now - leases.OFFER_SECONDS}
        self.taken = {lease.name: lease for lease in session.scalars(_TAKEN, moments)}
        """Held, or on offer."""
        self.offers: list[tuple[Offer, str]] = []
        """New ones, each with its worker's id."""
        self._in_use = Counter((lease.worker_id, lease.queue) for lease in self.taken.values())

    def workers_in(self, pools: Collection[str]) -> list[Worker]:
        return workers.in_pools(self._ready, pools)

    def place(self, offer: Offer, pools: Collection[str], *, leaving_free: int = 0) -> bool:
        """Offers the work to the worker with the most room. False if it must wait."""

        def room(worker: Worker) -> int:
            return int(worker.slots[offer.queue]) - self._in_use[worker.id, offer.queue]

        able = [worker for worker in self.workers_in(pools) if room(worker) > leaving_free]
        if not able:
            return False
        chosen = max(able, key=lambda worker: (worker.answered_at > self.now - _LATELY_SECONDS, room(worker)))
        self._in_use[chosen.id, offer.queue] += 1
        self.offers.append((offer, chosen.id))
        return True

    @cached_property
    def _ready(self) -> list[Worker]:
        return workers.ready(self._session)
