"""Where alerts are sent: any service that Apprise has a URL for."""

from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import update
from sqlalchemy.orm import Session

from tailrace.core.config import Config, Name, Secret
from tailrace.core.refusals import InvalidError
from tailrace.core.schema import Json
from tailrace.models.database import now
from tailrace.models.tables import AlertChannel, Delivery
from tailrace.services import named
from tailrace.services.control import Control
from tailrace.services.documents import differences, patched, without_unchanged


class NewAlertChannel(Config):
    name: Name
    url: Secret = Field(description="An Apprise URL, such as slack://..., pagerduty://... or jsons://host/path.")
    streams: list[Annotated[str, Field(pattern=r"^[A-Za-z0-9_*-]{1,63}$")]] = Field(
        ["*"], min_length=1, max_length=100, description="Whose alerts it gets; * matches anything."
    )
    repeat_seconds: float = Field(3600, ge=1, le=30 * 86_400, description="Until the alert is resolved.")


def create(session: Session, control: Control, new: NewAlertChannel) -> AlertChannel:
    named.require_free(session, AlertChannel, new.name)
    channel = AlertChannel(name=new.name)
    _store(control, channel, new)
    return named.add(session, channel)


def patch(session: Session, control: Control, channel: AlertChannel, changes: Json) -> None:
    public = {"name": channel.name, "streams": channel.streams, "repeat_seconds": channel.repeat_seconds}
    secret = control.vault.open(channel.encrypted_secrets)
    new = patched(NewAlertChannel, public | secret, without_unchanged(changes, name=channel.name))
    changed = differences(public, new.model_dump(exclude={"url"}))
    changed += differences(secret, {"url": new.url.get_secret_value()}, secret=True)
    if changed:
        _store(control, channel, new)
        named.revise(session, channel, changed)
        session.execute(update(Delivery).where(Delivery.channel_id == channel.id).values(due_at=now(session)))


def url_of(control: Control, channel: AlertChannel) -> str:
    return str(control.vault.open(channel.encrypted_secrets)["url"])


def load_services() -> None:
    """It takes a second the first time, which is too long for inside a transaction."""
    _notifier_for("json://localhost")


def _notifier_for(url: str) -> Any:
    """None if Apprise does not know the URL."""
    import apprise

    try:
        return apprise.Apprise.instantiate(url, asset=apprise.AppriseAsset(app_id="Tailrace", image_url_mask=""))
    except Exception:
        # Each of its plugins parses in its own way, and an error's text could quote the URL.
        return None


def send(url: str, title: str, body: str, *, is_good_news: bool) -> bool:
    import apprise

    sender = apprise.Apprise(_notifier_for(url))
    kind = apprise.NotifyType.SUCCESS if is_good_news else apprise.NotifyType.FAILURE
    # Declared as text, so that a table's name cannot become markup.
    return bool(sender.notify(body, title, notify_type=kind, body_format=apprise.NotifyFormat.TEXT))


def _store(control: Control, channel: AlertChannel, new: NewAlertChannel) -> None:
    url = new.url.get_secret_value()
    if (notifier := _notifier_for(url)) is None:
        fix = "Write it as Apprise documents for the service. For a webhook, that is jsons://host/path."
        raise InvalidError("invalid_request", "url: it is not the URL of a service that Apprise can send to.", fix)
    if problem := control.settings.address_policy.problem(notifier.host or ""):
        raise InvalidError(problem.code, f"url: {problem.message}", problem.fix)
    channel.service, channel.encrypted_secrets = str(notifier.service_name), control.vault.seal({"url": url})
    channel.streams, channel.repeat_seconds, channel.last_error = new.streams, new.repeat_seconds, None
