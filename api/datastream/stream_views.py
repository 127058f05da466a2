"""Streams, as Google's."""

from datetime import datetime

from tailrace.api.datastream import homes, profile_views
from tailrace.api.datastream.problems import error_of
from tailrace.api.datastream.translation import records
from tailrace.api.datastream.translation.names import STREAMS, ResourceName
from tailrace.api.datastream.translation.scalars import timestamp_of
from tailrace.api.datastream.translation.streams import ENDS, Ends, stream_of
from tailrace.core.errors import Problem
from tailrace.core.schema import Json
from tailrace.models.tables import Connection, Stream, StreamState
from tailrace.services import streams


def ends_of(source: Connection, destination: Connection) -> Ends:
    return Ends(source.type, destination.type, destination.config)


def derived_from(stream: Stream) -> Json:
    return stream_of(streams.document_of(stream), ends_of(stream.source, stream.destination))


def document_of(stream: Stream, parent: str) -> Json:
    document = dict(records.shown(stream.datastream, derived_from(stream)))
    for (end, field), connection in zip(ENDS.items(), (stream.source, stream.destination), strict=True):
        if "/" not in document[end][field]:
            document[end] = document[end] | {field: str(profile_views.name_of(connection, parent))}
    return document


def state_of(stream: Stream) -> str:
    # Google has no stream that ends.
    return (StreamState.PAUSED if stream.state is StreamState.COMPLETED else stream.state).upper()


def view_of(stream: Stream, parent: str) -> Json:
    name = ResourceName(homes.parent_for(records.home_of(stream.datastream), parent), STREAMS, stream.name)
    view = homes.heading(name, stream) | document_of(stream, name.parent) | {"state": state_of(stream)}
    if stream.error:
        view["errors"] = [error_of(Problem.model_validate(stream.error), str(name), stream.failing_since)]
    if stream.last_recovery:
        view["lastRecoveryTime"] = timestamp_of(datetime.fromisoformat(stream.last_recovery["at"]).timestamp())
    return view
