"""Opens the control database for a process, or says why it must not start."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import structlog
from sqlalchemy import delete
from sqlalchemy.exc import DatabaseError

from tailrace.core.errors import ControlUnavailableError, NeedsPersonError, Problem
from tailrace.migrations import runner
from tailrace.models import leases
from tailrace.models.database import Database
from tailrace.models.tables import Worker
from tailrace.services import data_folder, keys
from tailrace.services.control import Control
from tailrace.services.settings import Settings

logger = structlog.get_logger()

_PATIENCE_SECONDS = 2


@contextmanager
def opened(settings: Settings, *, migrating: bool) -> Iterator[Database]:
    """With no database URL, it holds the data folder against every other process meanwhile."""
    with ExitStack() as stack:
        if settings.database_url is None:
            stack.enter_context(data_folder.owned(settings))
        database = stack.enter_context(closing(settings.open_database(_PATIENCE_SECONDS)))
        try:
            if migrating:
                _migrate(settings, database)
            runner.require_current(database)
        except (ControlUnavailableError, DatabaseError) as error:
            raise _unusable(settings, str(getattr(error, "orig", error))) from None
        yield database


@contextmanager
def running(settings: Settings, *, migrating: bool) -> Iterator[Control]:
    if settings.database_url and not settings.broker_url:
        message, fix = "TAILRACE_DATABASE_URL needs TAILRACE_BROKER_URL too.", "Set it to a Redis server's URL."
        raise NeedsPersonError(Problem(code="broker_missing", message=message, fix=fix))
    with opened(settings, migrating=migrating) as database:
        keys.require_right_key(settings, database)
        if settings.database_url is None:
            # No other server has this folder, so any holder is left over from a crash, and is fenced out now.
            with database.write() as session:
                leases.release_all(session)
                session.execute(delete(Worker))
        yield Control(settings, database)


def _migrate(settings: Settings, database: Database) -> None:
    schema = runner.schema_of(database)
    if schema == runner.latest_schema():
        return
    if schema is not None and settings.database_url is None:
        logger.info("backed up before upgrading", backup=str(data_folder.back_up_before_upgrade(settings, schema)))
    runner.migrate(database)
    if schema is not None:
        logger.info("the control database was upgraded", schema=runner.latest_schema())


def _unusable(settings: Settings, cause: str) -> NeedsPersonError:
    if settings.database_url is None:
        message, fix = f"Cannot open {settings.database_path}: {cause}.", "Restore it from a backup."
    else:
        # PostgreSQL quotes the statement after its reason.
        reason = " ".join(cause.partition("\nLINE ")[0].split()).rstrip(".")
        message = f"Cannot use the control database: {reason}{'' if reason.endswith('?') else '.'}"
        fix = "Check TAILRACE_DATABASE_URL, that the server is up, and that the role owns the database."
    return NeedsPersonError(Problem(code="database_unusable", message=message, fix=fix))
