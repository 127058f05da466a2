"""/v1/projects/{project}/locations. Any location can be used: it places nothing."""

from sqlalchemy import select

from tailrace.api.context import Context
from tailrace.api.datastream.homes import NO_LOCATION
from tailrace.api.datastream.listing import Filter, Paged, parse_filter
from tailrace.api.datastream.routing import Parent, Project, new_router
from tailrace.api.datastream.translation.names import ANYWHERE, id_in, is_under
from tailrace.core.connection import DEFAULT_POOL
from tailrace.core.schema import Json
from tailrace.models.tables import Connection, PrivateConnection, Stream
from tailrace.services import worker_pools

router = new_router(prefix="/projects/{project}/locations")

_HOMES = (Connection.datastream["home"].as_string(), Stream.datastream["home"].as_string(), PrivateConnection.home)


@router.get("")
def list_locations(context: Context, project: Project, paging: Paged, filter: Filter = "") -> Json:
    """Those in which the project has something, and the one under which native resources are listed."""
    passes, within = parse_filter(filter, ("name", "displayName", "locationId")), f"projects/{project}/locations"
    with context.database.read() as session:
        used = {home for column in _HOMES for home in session.scalars(select(column)) if home}
    homes = {f"{within}/{NO_LOCATION}", *(home for home in used if is_under(home, f"{within}/{ANYWHERE}"))}
    return paging.page("locations", [view for view in map(_view, homes) if passes(view)], "name", lambda v: [v["name"]])


@router.get("/{location}:fetchStaticIps")
def fetch_static_ips(context: Context, _: Parent, paging: Paged) -> Json:
    """Where the default pool's workers say that they connect from."""
    networks = context.read_now(lambda session: worker_pools.egress_addresses(session, DEFAULT_POOL))
    addresses = [network.removesuffix("/128" if ":" in network else "/32") for network in networks]
    return paging.page("staticIps", addresses, "address", lambda address: [address])


@router.get("/{location}")
async def get_location(parent: Parent) -> Json:
    return _view(parent)


def _view(parent: str) -> Json:
    return {"name": parent, "locationId": id_in(parent), "displayName": id_in(parent)}
