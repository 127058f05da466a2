"""/api/v1/drafts: what would come of a connection or a stream. Nothing here stores one."""

from typing import Any

from pydantic import Field

from tailrace.api.connection_schemas import NewConnection, TypeName
from tailrace.api.context import Context
from tailrace.api.paging import LONGEST_PAGE, Page, whole
from tailrace.api.routing import new_router
from tailrace.core.config import Config, Name, Secret
from tailrace.core.reports import CheckReport, Validation
from tailrace.models.tables import JobKind
from tailrace.registry import DESTINATIONS
from tailrace.services import drafts, manifest, pasting, streams
from tailrace.services.stream_settings import NewStream, Pattern, TableTarget, Target

router = new_router("drafts", "/drafts")


class PastedUrl(Config):
    url: Secret
    type: TypeName | None = Field(None, description="Where a source and a destination have the same URLs.")


class TablesToName(Config):
    destination: Name = Field(description="A connection's name.")
    target: Target
    table_targets: dict[Pattern, TableTarget] = Field({}, description="By object name, the `target` in `tables`.")
    tables: list[Pattern] = Field(max_length=LONGEST_PAGE, description="As discovery names them.")


class DraftValidation(Validation):
    change: manifest.Change


@router.post("/parse-url")
def parse_url(pasted: PastedUrl) -> pasting.ParsedUrl:
    """A connection's fields, from a URL, a JDBC URL or psql's keywords."""
    return pasting.without_secrets(pasted.url.get_secret_value(), pasted.type)


@router.post("/test-connection")
async def test_draft_connection(context: Context, new: NewConnection) -> CheckReport:
    """Tests what a PUT of it would store, so with the stored secrets of one that has its name."""
    job, pools = await context.rehearse(
        lambda session: drafts.connection_job(session, context.editor(session), context.body)
    )
    return CheckReport.model_validate(await context.run_job(JobKind.TEST, job, pools, note=f"Connection {new.name}."))


@router.post("/validate-stream")
async def validate_draft_stream(context: Context, new: NewStream) -> DraftValidation:
    """Validates what a PUT of it would store, and says what that would change."""
    job, pools, change = await context.rehearse(lambda session: drafts.stream_job(session, context.body))
    report = await context.run_job(JobKind.VALIDATE, job, pools, note=f"Stream {new.name}.")
    return DraftValidation.model_validate(report | {"change": change})


@router.post("/name-tables", response_model=Page[drafts.TableName])
def name_tables(context: Context, asked: TablesToName) -> Any:
    """Where a new stream would put these tables. It connects to nothing."""
    destination = context.read_now(lambda session: streams.end(session, "destination", asked.destination, DESTINATIONS))
    return whole(drafts.table_names(destination, context.vault, asked.target, asked.table_targets, asked.tables))
