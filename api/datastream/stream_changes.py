"""Creating, updating, running and deleting streams."""

from tailrace.api.datastream import homes, stream_views
from tailrace.api.datastream.orders import NOTHING, Check, Desk, Effect, Order, typed
from tailrace.api.datastream.translation import records, strategies
from tailrace.api.datastream.translation import streams as translation
from tailrace.api.datastream.translation.connectors import SOURCES
from tailrace.api.datastream.translation.masks import masked
from tailrace.api.datastream.translation.names import ResourceName, parse_name
from tailrace.api.datastream.translation.objections import invalid
from tailrace.api.datastream.translation.streams import ENDS, STREAM, Ends
from tailrace.api.datastream.translation.wording import in_googles_words
from tailrace.core.recovery import RecoverOptions
from tailrace.core.refusals import NotFoundError
from tailrace.core.schema import Json
from tailrace.models import recoveries, stream_states
from tailrace.models.tables import Awaited, Connection, JobKind, Stream, StreamState
from tailrace.registry import DESTINATIONS
from tailrace.services import streams
from tailrace.services.access import audit
from tailrace.services.documents import merge_patch, parse
from tailrace.services.stream_settings import NewStream, StartOptions, TableOptions

_POSITION = {"position": "cdcStrategy.specificStartPosition"}


def create(desk: Desk, order: Order) -> Effect:
    """As on Datastream, a new stream is not started, whatever its `state`."""
    homes.require_free(desk.session, Stream, order.name)
    ends = _ends(desk, order.body)
    settings = translation.with_defaults(_settings(desk, order.name, order.body, ends), ends)
    with in_googles_words(translation.field_names(ends)):
        streams.create(desk.session, parse(NewStream, merge_patch({"name": order.name.id}, settings)))
    stream = streams.get(desk.session, order.name.id)
    _keep(stream, order.name.parent, order.body)
    return _effect(order, stream, _validation(stream))


def update(desk: Desk, order: Order) -> Effect:
    stream = homes.get(desk.session, Stream, order.name)
    stream_states.require_not_deleting(stream)
    before, run, is_new = stream_views.document_of(stream, order.name.parent), stream.run, _is_new(stream)
    after = masked(STREAM, before, order.body, order.mask)
    state = after.pop("state", None)
    is_changed = _edit(desk, order.name, stream, before, after)
    awaits = _move(stream, state, is_named=order.mask is not None and ["state"] in order.mask)
    is_checked = is_changed or order.validate_only or (is_new and awaits is Awaited.START)
    awaits = awaits or (Awaited.RESTART if stream.run != run else None)
    return _effect(order, stream, _validation(stream) if is_checked else None, awaits)


def run(desk: Desk, order: Order) -> Effect:
    stream = homes.get(desk.session, Stream, order.name)
    source, is_new = SOURCES[stream.source.type], _is_new(stream)
    start = strategies.start_of(order.body, source)
    if stream.checkpoint is not None:
        is_skipped = (stream.checkpoint.gap or stream.error or {}).get("code") in source.skipped_gaps
        if start or is_skipped or stream.checkpoint.gap:
            return _recover(desk, order, stream, start or {"start": "next_available" if is_skipped else "checkpoint"})
    if start.get("start") == "next_available":
        cause = "the stream has read no log, so nothing comes next."
        raise invalid("cdcStrategy.nextAvailableStartPosition", cause, "Leave it out, or give a position.")
    if start.get("start") == "latest" and stream.settings["source_options"].get("slot"):
        cause = "a first start reads from where its replicationSlot stands."
        raise invalid("cdcStrategy.mostRecentStartPosition", cause, "Leave it out, or make the slot anew.")
    with in_googles_words(_POSITION):
        options = parse(StartOptions, {"position": start.get("position")}) if start else None
        streams.start(desk.session, stream, options)
    return _effect(order, stream, _validation(stream) if is_new or start else None, Awaited.START)


def delete(desk: Desk, order: Order) -> Effect:
    stream = homes.get(desk.session, Stream, order.name)
    streams.delete(desk.session, stream, force=False)
    return Effect(NOTHING, awaits=Awaited.DELETION if stream.deleting else None, stream_id=stream.id)


