"""/api/v1/connections"""

from datetime import datetime
from functools import reduce
from operator import or_
from typing import Annotated, Any, Literal, Self, cast

from fastapi import APIRouter, Body
from pydantic import BaseModel, ConfigDict, create_model

from tailrace.api.context import Context
from tailrace.api.paging import DEFAULT_LIMIT, Cursor, Limit, Page, key_of, page_of
from tailrace.core.refusals import InvalidError
from tailrace.core.reports import CheckReport, Discovery
from tailrace.core.schema import Json
from tailrace.models.tables import Connection, JobKind
from tailrace.registry import CONNECTORS, SOURCES
from tailrace.services import connections
from tailrace.services.documents import Name
from tailrace.services.stream_settings import TableChoice

router = APIRouter(prefix="/connections", tags=["connections"])

_BODIES = {
    name: create_model(
        connector.config.__name__.replace("Config", "Connection"),
        __base__=connector.config,
        name=(Name, ...),
        type=(cast(Any, Literal)[name], ...),
    )
    for name, connector in CONNECTORS.items()
}
NewConnection: Any = Annotated[reduce(or_, _BODIES.values()), Body(discriminator="type")]


class ConnectionView(BaseModel):
    """With the fields of its type, less the secret ones."""

    model_config = ConfigDict(extra="allow")

    name: str
    type: str
    has_secrets: bool
    created_at: datetime
    updated_at: datetime

    @classmethod
    def of(cls, connection: Connection) -> Self:
        fields = {name: getattr(connection, name) for name in ("name", "type", "created_at", "updated_at")}
        return cls.model_validate(connection.config | fields | {"has_secrets": bool(connection.encrypted_secrets)})


@router.get("")
def list_connections(context: Context, cursor: Cursor = None, limit: Limit = DEFAULT_LIMIT) -> Page[ConnectionView]:
    with context.database.read() as session:
        found = connections.page(session, key_of(cursor), limit + 1)
        return page_of([ConnectionView.of(item) for item in found], limit, lambda view: view.name)


@router.post("", status_code=201)
def create_connection(context: Context, new: NewConnection) -> ConnectionView:
    with context.database.write() as session:
        return ConnectionView.of(connections.create(session, context.vault, new.name, new.type, new))


@router.get("/{name}")
def get_connection(context: Context, name: str) -> ConnectionView:
    with context.database.read() as session:
        return ConnectionView.of(connections.get(session, name))


@router.patch("/{name}")
def change_connection(context: Context, name: str, patch: Json) -> ConnectionView:
    """A JSON merge patch. Secrets that it leaves out are kept. Running streams reconnect."""
    with context.database.write() as session:
        return ConnectionView.of(connections.change(session, context.vault, name, patch))


@router.delete("/{name}", status_code=204)
def delete_connection(context: Context, name: str) -> None:
    with context.database.write() as session:
        connections.delete(session, name)


@router.post("/{name}/test")
async def test_connection(context: Context, name: str) -> CheckReport:
    """Connects from a worker, and reports every unmet need with its fix."""
    await context.read(lambda session: connections.get(session, name))
    return CheckReport.model_validate(await context.run_job(JobKind.TEST, {"connection": name}))


@router.post("/{name}/discover")
async def discover_tables(context: Context, name: str, choice: TableChoice | None = None) -> Discovery:
    """A source's tables, with their columns, keys, sizes and problems."""
    connection = await context.read(lambda session: connections.get(session, name))
    if connection.type not in SOURCES:
        raise InvalidError("wrong_connection_type", f"{name} is not a source.", "Discover a source's tables.")
    arguments = {"connection": name, **(choice or TableChoice()).model_dump()}
    return Discovery.model_validate(await context.run_job(JobKind.DISCOVER, arguments))
