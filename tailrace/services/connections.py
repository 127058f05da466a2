"""Creating, changing and deleting connections."""

from contextlib import suppress

from pydantic import BaseModel, SecretStr
from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from tailrace.core.connection import ConnectionConfig, DestinationConfig
from tailrace.core.errors import Problem
from tailrace.core.refusals import ConflictError, ForbiddenError, InvalidError
from tailrace.core.roles import Role
from tailrace.core.schema import Json
from tailrace.models import events, stream_states
from tailrace.models.tables import Connection, EventKind, Stream, StreamState
from tailrace.registry import CONNECTORS
from tailrace.services import named
from tailrace.services.control import Control
from tailrace.services.documents import (
    Difference,
    differences,
    fields_of,
    fixed_once_started,
    flattened,
    merge_patch,
    parse,
    patched,
    refuse_fixed_changes,
    without_unchanged,
)
from tailrace.services.pasting import with_secrets_from_url
from tailrace.services.stream_settings import StreamSettings
from tailrace.services.vault import Vault


def get(session: Session, name: str) -> Connection:
    return named.get(session, Connection, name)


def config_of(connection: Connection, vault: Vault) -> ConnectionConfig:
    return parse(CONNECTORS[connection.type].config, _whole(connection, vault))


def secret_fields(connection: Connection, vault: Vault) -> list[str]:
    return sorted(flattened(vault.open(connection.encrypted_secrets)))


def streams_using(session: Session, connection: Connection) -> list[Stream]:
    uses = or_(Stream.source_id == connection.id, Stream.destination_id == connection.id)
    return list(session.scalars(select(Stream).where(uses).order_by(Stream.name)))


class Editor:
    """Changes connections for someone with a given role. Each change returns what it has changed."""

    def __init__(self, session: Session, control: Control, role: Role) -> None:
        self._session = session
        self._vault = control.vault
        self._policy = control.settings.address_policy
        self._role = role

    def create(self, name: str, type_name: str, document: Json) -> list[Difference]:
        config = parse(CONNECTORS[type_name].config, with_secrets_from_url(type_name, document))
        named.require_free(self._session, Connection, name)
        self._check(config)
        connection = Connection(name=name, type=type_name, config={})
        changed = self._store(connection, config)
        named.add(self._session, connection)
        return [Difference(field="type", after=type_name), *changed]

    def patch(self, connection: Connection, patch: Json) -> list[Difference]:
        patch = with_secrets_from_url(
            connection.type, without_unchanged(patch, name=connection.name, type=connection.type)
        )
        after = patched(CONNECTORS[connection.type].config, _whole(connection, self._vault), patch)
        return self._change(connection, after, patch)

    def replace(self, connection: Connection, type_name: str, document: Json) -> list[Difference]:
        """A secret that the document leaves out is kept, if it still has a place there."""
        without_unchanged({"type": type_name}, type=connection.type)
        document = with_secrets_from_url(type_name, document)
        model, whole = CONNECTORS[connection.type].config, document
        after = parse(model, whole)
        for field, secret in flattened(self._vault.open(connection.encrypted_secrets)).items():
            if not _mentions(document, field):
                with suppress(InvalidError):
                    candidate = merge_patch(whole, _nested(field, secret))
                    after, whole = parse(model, candidate), candidate
        return self._change(connection, after, document)

    def delete(self, connection: Connection) -> None:
        self.require_role_for(self.config_of(connection))
        if users := ", ".join(stream.name for stream in streams_using(self._session, connection)):
            message = f"Connection {connection.name} is used by {users}."
            raise ConflictError("connection_in_use", message, "Delete its streams first.")
        named.remove(self._session, connection)

    def config_of(self, connection: Connection) -> ConnectionConfig:
        return config_of(connection, self._vault)

    def _change(self, connection: Connection, after: ConnectionConfig, given: Json) -> list[Difference]:
        before = self.config_of(connection)
        if after == before:
            return []
        self.require_role_for(before)
        self._check(after)
        _refuse_secrets_for_stranger(before, after, given)
        users = streams_using(self._session, connection)
        for stream in users:
            if stream.state is not StreamState.NOT_STARTED:
                refuse_fixed_changes(before, after, stream.name)
                _refuse_other_mask_key(before, after, stream)
        connection.config = _split(before)[0]
        changed = self._store(connection, after)
        named.revise(self._session, connection, changed)
        for stream in users:
            events.record(stream, EventKind.EDITED, f"Connection {connection.name} changed: {fields_of(changed)}.")
            stream_states.reconfigured(stream)
        return changed

    def require_role_for(self, config: ConnectionConfig) -> None:
        if (borrowed := config.borrowed_from_host()) and self._role is not Role.ADMIN:
            message = f"Only an admin may create, change or delete a connection that uses {' or '.join(borrowed)}."
            raise ForbiddenError("admin_only", message, "Give the connection a secret of its own, or ask an admin.")

    def _check(self, config: ConnectionConfig) -> None:
        self.require_role_for(config)
        for field, host in config.hosts().items():
            if problem := self._policy.problem(host):
                raise InvalidError(problem.code, f"{field}: {problem.message}", problem.fix)

    def _store(self, connection: Connection, config: ConnectionConfig) -> list[Difference]:
        public, secrets = _split(config)
        changed = differences(connection.config, public)
        changed += differences(self._vault.open(connection.encrypted_secrets), secrets, secret=True)
        connection.config, connection.encrypted_secrets = public, self._vault.seal(secrets) if secrets else None
        return changed


