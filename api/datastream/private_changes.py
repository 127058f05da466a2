"""Creating and deleting private connections and their routes. Tailrace makes no network: workers run inside yours."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from tailrace.api.datastream import homes, pools
from tailrace.api.datastream.orders import NOTHING, Desk, Effect, Order, typed
from tailrace.api.datastream.translation.messages import OUTPUT, Message
from tailrace.api.datastream.translation.names import PRIVATE_CONNECTIONS, ResourceName
from tailrace.api.datastream.translation.objections import invalid
from tailrace.api.datastream.translation.resources import RESOURCE, ZONE_FLAGS
from tailrace.api.datastream.translation.scalars import int32, text, timestamp_of
from tailrace.core.connection import DEFAULT_POOL
from tailrace.core.refusals import ConflictError, NotFoundError
from tailrace.core.schema import Json
from tailrace.models.database import now
from tailrace.models.tables import PrivateConnection, PrivateRoute
from tailrace.services import named, worker_pools
from tailrace.services.access import audit

PRIVATE_CONNECTION = Message(
    **RESOURCE,
    **ZONE_FLAGS,
    state=OUTPUT,
    error=OUTPUT,
    vpcPeeringConfig=Message(vpc=text, subnet=text),
    pscInterfaceConfig=Message(networkAttachment=text),
)
ROUTE = Message(**RESOURCE, destinationAddress=text, destinationPort=int32)
_LAST_PORT = 65535


def create(desk: Desk, order: Order) -> Effect:
    """A pool whose workers were started first is adopted."""
    session, name = desk.session, order.name
    if name.id == DEFAULT_POOL:
        raise invalid("privateConnectionId", f"{DEFAULT_POOL} is the pool of all other workers.", "Choose another.")
    if found := named.find(session, PrivateConnection, name.id):
        raise homes.taken(found.home, name)
    kept = named.add(session, PrivateConnection(name=name.id, home=name.parent, written=order.body))
    lack = pools.lack_of_workers(session, name.id)
    note = f"It is the worker pool {name.id}, and no network was peered.{f' {lack.fix}' if lack else ''}"
    return Effect(typed("PrivateConnection", pools.view_of(session, name, kept)), note=note)


def delete(desk: Desk, order: Order) -> Effect:
    session, pool = desk.session, order.name.id
    kept = pools.stored(session, order.name)
    if users := ", ".join(worker_pools.connections_in(session, pool)):
        message = f"Private connection {pool} is used by {users}."
        raise ConflictError("private_connection_in_use", message, "Change or delete its profiles first.")
    if kept is None:
        message = f"{pool} is a pool that workers name, and has nothing stored."
        raise ConflictError("pool_has_workers", message, "Stop them. It goes an hour later.")
    if routes_of(session, order.name) and not order.force:
        message = f"Private connection {pool} has routes."
        raise ConflictError("private_connection_has_routes", message, "Delete them first, or set force.")
    named.remove(session, kept)
    return Effect(NOTHING)


def create_route(desk: Desk, order: Order) -> Effect:
    session, name, owner = desk.session, order.name, _owner_of(order.name)
    if any(route.name == name.id for route in routes_of(session, owner)):
        raise homes.taken(name.parent, name)
    if not (address := order.body.get("destinationAddress")):
        raise invalid("destinationAddress", "is missing.", "Add it.")
    if problem := desk.control.settings.address_policy.problem(address):
        raise invalid("destinationAddress", problem.message, problem.fix)
    if not 0 <= order.body.get("destinationPort", 0) <= _LAST_PORT:
        raise invalid("destinationPort", f"must be from 1 to {_LAST_PORT}.")
    kept = pools.stored(session, owner) or named.add(
        session, PrivateConnection(name=owner.id, written={"displayName": owner.id})
    )
    route = PrivateRoute(private_connection_id=kept.id, name=name.id, written=order.body, created_at=now(session))
    session.add(route)
    audit.note(session, f"Created route {name.id} of private connection {owner.id}.")
    return Effect(typed("Route", route_view(route, owner)))


def delete_route(desk: Desk, order: Order) -> Effect:
    desk.session.delete(get_route(desk.session, owner := _owner_of(order.name), order.name.id))
    audit.note(desk.session, f"Deleted route {order.name.id} of private connection {owner.id}.")
    return Effect(NOTHING)


def routes_of(session: Session, owner: ResourceName) -> list[PrivateRoute]:
    kept = pools.stored(session, owner)
    return list(session.scalars(select(PrivateRoute).filter_by(private_connection_id=kept.id))) if kept else []


def get_route(session: Session, owner: ResourceName, route_id: str) -> PrivateRoute:
    if found := next((route for route in routes_of(session, owner) if route.name == route_id), None):
        return found
    raise NotFoundError("route_not_found", f"{owner.id} has no route {route_id}.", "List its routes.")


def route_name(owner: ResourceName, route_id: str) -> ResourceName:
    return ResourceName(str(owner), "routes", route_id)


def route_view(route: PrivateRoute, owner: ResourceName) -> Json:
    made = timestamp_of(route.created_at)
    return {"name": str(route_name(owner, route.name)), "createTime": made, "updateTime": made, **route.written}


def _owner_of(route: ResourceName) -> ResourceName:
    parent, _, pool = route.parent.rpartition(f"/{PRIVATE_CONNECTIONS}/")
    return ResourceName(parent, PRIVATE_CONNECTIONS, pool)