def _edit(desk: Desk, name: ResourceName, stream: Stream, before: Json, after: Json) -> bool:
    """Changes only the settings whose translation has changed. Returns whether any has."""
    old_ends, ends = stream_views.ends_of(stream.source, stream.destination), _ends(desk, after)
    old, current = translation.settings_of(before, old_ends, desk.scene(name)), streams.document_of(stream)
    for settings in (old, current):
        _forget_replaced_ends(settings, old_ends, ends)
    patch = records.patch_between(old, _settings(desk, name, after, ends))
    settings = merge_patch(current, patch)
    settings = translation.with_defaults(settings, ends) if "target" in patch else settings
    with in_googles_words(translation.field_names(ends)):
        new = parse(NewStream, settings)
        for emptied in [table for table in patch.get("tables", ()) if new.tables[table] == TableOptions()]:
            del new.tables[emptied]
        changed = streams.replace(desk.session, stream, new)
    if not changed:
        homes.note_rewriting(desk.session, stream, before, after)
    _keep(stream, records.home_of(stream.datastream), after)
    return bool(changed)


def _forget_replaced_ends(settings: Json, old: Ends, new: Ends) -> None:
    """Another kind of source or destination has other settings."""
    if old.source_type != new.source_type:
        settings["source_options"] = {}
    if old.destination_type != new.destination_type:
        tables = settings["tables"].items()
        settings |= {"target": {}, "tables": {name: options | {"target": {}} for name, options in tables}}


def _move(stream: Stream, state: str | None, *, is_named: bool) -> Awaited | None:
    """Other states come back in a whole stream that was read a moment ago, and ask for nothing."""
    if state == "RUNNING":
        stream_states.start(stream)
        return Awaited.START
    if state == "PAUSED":
        stream_states.pause(stream)
        return Awaited.PAUSE
    if is_named and state != stream_views.state_of(stream):
        raise invalid("state", "can only be set to RUNNING or PAUSED.")
    return None


def _recover(desk: Desk, order: Order, stream: Stream, start: Json) -> Effect:
    """As on Datastream, no backfill follows by itself. Each object then has an error that says what it lacks."""
    stream_states.require_started(stream)
    with in_googles_words(_POSITION):
        options = parse(RecoverOptions, start | {"backfill": False})
    recoveries.request(stream, options, is_automatic=False)
    audit.note(desk.session, f"Options: {options.model_dump_json()}")
    arguments = {"stream_id": stream.id, "options": options.model_dump(mode="json")}
    return _effect(order, stream, Check(JobKind.RECOVERY_CHOICES, arguments, stream.pools), Awaited.START)


def _is_new(stream: Stream) -> bool:
    return stream.state is StreamState.NOT_STARTED


def _ends(desk: Desk, document: Json) -> Ends:
    found = []
    for (end, field), kinds in zip(ENDS.items(), (set(SOURCES), set(DESTINATIONS)), strict=True):
        if (name := parse_name(translation.profile_named(document, end))) is None:
            raise invalid(f"{end}.{field}", "is missing.", "Add it.")
        try:
            found.append(connection := homes.get(desk.session, Connection, name))
        except NotFoundError as error:
            raise invalid(f"{end}.{field}", error.problem.message, error.problem.fix) from None
        if connection.type not in kinds:
            cause = f"{name.id} is a {connection.type} profile, which cannot be a {end.removesuffix('Config')}."
            raise invalid(f"{end}.{field}", cause, "Name another.")
    return stream_views.ends_of(*found)


def _settings(desk: Desk, name: ResourceName, document: Json, ends: Ends) -> Json:
    settings = translation.settings_of(document, ends, scene := desk.scene(name))
    scene.objections.raise_any()
    return settings


def _keep(stream: Stream, home: str | None, written: Json) -> None:
    settings = {name: value for name, value in written.items() if name != "state"}
    stream.datastream = records.record_of(STREAM, home, settings, stream_views.derived_from(stream))


def _validation(stream: Stream) -> Check:
    ends = {"source": stream.source.name, "destination": stream.destination.name}
    draft = {"name": stream.name, **ends, "settings": stream.settings}
    start = {} if stream.checkpoint else stream.first_start or {}
    return Check(JobKind.VALIDATE, {"stream_id": stream.id, "start": start, "draft": draft}, stream.pools)


def _effect(order: Order, stream: Stream, check: Check | None, awaits: Awaited | None = None) -> Effect:
    return Effect(typed("Stream", stream_views.view_of(stream, order.name.parent)), check, awaits, stream.id)
