"""A stream's history. Each event is stored in the transaction that makes it true."""

from sqlalchemy import select
from sqlalchemy.orm import Session, object_session

from tailrace.core.errors import Problem
from tailrace.models.database import now
from tailrace.models.tables import Event, EventKind, Stream, StreamObject

ACTOR = "actor"
"""The key, in a session's `info`, of the name of whoever asked for the transaction."""


def session_of(row: object) -> Session:
    session = object_session(row)
    assert session is not None
    return session


def record(about: Stream | StreamObject, kind: EventKind, what: str | Problem) -> None:
    session = session_of(about)
    event = Event(at=now(session), kind=kind, actor=session.info.get(ACTOR), message=what)
    if isinstance(what, Problem):
        event.message, event.code, event.object = what.message, what.code, what.object
    if isinstance(about, StreamObject):
        event.stream_id, event.object = about.stream_id, about.name
    else:
        event.stream_id = about.id
    session.add(event)


def latest_messages(item: StreamObject, kind: EventKind, count: int) -> list[str]:
    found = select(Event.message).filter_by(stream_id=item.stream_id, object=item.name, kind=kind)
    return list(session_of(item).scalars(found.order_by(Event.id.desc()).limit(count)))
