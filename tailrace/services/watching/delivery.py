"""Sends alerts to their channels. Due times are in the database, so a restart neither drops nor doubles one."""

import threading
from datetime import UTC, datetime

import structlog
from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from tailrace.core.backoff import backoff_seconds
from tailrace.models.database import now
from tailrace.models.tables import Alert, AlertChannel, Delivery
from tailrace.services.control import Control
from tailrace.services.watching import channels

logger = structlog.get_logger()

NOT_TAKEN = "The service could not be reached, or did not take the message."
_SENDING_SECONDS = 60.0
_LONGEST_RETRY_SECONDS = 300.0
# A channel that is down must not keep the others' alerts waiting behind its time-outs.
_NEXT_DUE = (
    select(Delivery)
    .join(AlertChannel)
    .where(Delivery.due_at <= bindparam("now"), Delivery.sending_until <= bindparam("now"))
    .order_by(AlertChannel.last_error.is_not(None), Delivery.due_at)
    .limit(1)
)


def send_due(control: Control, stopping: threading.Event) -> None:
    while not stopping.is_set() and (claimed := _claim(control)):
        alert, channel = claimed.alert, claimed.channel
        title, body = _wording(alert, is_repeat=claimed.sent > 0)
        is_sent = channels.send(channels.url_of(control, channel), title, body, is_good_news=bool(alert.resolved_at))
        if not is_sent:
            logger.warning("an alert could not be sent", channel=channel.name, kind=alert.kind.value)
        with control.database.write() as session:
            if delivery := session.get(Delivery, (claimed.alert_id, claimed.channel_id)):
                _note_outcome(session, delivery, claimed, is_sent=is_sent)


def _claim(control: Control) -> Delivery | None:
    with control.database.read() as session:
        if session.scalar(_NEXT_DUE, {"now": now(session)}) is None:
            return None
    with control.database.write() as session:
        if delivery := session.scalar(_NEXT_DUE, {"now": now(session)}):
            delivery.sending_until = now(session) + _SENDING_SECONDS
        return delivery


def _note_outcome(session: Session, delivery: Delivery, claimed: Delivery, *, is_sent: bool) -> None:
    channel = delivery.channel
    delivery.sending_until, channel.last_error = 0, None if is_sent else NOT_TAKEN
    if not is_sent:
        delivery.failures += 1
        delivery.due_at = now(session) + backoff_seconds(delivery.failures, first=2, longest=_LONGEST_RETRY_SECONDS)
        return
    delivery.sent, delivery.failures, channel.last_sent_at = delivery.sent + 1, 0, now(session)
    if claimed.alert.resolved_at is not None:
        session.delete(delivery)
    elif delivery.due_at == claimed.due_at:
        # Otherwise there was news while this was being sent, and it stays due.
        delivery.due_at = now(session) + channel.repeat_seconds


def _wording(alert: Alert, *, is_repeat: bool) -> tuple[str, str]:
    about = f"{alert.stream}: {alert.kind}" if alert.stream else str(alert.kind)
    if alert.resolved_at is not None:
        lasted = f"It lasted from {_time(alert.raised_at)} to {_time(alert.resolved_at)}."
        return f"[Tailrace] Resolved: {about}", f"{lasted} {alert.resolution or ''}\nIt was: {alert.message}"
    title = f"[Tailrace] {'Still firing' if is_repeat else 'Firing'}: {about}"
    return title, f"{alert.message}\nFix: {alert.fix}\nSince {_time(alert.raised_at)}. Runbook entry: {alert.kind}"


def _time(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M:%S} UTC"
