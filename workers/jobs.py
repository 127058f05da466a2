"""What each kind of stored job does."""

from collections.abc import Callable
from contextlib import closing

from pydantic import BaseModel

from tailrace.core.errors import TailraceError
from tailrace.core.identity import StreamIdentity
from tailrace.core.reports import CheckReport, DiscoveredTable, Discovery, Validation
from tailrace.core.schema import Json
from tailrace.core.selection import Selection
from tailrace.engine.validation import validate
from tailrace.models.tables import Connection, JobKind, new_id
from tailrace.registry import CONNECTORS
from tailrace.services import connections
from tailrace.services.control import Control
from tailrace.workers.pipeline import Pipeline


def _connection(control: Control, arguments: Json) -> Connection:
    with control.database.read() as session:
        return connections.get(session, arguments["connection"])


def _test(control: Control, arguments: Json) -> CheckReport:
    connection = _connection(control, arguments)
    config = connections.config_of(connection, control.vault)
    try:
        return CheckReport.of(CONNECTORS[connection.type].load().check_connection(config))
    except TailraceError as error:
        return CheckReport.of([error.problem])


def _discover(control: Control, arguments: Json) -> Discovery:
    """Judges each table as a new stream with default options would."""
    connection = _connection(control, arguments)
    connector, config = CONNECTORS[connection.type], connections.config_of(connection, control.vault)
    with closing(connector.load()(config, connector.stream_settings(), StreamIdentity(new_id(), "new"))) as source:
        found = source.tables(Selection(arguments["include"], arguments["exclude"]))
    return Discovery(items=[DiscoveredTable.of(table) for table in found])


def _validate(control: Control, arguments: Json) -> Validation:
    pipeline = Pipeline(control, arguments["stream_id"])
    settings = pipeline.settings
    with pipeline.open() as (source, destination):
        stored = pipeline.objects()
        return validate(source, destination, settings.selection(), stored, auto_backfill=settings.backfill.auto)


JOBS: dict[JobKind, Callable[[Control, Json], BaseModel]] = {
    JobKind.TEST: _test,
    JobKind.DISCOVER: _discover,
    JobKind.VALIDATE: _validate,
}
