"""/api/v1/alerts and /api/v1/alert-channels"""

from datetime import datetime
from functools import partial
from typing import Annotated, Any

from fastapi import Query
from pydantic import BaseModel, Field
from sqlalchemy import select

from tailrace.api.context import Context, IdempotencyKey, IfMatch
from tailrace.api.openapi import patch_of
from tailrace.api.paging import Page, Pager, by_name, one_of, paged
from tailrace.api.routing import ADMIN, new_router
from tailrace.core.errors import Problem
from tailrace.core.reports import CheckReport
from tailrace.core.schema import Json
from tailrace.models.tables import Alert, AlertChannel, AlertKind
from tailrace.services import named
from tailrace.services.documents import require_version
from tailrace.services.listing import Listing
from tailrace.services.watching import channels
from tailrace.services.watching.delivery import NOT_TAKEN

router = new_router("alerts")


class AlertView(BaseModel):
    id: int
    kind: AlertKind
    stream: str | None
    message: str
    fix: str
    objects: list[str]
    raised_at: datetime
    resolved_at: datetime | None
    resolution: str | None


class AlertChannelView(BaseModel):
    """Its URL is a secret."""

    name: str
    service: str
    streams: list[str]
    repeat_seconds: float
    last_sent_at: datetime | None
    last_error: str | None = Field(description="Null unless its last message failed.")
    etag: str
    created_at: datetime
    updated_at: datetime


_channel_view = partial(AlertChannelView.model_validate, from_attributes=True)


@router.get("/alerts", response_model=Page[AlertView])
def list_alerts(
    context: Context,
    pager: Annotated[Pager, paged(Listing(Alert.id, {"raised_at": Alert.id}, "-raised_at"))],
    resolved: bool | None = None,
    stream: str | None = None,
    kind: Annotated[list[AlertKind] | None, Query()] = None,
) -> Any:
    """Those that are firing and those that were, the latest first."""
    filters = (*one_of(Alert.resolved_at.is_not(None), resolved), *one_of(Alert.stream, stream))
    with context.database.read() as session:
        query = select(Alert).where(*filters, *one_of(Alert.kind, kind))
        return pager.page(session, query, partial(AlertView.model_validate, from_attributes=True))


@router.get("/alert-channels", response_model=Page[AlertChannelView], openapi_extra=ADMIN)
def list_alert_channels(context: Context, pager: Annotated[Pager, by_name(AlertChannel)]) -> Any:
    """Where alerts are sent."""
    with context.database.read() as session:
        return pager.page(session, select(AlertChannel), _channel_view)


@router.post("/alert-channels", status_code=201, response_model=AlertChannelView, openapi_extra=ADMIN)
def create_alert_channel(
    context: Context, new: channels.NewAlertChannel, idempotency_key: IdempotencyKey = None
) -> Any:
    """It is told of alerts that are firing already, too."""
    channels.load_services()
    return context.create_once(
        idempotency_key, lambda session: _channel_view(channels.create(session, context.control, new))
    )


@router.get("/alert-channels/{name}", openapi_extra=ADMIN)
def get_alert_channel(context: Context, name: str) -> AlertChannelView:
    """With the outcome of its last message."""
    with context.database.read() as session:
        return context.tagged(_channel_view(named.get(session, AlertChannel, name)))


@router.patch("/alert-channels/{name}", openapi_extra=ADMIN | patch_of(channels.NewAlertChannel))
def change_alert_channel(context: Context, name: str, patch: Json, if_match: IfMatch = None) -> AlertChannelView:
    """A JSON merge patch."""
    channels.load_services()
    with context.writing() as session:
        require_version(channel := named.get(session, AlertChannel, name), if_match)
        channels.patch(session, context.control, channel, patch)
        return context.tagged(_channel_view(channel))


@router.delete("/alert-channels/{name}", status_code=204, openapi_extra=ADMIN)
def delete_alert_channel(context: Context, name: str, if_match: IfMatch = None) -> None:
    """It hears nothing more, not even of the end of an alert."""
    with context.writing() as session:
        require_version(channel := named.get(session, AlertChannel, name), if_match)
        named.remove(session, channel)


@router.post("/alert-channels/{name}/test", openapi_extra=ADMIN)
def test_alert_channel(context: Context, name: str) -> CheckReport:
    """Sends a message from the API's process. Alerts themselves are sent by a scheduler."""
    with context.writing() as session:
        url = channels.url_of(context.control, named.get(session, AlertChannel, name))
    is_sent = channels.send(url, "[Tailrace] Test", f"Alerts can reach channel {name}.", is_good_news=True)
    problem = Problem(code="channel_failed", message=NOT_TAKEN, fix="Check the URL, and the way there from Tailrace.")
    return CheckReport.of([] if is_sent else [problem])
