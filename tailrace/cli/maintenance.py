"""The commands that work on the control database itself."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tailrace.cli.failure import fail, failing_plainly
from tailrace.cli.settings import DataDir, settings_from
from tailrace.core.loading import loading

if TYPE_CHECKING:
    from tailrace.services.settings import Settings


def migrate(data_dir: DataDir = None) -> None:
    """Bring the control database to this version's schema. `serve` does so by itself."""
    with loading():
        from tailrace.migrations.runner import latest_schema
        from tailrace.services import startup

    with failing_plainly(), startup.opened(_existing(data_dir), migrating=True):
        typer.echo(f"The control database has schema {latest_schema()}.")


def backup(file: Annotated[Path, typer.Argument(help="Where the copy goes.")], data_dir: DataDir = None) -> None:
    """Copy the data folder's database, even while the server runs."""
    from tailrace.services import data_folder

    settings = _existing(data_dir)
    if settings.database_url:
        fail("The control database is in PostgreSQL.", "Back it up with pg_dump.")
    if file.exists():
        fail(f"{file} exists.", "Name a new file.")
    with failing_plainly():
        data_folder.back_up(settings, file)
    typer.echo(f"Copied to {file}. Its secrets open only with the secret key, so keep that too.")


def rotate_key(data_dir: DataDir = None) -> None:
    """Encrypt the stored secrets anew: with TAILRACE_SECRET_KEY, or else with a new secret.key."""
    with loading():
        from tailrace.services import keys, startup

    settings = _existing(data_dir)
    with failing_plainly(), startup.opened(settings, migrating=False) as database:
        count = keys.rotate(settings, database)
    key = "TAILRACE_SECRET_KEY" if settings.secret_key else f"a new {settings.secret_key_path}"
    kept = "" if settings.secret_key else f", which is kept in {settings.data_dir / 'backups'}"
    typer.echo(f"Encrypted {count} stored values with {key}. Earlier backups still need the old key{kept}.")


def _existing(data_dir: Path | None) -> "Settings":
    from tailrace.services.logs import configure_logging

    settings = settings_from({"data_dir": data_dir})
    configure_logging(settings.log_format)
    if settings.database_url is None and not settings.database_path.exists():
        fail(f"{settings.data_dir} has no control database.", "Give its --data-dir, or set TAILRACE_DATABASE_URL.")
    return settings
