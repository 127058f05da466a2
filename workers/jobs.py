"""What each kind of stored job does."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from pydantic import BaseModel

from tailrace.core.errors import GapError, TailraceError
from tailrace.core.identity import StreamIdentity
from tailrace.core.position import Position
from tailrace.core.recovery import RecoverOptions, RecoveryChoices
from tailrace.core.reports import CheckReport, DiscoveredTable, Discovery, Validation
from tailrace.core.schema import Json
from tailrace.core.selection import Selection
from tailrace.core.selftest import SelftestOptions, SelftestReport
from tailrace.engine.validation import validate
from tailrace.models import recoveries
from tailrace.models.tables import Connection, JobKind, Stream, new_id
from tailrace.services import connections
from tailrace.services.control import Control
from tailrace.services.stream_settings import StartOptions
from tailrace.workers import connectors
from tailrace.workers.pipeline import Pipeline


class Sealed(BaseModel):
    """For a result with users' rows, which must not lie readable in the control database."""

    sealed: str


def _connection(control: Control, arguments: Json) -> Connection:
    if "draft" in arguments:
        return Connection(**arguments["draft"])
    with control.database.read() as session:
        return connections.get(session, arguments["connection"])


def _test(control: Control, arguments: Json) -> CheckReport:
    try:
        return CheckReport.of(connectors.check(control, _connection(control, arguments)))
    except TailraceError as error:
        return CheckReport.of([error.problem])


def _selftest(control: Control, arguments: Json) -> SelftestReport:
    options = SelftestOptions.model_validate(arguments["options"])
    return connectors.selftest(control, _connection(control, arguments), options)


def _discover(control: Control, arguments: Json) -> Discovery:
    """Judges each table as a new stream would."""
    connection, identity = _connection(control, arguments), StreamIdentity(new_id(), "new")
    options = arguments.get("source_options", {})
    with closing(connectors.open_source(control, connection, options, identity, follows_log=True)) as source:
        found = source.tables(Selection(arguments["include"], arguments["exclude"]))
    return Discovery(items=[DiscoveredTable.of(table) for table in found])


def _draft_stream(control: Control, arguments: Json) -> Stream | None:
    if (draft := arguments.get("draft")) is None:
        return None
    with control.database.read() as session:
        ends = {end: connections.get(session, draft[end]) for end in ("source", "destination")}
    return Stream(id=arguments["stream_id"], **draft | ends)


def _validate(control: Control, arguments: Json) -> Validation:
    pipeline = Pipeline(control, arguments["stream_id"], _draft_stream(control, arguments))
    settings, start = pipeline.settings, StartOptions.model_validate(arguments["start"])
    try:
        with pipeline.open() as (source, destination):
            return validate(
                source,
                destination,
                settings.selection(),
                pipeline.objects(),
                auto_backfill=settings.backfill.auto and start.backfill,
                follows_log=not settings.backfill.only,
                first_position=start.position,
            )
    except TailraceError as error:
        return Validation.of([error.problem])


def _preview(control: Control, arguments: Json) -> Sealed:
    with Pipeline(control, arguments["stream_id"]).open() as (_, destination):
        rows = destination.preview(arguments["placement"], arguments["limit"])
    return Sealed(sealed=control.vault.seal(rows.model_dump()))


def _recovery_choices(control: Control, arguments: Json) -> RecoveryChoices:
    pipeline = Pipeline(control, arguments["stream_id"])
    options = RecoverOptions.model_validate(given) if (given := arguments.get("options")) else None

    def stored() -> tuple[Position, GapError | None]:
        with control.database.read() as session:
            stream = pipeline.stream(session)
            assert stream.checkpoint is not None
            return Position.model_validate(stream.checkpoint.position), recoveries.known_gap(stream)

    with pipeline.open_source() as source:
        asked, gap = stored()
        choices = source.recovery_choices(asked, gap)
        checkpoint, gap = stored()
        if checkpoint != asked and gap is None and choices.gap:
            # The stream's own reader has gone on meanwhile, and let the source discard what it had passed.
            text = checkpoint.text
            unbroken = {"gap": None, "checkpoint": text, "holds_checkpoint": True, "next_available": text}
            choices = choices.model_copy(update=unbroken)
        if options and not (options.start == "checkpoint" and choices.holds_checkpoint):
            source.check_recovery(checkpoint, gap, options)
        return choices


class Staleness(BaseModel):
    seconds: dict[str, float]


def _staleness(control: Control, arguments: Json) -> Staleness:
    """It is asked of the destination, since anyone may have changed it there."""
    placements = arguments["placements"]
    with Pipeline(control, arguments["stream_id"]).open() as (_, destination), ThreadPoolExecutor(8) as pool:
        return Staleness(
            seconds=dict(zip(placements, pool.map(destination.staleness_seconds, placements.values()), strict=True))
        )


JOBS: dict[JobKind, Callable[[Control, Json], BaseModel]] = {
    JobKind.TEST: _test,
    JobKind.SELFTEST: _selftest,
    JobKind.DISCOVER: _discover,
    JobKind.VALIDATE: _validate,
    JobKind.PREVIEW: _preview,
    JobKind.RECOVERY_CHOICES: _recovery_choices,
    JobKind.STALENESS: _staleness,
}
