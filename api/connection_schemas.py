"""Connections as they are sent and shown, with one model for each connector's config."""

from copy import copy
from datetime import datetime
from functools import cache, reduce
from operator import or_
from typing import Annotated, Any, Literal, cast

from fastapi import Body
from pydantic import BaseModel, Field, create_model

from tailrace.core.config import Name, Secret, inner_config, is_secret
from tailrace.models.tables import Connection
from tailrace.registry import CONNECTORS
from tailrace.services import connections
from tailrace.services.vault import Vault


class _Stored(BaseModel):
    name: str
    has_secrets: bool
    secrets: list[str] = Field(description="Which of its secret fields are set.")
    etag: str
    created_at: datetime
    updated_at: datetime


def _literal(*values: str) -> Any:
    return cast(Any, Literal)[values]


def _shown_fields(config: type[BaseModel]) -> dict[str, Any]:
    def shown(annotation: Any) -> Any:
        inner = inner_config(annotation)
        return annotation if inner is None else _without_secrets(inner) | None

    fields = config.model_fields.items()
    return {name: (shown(field.annotation), copy(field)) for name, field in fields if not is_secret(field.annotation)}


@cache
def _without_secrets(config: type[BaseModel]) -> type[BaseModel]:
    return create_model(f"{config.__name__}View", **_shown_fields(config))


def _models(title: str, *, is_view: bool = False, **fields: Any) -> dict[str, type[BaseModel]]:
    return {
        type_name: create_model(
            title.format(connector.config.__name__.removesuffix("Config")),
            __base__=_Stored if is_view else connector.config,
            type=(_literal(type_name), ...),
            **(_shown_fields(connector.config) if is_view else fields),
        )
        for type_name, connector in CONNECTORS.items()
    }


def _any_of(models: dict[str, type[BaseModel]]) -> Any:
    return reduce(or_, models.values())


_FROM_URL = (Secret | None, Field(None, description="A connection URL, of which only the secrets are used."))
_NEW = _any_of(_models("{}Connection", name=(Name, ...), secrets_from_url=_FROM_URL))
_VIEWS = _models("{}ConnectionView", is_view=True)

TypeName: Any = _literal(*CONNECTORS)
NewConnection: Any = Annotated[_NEW, Body(discriminator="type")]
ListedConnection: Any = Annotated[_NEW, Field(discriminator="type")]
WholeConnection: Any = Annotated[
    _any_of(_models("Whole{}Connection", name=(Name | None, None), secrets_from_url=_FROM_URL)),
    Body(discriminator="type"),
]
ConnectionView: Any = Annotated[_any_of(_VIEWS), Field(discriminator="type")]


def view_of(connection: Connection, vault: Vault) -> BaseModel:
    secrets = connections.secret_fields(connection, vault)
    stored = {name: getattr(connection, name) for name in ("name", "type", "etag", "created_at", "updated_at")}
    fields = connection.config | stored | {"secrets": secrets, "has_secrets": bool(secrets)}
    return _VIEWS[connection.type].model_validate(fields)
