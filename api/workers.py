"""/api/v1/workers and worker-pools, and a stream's leases."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from tailrace.api.context import Context
from tailrace.api.paging import Page, Pager, paged, whole
from tailrace.api.routing import new_router
from tailrace.api.stream_schemas import LeaseView
from tailrace.models import leases, workers
from tailrace.models.database import now
from tailrace.models.tables import Lease, Stream, Worker
from tailrace.services import streams, worker_pools
from tailrace.services.listing import Listing

router = new_router("workers")

_SORTS = {"host": Worker.host, "started_at": Worker.started_at}


class WorkerView(BaseModel):
    id: str
    host: str
    pid: int
    version: str
    ready: bool = Field(description="Whether it has lately taken a message from the broker.")
    pools: list[str]
    egress_addresses: list[str]
    slots: dict[leases.Queue, int]
    leases: list[LeaseView]
    started_at: datetime
    seen_at: datetime


class PoolView(BaseModel):
    name: str
    ready_workers: int
    egress_addresses: list[str] = Field(description="Where its workers say that they connect from, to allow-list.")
    connections: list[str] = Field(description="Those that name it.")


@router.get("/workers", response_model=Page[WorkerView])
def list_workers(context: Context, pager: Annotated[Pager, paged(Listing(Worker.id, _SORTS, "host"))]) -> Any:
    """With the tasks that each is running. One that has died is listed for another hour."""
    with context.database.read() as session:
        held = session.scalars(leases.held(session).order_by(Lease.name)).all()

        def view(worker: Worker) -> WorkerView:
            own = [_lease_view(session, lease) for lease in held if lease.worker_id == worker.id]
            derived = {"ready": workers.is_ready(worker, now(session)), "leases": own}
            fields = {name: getattr(worker, name) for name in WorkerView.model_fields.keys() - derived.keys()}
            return WorkerView.model_validate(fields | derived)

        return pager.page(session, select(Worker), view)


@router.get("/worker-pools", response_model=Page[PoolView])
def list_worker_pools(context: Context) -> Any:
    """A pool exists once a worker, a connection or a private connection of the Datastream API names it."""
    with context.database.read() as session:
        ready = workers.ready(session)
        return whole(
            PoolView(
                name=pool,
                ready_workers=len(workers.in_pools(ready, [pool])),
                egress_addresses=worker_pools.egress_addresses(session, pool),
                connections=worker_pools.connections_in(session, pool),
            )
            for pool in sorted(worker_pools.names(session))
        )


@router.get("/streams/{name}/leases", response_model=Page[LeaseView])
def list_leases(context: Context, name: str) -> Any:
    """The tasks that work on the stream now."""
    with context.database.read() as session:
        query = leases.held(session).where(Lease.stream_id == streams.get(session, name).id)
        return whole(_lease_view(session, lease) for lease in session.scalars(query.order_by(Lease.name)).all())


def _lease_view(session: Session, lease: Lease) -> LeaseView:
    stream = session.get(Stream, lease.stream_id) if lease.stream_id else None
    fields = {name: getattr(lease, name) for name in LeaseView.model_fields if name != "stream"}
    return LeaseView.model_validate(fields | {"stream": stream and stream.name})
