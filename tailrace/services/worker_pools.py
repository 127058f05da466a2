"""A pool exists once a worker, a connection or one of the Datastream API's private connections names it."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from tailrace.core.connection import DEFAULT_POOL
from tailrace.models import workers
from tailrace.models.tables import Connection, PrivateConnection

_POOL = Connection.config["worker_pool"].as_string()


def names(session: Session) -> set[str]:
    of_workers = {pool for worker in workers.known(session) for pool in worker.pools}
    of_connections = filter(None, session.scalars(select(_POOL)))
    return {DEFAULT_POOL, *of_workers, *of_connections, *session.scalars(select(PrivateConnection.name))}


def connections_in(session: Session, pool: str) -> list[str]:
    return sorted(session.scalars(select(Connection.name).where(pool == _POOL)))


def egress_addresses(session: Session, pool: str) -> list[str]:
    return sorted(
        {each for worker in workers.in_pools(workers.known(session), [pool]) for each in worker.egress_addresses}
    )
