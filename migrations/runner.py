"""Brings the control database to the current schema."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from tailrace.core.errors import NeedsPersonError, Problem
from tailrace.models.database import Database


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def migrate(database: Database) -> None:
    """In one transaction, so an interrupted upgrade leaves the database as it was."""
    with database.writing_engine.begin() as connection:
        config = alembic_config(connection)
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        if MigrationContext.configure(connection).get_current_revision() not in {None, *known}:
            message = "The control database was written by a newer Tailrace."
            raise NeedsPersonError(Problem(code="database_too_new", message=message, fix="Upgrade Tailrace."))
        command.upgrade(config, "head")
