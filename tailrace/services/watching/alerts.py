"""Raises an alert when its condition begins, and resolves it when that ends."""

from collections import Counter
from fnmatch import fnmatchcase

import structlog
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from tailrace.models import events
from tailrace.models.database import now
from tailrace.models.tables import Alert, AlertChannel, AlertKind, Delivery, EventKind, Stream
from tailrace.services.control import Control
from tailrace.services.watching.conditions import Condition, Key, conditions

logger = structlog.get_logger()

# Workers are away for a moment at every restart.
_LOOKS_BEFORE_RAISING = {AlertKind.NO_WORKER: 3}
OPEN_ALERTS = select(Alert).where(Alert.resolved_at.is_(None))


class AlertWatch:
    def __init__(self, control: Control) -> None:
        self._database = control.database
        self._looks: Counter[Key] = Counter()

    def look(self) -> None:
        with self._database.read() as session:
            if session.scalar(OPEN_ALERTS.limit(1)) is None and next(conditions(session, ()), None) is None:
                self._looks.clear()
                return
        with self._database.write() as session:
            raised = {(alert.kind, alert.subject): alert for alert in session.scalars(OPEN_ALERTS)}
            present = {(found.kind, found.subject): found for found in conditions(session, raised)}
            self._looks = Counter({key: self._looks[key] + 1 for key in present})
            for key, condition in present.items():
                if key in raised:
                    _update(session, raised[key], condition)
                elif self._looks[key] >= _LOOKS_BEFORE_RAISING.get(condition.kind, 1):
                    _raise(session, condition)
            for key in raised.keys() - present.keys():
                _resolve(session, raised[key])
            _address_to_channels(session)


def _raise(session: Session, condition: Condition) -> None:
    name = condition.stream and condition.stream.name
    alert = Alert(kind=condition.kind, subject=condition.subject, stream=name, raised_at=now(session))
    alert.message, alert.fix, alert.objects = condition.message, condition.fix, condition.objects
    session.add(alert)
    logger.warning("alert raised", kind=alert.kind.value, stream=name, cause=alert.message)
    if condition.stream:
        events.record(condition.stream, EventKind.ALERT_RAISED, f"{alert.kind}: {alert.message}")


def _update(session: Session, alert: Alert, condition: Condition) -> None:
    if set(condition.objects) - set(alert.objects):
        _tell_at_once(session, alert)
    alert.message, alert.fix, alert.objects = condition.message, condition.fix, condition.objects


def _resolve(session: Session, alert: Alert) -> None:
    alert.resolved_at = now(session)
    _tell_at_once(session, alert)
    logger.info("alert resolved", kind=alert.kind.value, stream=alert.stream)
    if alert.stream and (stream := session.get(Stream, alert.subject)) is None:
        alert.resolution = "The stream has been deleted."
    elif alert.stream and stream:
        alert.resolution = f"The stream is {'being deleted' if stream.deleting else stream.state}."
        events.record(stream, EventKind.ALERT_RESOLVED, f"The alert {alert.kind} is resolved.")


def _tell_at_once(session: Session, alert: Alert) -> None:
    session.execute(update(Delivery).where(Delivery.alert_id == alert.id).values(due_at=now(session)))


def _address_to_channels(session: Session) -> None:
    """Also for channels that were added or changed since the alert was raised."""
    addressed = {(each.alert_id, each.channel_id): each for each in session.scalars(select(Delivery))}
    channels = session.scalars(select(AlertChannel)).all()
    for alert in session.scalars(OPEN_ALERTS).all():
        for channel in channels:
            delivery = addressed.get((alert.id, channel.id))
            is_wanted = alert.stream is None or any(fnmatchcase(alert.stream, each) for each in channel.streams)
            if is_wanted and delivery is None:
                session.add(Delivery(alert_id=alert.id, channel_id=channel.id, due_at=now(session)))
            elif delivery is not None and not is_wanted:
                session.delete(delivery)