def _refuse_secrets_for_stranger(before: ConnectionConfig, after: ConnectionConfig, given: Json) -> None:
    moved = [field for field, value in after.recipient().items() if before.recipient()[field] != value]
    public, secrets = _split(after)
    held = [*flattened(secrets), *(name for name in public if name.endswith("_from"))]
    if moved and (carried := [field for field in held if not _mentions(given, field)]):
        message = f"{moved[0]} has changed, so the stored {' and '.join(carried)} could reach another server."
        code, fix = "secrets_needed_again", "Give each again with the change, or set it to null."
        cause = f"give it again: {moved[0]} has changed, so the stored one could reach another server."
        causes = [
            Problem(code=code, message=f"{field}: {cause}", fix="Or remove it.", field=field) for field in carried
        ]
        raise InvalidError(code, message, fix, causes)


def _refuse_other_mask_key(before: ConnectionConfig, after: ConnectionConfig, stream: Stream) -> None:
    """Under another key a value would hash otherwise, so its changes would miss the rows written so far."""
    if isinstance(before, DestinationConfig) and isinstance(after, DestinationConfig):
        is_replaced = before.mask_key not in (None, after.mask_key)
        if is_replaced and StreamSettings.model_validate(stream.settings).hashes_values:
            raise fixed_once_started("mask_key", stream.name)


def _whole(connection: Connection, vault: Vault) -> Json:
    whole: Json = merge_patch(connection.config, vault.open(connection.encrypted_secrets))
    return whole


def _split(config: BaseModel) -> tuple[Json, Json]:
    """What may be shown, and what may not."""
    public = config.model_dump(mode="json", exclude_none=True)
    secrets: Json = {}
    for name, value in config:
        if isinstance(value, SecretStr):
            secrets[name] = value.get_secret_value()
            del public[name]
        elif isinstance(value, BaseModel):
            public[name], inner = _split(value)
            secrets |= {name: inner} if inner else {}
    return public, secrets


def _mentions(document: object, field: str) -> bool:
    name, _, rest = field.partition(".")
    return isinstance(document, dict) and name in document and (not rest or _mentions(document[name], rest))


def _nested(field: str, value: object) -> Json:
    name, _, rest = field.partition(".")
    return {name: _nested(rest, value) if rest else value}
