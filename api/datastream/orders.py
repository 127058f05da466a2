"""A request that changes something, as an operation keeps it, and what comes of carrying it out."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy.orm import Session

from tailrace.api.datastream.translation.kinds import Scene
from tailrace.api.datastream.translation.masks import Mask
from tailrace.api.datastream.translation.names import ResourceName
from tailrace.core.roles import Role
from tailrace.core.schema import Json
from tailrace.models.tables import Awaited, JobKind
from tailrace.services import connections
from tailrace.services.control import Control

NOTHING = {"@type": "type.googleapis.com/google.protobuf.Empty"}


@dataclass(frozen=True)
class Order:
    action: str
    """The name of the route that took it."""
    name: ResourceName
    body: Json
    mask: Mask
    validate_only: bool
    force: bool


@dataclass(frozen=True)
class Check:
    """A job that must find no error before a change is made."""

    kind: JobKind
    arguments: Json
    pools: Collection[str]


@dataclass(frozen=True)
class Effect:
    response: Json
    check: Check | None = None
    awaits: Awaited | None = None
    stream_id: str | None = None
    note: str | None = None


@dataclass(frozen=True)
class Desk:
    """What an order is carried out with."""

    session: Session
    control: Control
    role: Role

    @property
    def editor(self) -> connections.Editor:
        return connections.Editor(self.session, self.control, self.role)

    def scene(self, name: ResourceName) -> Scene:
        return Scene(name, self.control.settings.bigquery_emulator, self.control.settings.storage_emulator)


def typed(message: str, document: Json) -> Json:
    return {"@type": f"type.googleapis.com/google.cloud.datastream.v1.{message}", **document}
