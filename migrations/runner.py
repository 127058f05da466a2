"""Brings the control database to the current schema, and keeps processes off any other."""

from functools import cache
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from tailrace.core.errors import NeedsPersonError, Problem
from tailrace.models.database import Database

_TOO_NEW = Problem(
    code="database_too_new",
    message="The control database has been upgraded by a newer Tailrace.",
    fix="Upgrade this one too, or restore the backup from before the upgrade.",
)
_TOO_OLD = Problem(
    code="database_needs_migration",
    message="The control database is empty, or has the schema of an older Tailrace.",
    fix="Run `tailrace migrate`.",
)


def alembic_config(connection: Connection | None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


@cache
def _known_schemas() -> list[str]:
    """The newest first."""
    return [script.revision for script in ScriptDirectory.from_config(alembic_config(None)).walk_revisions()]


def latest_schema() -> str:
    return _known_schemas()[0]


def schema_of(database: Database) -> str | None:
    """None for an empty database. Raises if the schema is newer than this code."""
    with database.glance() as connection:
        return _known_schema_of(connection)


def require_current(database: Database) -> None:
    if schema_of(database) != latest_schema():
        raise NeedsPersonError(_TOO_OLD)


def migrate(database: Database, schema: str = "head") -> None:
    """In one transaction, so an interrupted upgrade leaves the database as it was."""
    with database.change_schema() as connection:
        _known_schema_of(connection)
        command.upgrade(alembic_config(connection), schema)


def _known_schema_of(connection: Connection) -> str | None:
    schema = MigrationContext.configure(connection).get_current_revision()
    if schema not in (None, *_known_schemas()):
        raise NeedsPersonError(_TOO_NEW)
    return schema
