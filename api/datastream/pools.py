"""Worker pools, as private connections. One that only workers or connections name has nothing stored."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from tailrace.api.datastream import homes
from tailrace.api.datastream.problems import error_of
from tailrace.api.datastream.translation.names import PRIVATE_CONNECTIONS, ResourceName, is_under
from tailrace.core.connection import DEFAULT_POOL
from tailrace.core.errors import Problem
from tailrace.core.refusals import NotFoundError
from tailrace.core.schema import Json
from tailrace.models import workers
from tailrace.models.database import now
from tailrace.models.tables import PrivateConnection
from tailrace.services import named, worker_pools


def stored(session: Session, name: ResourceName) -> PrivateConnection | None:
    """Refuses a pool that does not exist."""
    found = named.find(session, PrivateConnection, name.id)
    if name.id == DEFAULT_POOL or not (found or name.id in worker_pools.names(session)):
        message = f"No private connection is named {name.id}."
        raise NotFoundError("private_connection_not_found", message, "Create it, or run a worker in that pool.")
    homes.require_under(_home_of(found), name, PrivateConnection.noun)
    return found


def name_of(session: Session, pool: str, parent: str) -> ResourceName:
    found = named.find(session, PrivateConnection, pool)
    return ResourceName(homes.parent_for(_home_of(found), parent), PRIVATE_CONNECTIONS, pool)


def views(session: Session, parent: str) -> list[Json]:
    described = {each.name: each for each in session.scalars(select(PrivateConnection))}
    found = {pool: described.get(pool) for pool in worker_pools.names(session) - {DEFAULT_POOL}}
    return [
        view_of(session, name_of(session, pool, parent), kept)
        for pool, kept in found.items()
        if is_under(_home_of(kept), parent)
    ]


def view_of(session: Session, name: ResourceName, kept: PrivateConnection | None) -> Json:
    view: Json = homes.heading(name, kept) | kept.written if kept else {"name": str(name), "displayName": name.id}
    if lack := lack_of_workers(session, name.id):
        view["error"] = error_of(lack, str(name), now(session))
    return view | {"state": "CREATED"}


def lack_of_workers(session: Session, pool: str) -> Problem | None:
    if workers.in_pools(workers.ready(session), [pool]):
        return None
    return Problem(code="no_worker", message=workers.none_ready([pool]), fix=workers.how_to_add_one([pool]))


def _home_of(kept: PrivateConnection | None) -> str | None:
    return kept.home if kept else None
