"""Creating, changing, starting and deleting streams. Each change returns what it has changed."""

from collections.abc import Mapping

from sqlalchemy import select
from sqlalchemy.orm import Session

from tailrace.core.connector import Connector
from tailrace.core.refusals import ConflictError, InvalidError
from tailrace.core.schema import Json
from tailrace.models import events, stream_states, sweeps
from tailrace.models.tables import Connection, EventKind, Stream, StreamObject, StreamState
from tailrace.registry import DESTINATIONS, SOURCES
from tailrace.services import named, targets
from tailrace.services.access import audit
from tailrace.services.documents import (
    Difference,
    differences,
    fields_of,
    fixed_once_started,
    parse,
    patched,
    refuse_fixed_changes,
    refuse_unknown_nulls,
    without_unchanged,
)
from tailrace.services.reselection import reselect
from tailrace.services.stream_settings import NewStream, StartOptions, StreamSettings


def get(session: Session, name: str) -> Stream:
    return named.get(session, Stream, name)


def document_of(stream: Stream) -> Json:
    """As it would be created. What was stored before a setting existed has that setting's default."""
    ends = {"source": stream.source.name, "destination": stream.destination.name}
    settings = StreamSettings.model_validate(stream.settings).model_dump(mode="json")
    target = parse(DESTINATIONS[stream.destination.type].stream_settings, settings["target"])
    return {"name": stream.name, **ends, **settings, "target": target.model_dump(mode="json")}


def create(session: Session, new: NewStream) -> list[Difference]:
    named.require_free(session, Stream, new.name)
    source, destination, settings = _resolve(session, new)
    stream = named.add(session, Stream(name=new.name, source=source, destination=destination, settings=settings))
    events.record(stream, EventKind.CREATED, "The stream was created.")
    return differences({}, new.model_dump(mode="json", exclude={"name"}, exclude_defaults=True))


def patch(session: Session, stream: Stream, changes: Json) -> list[Difference]:
    new = patched(NewStream, document_of(stream), without_unchanged(changes, name=stream.name))
    source, destination, settings = _resolve(session, new)
    for field, connector in _connectors(source, destination).items():
        refuse_unknown_nulls(parse(connector.stream_settings, settings[field]), changes.get(field), field)
    for name, entry in (changes.get("tables") or {}).items():
        overrides = DESTINATIONS[destination.type].table_settings()
        refuse_unknown_nulls(overrides, (entry or {}).get("target"), "tables", name, "target")
    return replace(session, stream, new)


def replace(session: Session, stream: Stream, new: NewStream) -> list[Difference]:
    stream_states.require_not_deleting(stream)
    source, destination, settings = _resolve(session, new)
    ends = {"source": source.name, "destination": destination.name}
    changed = differences(document_of(stream), {"name": stream.name, **ends, **settings})
    if not changed:
        return []
    if stream.state is not StreamState.NOT_STARTED:
        _refuse_fixed_changes(stream, new, settings)
        reselect(session, stream, StreamSettings.model_validate(settings))
    stream.source, stream.destination, stream.settings = source, destination, settings
    named.revise(session, stream, changed)
    events.record(stream, EventKind.EDITED, f"Its settings changed: {fields_of(changed)}.")
    # Tasks never read these, and starting them again could cost a long read.
    if not all(change.field.startswith(("alerts.", "verify.")) for change in changed):
        stream_states.reconfigured(stream)
        stream_states.reopen(stream)
        sweeps.retry_now(stream)
    return changed


def start_options(stream: Stream, given: StartOptions | None) -> StartOptions:
    """What a start with these options would go by. A stream with a checkpoint only ever goes on from there."""
    first = StartOptions.model_validate(stream.first_start or {})
    if given is None or not given.model_fields_set or given == first:
        return first
    if not stream.follows_log and given != StartOptions():
        message = "A stream that only backfills reads no log, and cannot go without its backfill."
        raise InvalidError("start_options_unfit", message, "Start it with no options.")
    if stream.checkpoint is not None or stream.state not in (StreamState.NOT_STARTED, *stream_states.AT_REST):
        message = f"Stream {stream.name} has been started with other options, and goes on from where it is."
        raise ConflictError("stream_already_started", message, "Start it with no options, or create another stream.")
    return given


def start(session: Session, stream: Stream, given: StartOptions | None) -> None:
    options = start_options(stream, given)
    if options != start_options(stream, None):
        stream.first_start = options.model_dump()
        audit.note(session, f"Start options: {options.model_dump_json()}")
        # A start that failed before its first checkpoint has decided on their backfills already.
        for item in session.scalars(select(StreamObject).where(StreamObject.stream_id == stream.id)).all():
            session.delete(item)
    stream_states.start(stream)


def delete(session: Session, stream: Stream, *, force: bool) -> None:
    """A stream that has been started stays until a worker has cleaned up after it."""
    if force or stream.state is StreamState.NOT_STARTED:
        named.remove(session, stream)
    elif not stream.deleting:
        stream_states.begin_deletion(stream)


def _refuse_fixed_changes(stream: Stream, new: NewStream, settings: Json) -> None:
    for role, connection in (("source", stream.source), ("destination", stream.destination)):
        if getattr(new, role) != connection.name:
            raise fixed_once_started(role, stream.name)
    refuse_fixed_changes(
        StreamSettings.model_validate(stream.settings).backfill, new.backfill, stream.name, "backfill."
    )
    for field, connector in _connectors(stream.source, stream.destination).items():
        before, after = (parse(connector.stream_settings, found[field]) for found in (stream.settings, settings))
        refuse_fixed_changes(before, after, stream.name, f"{field}.")


def _connectors(source: Connection, destination: Connection) -> dict[str, Connector]:
    return {"source_options": SOURCES[source.type], "target": DESTINATIONS[destination.type]}


def _resolve(session: Session, new: NewStream) -> tuple[Connection, Connection, Json]:
    """Defaults are stored too, so that a later release's cannot change what a stream does."""
    source = end(session, "source", new.source, SOURCES)
    destination = end(session, "destination", new.destination, DESTINATIONS)
    target = targets.resolve(destination, new.target).model_dump(mode="json")
    options = parse(SOURCES[source.type].stream_settings, new.source_options, "source_options")
    checked = {
        "target": target,
        "source_options": options.model_dump(mode="json"),
        "tables": targets.checked_tables(destination, target, new.tables),
    }
    rest = new.model_dump(mode="json", include=set(StreamSettings.model_fields) - set(checked))
    return source, destination, rest | checked


def end(session: Session, role: str, name: str, kinds: Mapping[str, Connector]) -> Connection:
    connection = named.find(session, Connection, name)
    if connection is None:
        raise InvalidError("unknown_connection", f"{role}: no connection is named {name}.", "Create it first.")
    if connection.type not in kinds:
        message = f"{role}: {name} is a {connection.type} connection, which cannot be a {role}."
        raise InvalidError("wrong_connection_type", message, f"Name a connection of type {' or '.join(kinds)}.")
    return connection
