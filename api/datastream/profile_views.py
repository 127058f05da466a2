"""Connections, as connection profiles."""

from sqlalchemy.orm import Session

from tailrace.api.datastream import homes, pools
from tailrace.api.datastream.translation import profiles, records
from tailrace.api.datastream.translation.names import PROFILES, ResourceName
from tailrace.core.schema import Json
from tailrace.models.tables import Connection
from tailrace.services import connections
from tailrace.services.vault import Vault


def name_of(connection: Connection, parent: str) -> ResourceName:
    return ResourceName(homes.parent_for(records.home_of(connection.datastream), parent), PROFILES, connection.name)


def derived_from(connection: Connection, vault: Vault) -> Json:
    secrets = connections.secret_fields(connection, vault)
    return profiles.profile_of(connection.name, connection.type, connection.config, secrets)


def document_of(connection: Connection, vault: Vault) -> Json:
    return records.shown(connection.datastream, derived_from(connection, vault))


def view_of(session: Session, connection: Connection, vault: Vault, parent: str) -> Json:
    name = name_of(connection, parent)
    view = homes.heading(name, connection) | document_of(connection, vault)
    if (pool := view.get(profiles.PRIVATE, {}).get("privateConnection")) and "/" not in pool:
        view[profiles.PRIVATE] = {"privateConnection": str(pools.name_of(session, pool, name.parent))}
    return view
