"""Creating, changing and deleting connections."""

from pydantic import SecretStr
from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from tailrace.core.config import Config
from tailrace.core.refusals import ConflictError, NotFoundError
from tailrace.core.schema import Json
from tailrace.models import stream_states
from tailrace.models.database import now
from tailrace.models.tables import Connection, Stream, StreamState
from tailrace.registry import CONNECTORS
from tailrace.services.documents import merge_patch, parse, refuse_fixed_changes, without_unchanged
from tailrace.services.vault import Vault


def find(session: Session, name: str) -> Connection | None:
    return session.scalar(select(Connection).where(Connection.name == name))


def get(session: Session, name: str) -> Connection:
    if found := find(session, name):
        return found
    raise NotFoundError("connection_not_found", f"No connection is named {name}.", "List the connections.")


def page(session: Session, after: str | None, limit: int) -> list[Connection]:
    query = select(Connection).where(Connection.name > (after or ""))
    return list(session.scalars(query.order_by(Connection.name).limit(limit)))


def create(session: Session, vault: Vault, name: str, type_name: str, config: Config) -> Connection:
    if find(session, name):
        raise ConflictError("name_taken", f"A connection is already named {name}.", "Choose another name.")
    connection = Connection(name=name, type=type_name, created_at=now(session))
    _store(session, vault, connection, config)
    session.add(connection)
    return connection


def change(session: Session, vault: Vault, name: str, patch: Json) -> Connection:
    connection = get(session, name)
    patch = without_unchanged(patch, name=connection.name, type=connection.type)
    before = config_of(connection, vault)
    after = parse(type(before), merge_patch(connection.config | vault.open(connection.encrypted_secrets), patch))
    if after == before:
        return connection
    for stream in _streams_using(session, connection):
        if stream.state is not StreamState.NOT_STARTED:
            refuse_fixed_changes(before, after, stream.name)
        stream_states.reconfigured(stream)
    _store(session, vault, connection, after)
    return connection


def delete(session: Session, name: str) -> None:
    connection = get(session, name)
    if users := ", ".join(stream.name for stream in _streams_using(session, connection)):
        raise ConflictError("connection_in_use", f"Connection {name} is used by {users}.", "Delete its streams first.")
    session.delete(connection)


def config_of(connection: Connection, vault: Vault) -> Config:
    return parse(CONNECTORS[connection.type].config, connection.config | vault.open(connection.encrypted_secrets))


def _store(session: Session, vault: Vault, connection: Connection, config: Config) -> None:
    fields = set(CONNECTORS[connection.type].config.model_fields)
    secrets = {name: value.get_secret_value() for name, value in config if isinstance(value, SecretStr)}
    connection.config = config.model_dump(mode="json", include=fields - set(secrets), exclude_none=True)
    connection.encrypted_secrets = vault.seal(secrets)
    connection.updated_at = now(session)


def _streams_using(session: Session, connection: Connection) -> list[Stream]:
    uses = or_(Stream.source_id == connection.id, Stream.destination_id == connection.id)
    return list(session.scalars(select(Stream).where(uses).order_by(Stream.name)))
