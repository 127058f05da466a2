"""…/privateConnections, and their routes"""

from typing import Annotated

from fastapi import Depends

from tailrace.api.context import Context
from tailrace.api.datastream import pools, private_changes
from tailrace.api.datastream.listing import Listed
from tailrace.api.datastream.ordering import Clerk, ValidateOnly
from tailrace.api.datastream.private_changes import PRIVATE_CONNECTION, ROUTE, route_name, route_view
from tailrace.api.datastream.routing import Id, Parent, WideParent, body_of, new_id, new_router
from tailrace.api.datastream.translation.names import PRIVATE_CONNECTIONS, ResourceName
from tailrace.core.schema import Json

router = new_router(f"/{PRIVATE_CONNECTIONS}")


async def _name(parent: Parent, id: Id) -> ResourceName:
    return ResourceName(parent, PRIVATE_CONNECTIONS, id)


Name = Annotated[ResourceName, Depends(_name)]


@router.get("")
def list_private_connections(context: Context, parent: WideParent, listing: Listed) -> Json:
    with context.database.read() as session:
        return listing.page(PRIVATE_CONNECTIONS, pools.views(session, parent), "state")


@router.post("")
async def create_private_connection(
    clerk: Clerk,
    parent: Parent,
    id: Annotated[str, new_id("privateConnectionId")],
    given: Annotated[Json, body_of(PRIVATE_CONNECTION)],
    validate_only: ValidateOnly = False,
    force: bool = False,
) -> Json:
    name = ResourceName(parent, PRIVATE_CONNECTIONS, id)
    return await clerk.take(name, given, validate_only=validate_only, force=force)


@router.get("/{id}")
def get_private_connection(context: Context, name: Name) -> Json:
    with context.database.read() as session:
        return pools.view_of(session, name, pools.stored(session, name))


@router.delete("/{id}")
async def delete_private_connection(clerk: Clerk, name: Name, force: bool = False) -> Json:
    return await clerk.take(name, force=force)


@router.get("/{id}/routes")
def list_routes(context: Context, owner: Name, listing: Listed) -> Json:
    with context.database.read() as session:
        return listing.page("routes", (route_view(each, owner) for each in private_changes.routes_of(session, owner)))


@router.post("/{id}/routes")
async def create_route(
    clerk: Clerk, owner: Name, route_id: Annotated[str, new_id("routeId")], given: Annotated[Json, body_of(ROUTE)]
) -> Json:
    return await clerk.take(route_name(owner, route_id), given)


@router.get("/{id}/routes/{route_id}")
def get_route(context: Context, owner: Name, route_id: Id) -> Json:
    with context.database.read() as session:
        return route_view(private_changes.get_route(session, owner, route_id), owner)


@router.delete("/{id}/routes/{route_id}")
async def delete_route(clerk: Clerk, owner: Name, route_id: Id) -> Json:
    return await clerk.take(route_name(owner, route_id))
