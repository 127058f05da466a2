"""Creating, changing and deleting streams."""

from collections.abc import Mapping

from sqlalchemy import select
from sqlalchemy.orm import Session

from tailrace.core.connector import Connector
from tailrace.core.refusals import ConflictError, InvalidError, NotFoundError
from tailrace.core.schema import Json, TableSchema
from tailrace.models import object_states, stream_states
from tailrace.models.database import now
from tailrace.models.tables import BackfillState, Connection, Stream, StreamObject, StreamState
from tailrace.registry import DESTINATIONS, SOURCES
from tailrace.services import connections
from tailrace.services.documents import (
    fixed_once_started,
    merge_patch,
    parse,
    refuse_fixed_changes,
    without_unchanged,
)
from tailrace.services.stream_settings import NewStream, StreamSettings


def find(session: Session, name: str) -> Stream | None:
    return session.scalar(select(Stream).where(Stream.name == name))


def get(session: Session, name: str) -> Stream:
    if found := find(session, name):
        return found
    raise NotFoundError("stream_not_found", f"No stream is named {name}.", "List the streams.")


def page(session: Session, after: str | None, limit: int) -> list[Stream]:
    return list(session.scalars(select(Stream).where(Stream.name > (after or "")).order_by(Stream.name).limit(limit)))


def create(session: Session, new: NewStream) -> Stream:
    if find(session, new.name):
        raise ConflictError("name_taken", f"A stream is already named {new.name}.", "Choose another name.")
    source, destination, settings = _resolve(session, new)
    stream = Stream(
        name=new.name,
        source=source,
        destination=destination,
        settings=settings,
        created_at=now(session),
        updated_at=now(session),
    )
    session.add(stream)
    session.flush()
    return stream


def change(session: Session, stream: Stream, patch: Json) -> None:
    stream_states.require_not_deleting(stream)
    ends = {"source": stream.source.name, "destination": stream.destination.name}
    document = {"name": stream.name, **ends, **stream.settings}
    new = parse(NewStream, merge_patch(document, without_unchanged(patch, name=stream.name)))
    source, destination, settings = _resolve(session, new)
    if (source, destination, settings) == (stream.source, stream.destination, stream.settings):
        return
    if stream.state is not StreamState.NOT_STARTED:
        for end, name in ends.items():
            if getattr(new, end) != name:
                raise fixed_once_started(end, stream.name)
        for field, connector in _connectors(source, destination).items():
            before, after = (parse(connector.stream_settings, found[field]) for found in (stream.settings, settings))
            refuse_fixed_changes(before, after, stream.name, f"{field}.")
        _reselect(session, stream, new)
    stream.source, stream.destination, stream.settings = source, destination, settings
    stream.updated_at = now(session)
    stream_states.reconfigured(stream)


def delete(session: Session, stream: Stream, *, force: bool) -> None:
    """A stream that has been started stays until a worker has cleaned up after it."""
    if force or stream.state is StreamState.NOT_STARTED:
        session.delete(stream)
    elif not stream.deleting:
        stream_states.begin_deletion(stream)


def _connectors(source: Connection, destination: Connection) -> dict[str, Connector]:
    return {"source_options": SOURCES[source.type], "target": DESTINATIONS[destination.type]}


def _resolve(session: Session, new: NewStream) -> tuple[Connection, Connection, Json]:
    """Defaults are stored too, so that a later release's cannot change what a stream does."""
    source = _end(session, "source", new.source, SOURCES)
    destination = _end(session, "destination", new.destination, DESTINATIONS)
    checked = {
        field: parse(connector.stream_settings, getattr(new, field), field).model_dump(mode="json")
        for field, connector in _connectors(source, destination).items()
    }
    rest = new.model_dump(mode="json", include=set(StreamSettings.model_fields) - set(checked))
    return source, destination, rest | checked


def _end(session: Session, role: str, name: str, kinds: Mapping[str, Connector]) -> Connection:
    connection = connections.find(session, name)
    if connection is None:
        raise InvalidError("unknown_connection", f"{role}: no connection is named {name}.", "Create it first.")
    if connection.type not in kinds:
        message = f"{role}: {name} is a {connection.type} connection, which cannot be a {role}."
        raise InvalidError("wrong_connection_type", message, f"Name a connection of type {' or '.join(kinds)}.")
    return connection


def _reselect(session: Session, stream: Stream, new: StreamSettings) -> None:
    before, after = StreamSettings.model_validate(stream.settings).selection(), new.selection()
    for item in session.scalars(select(StreamObject).where(StreamObject.stream_id == stream.id)).all():
        # For good: a table that is added again comes back as a new object.
        item.deselected |= not after.has_object(item.name)
        changed = before.excluded_columns.get(item.name, set()) ^ after.excluded_columns.get(item.name, set())
        needs_copying = item.backfill_state is BackfillState.FAILED or object_states.holds_stream(stream, item)
        if changed and item.flowing and not (item.deselected or needs_copying) and _has_any_column(item, changed):
            raise ConflictError(
                "object_is_flowing",
                f"The columns of {item.name} cannot be changed while it is being copied.",
                "Remove the object, delete its destination table, and add it again with the new columns.",
            )


def _has_any_column(item: StreamObject, names: set[str]) -> bool:
    """In any case, so that a misspelt exclusion is not taken for that of a column yet to come."""
    table = TableSchema.model_validate(item.definition)
    present = {name.casefold() for name in (*(column.name for column in table.columns), *table.skipped_columns)}
    return any(name.casefold() in present for name in names)
