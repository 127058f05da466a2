"""`tailrace serve`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from tailrace.cli.failure import fail


def serve(
    data_dir: Annotated[
        Path | None, typer.Option(help="Folder that keeps all state.", show_default="tailrace-data")
    ] = None,
    port: Annotated[int | None, typer.Option(show_default="8080")] = None,
    host: Annotated[str | None, typer.Option(help="Address to listen on.", show_default="127.0.0.1")] = None,
    max_streams: Annotated[int | None, typer.Option(help="Streams that can run at once.", show_default="32")] = None,
    max_backfill_tasks: Annotated[
        int | None, typer.Option(help="Chunks read at once, over all streams.", show_default="8")
    ] = None,
) -> None:
    """Run the API and its workers. Each option can also be set as a TAILRACE_* variable."""
    from pydantic import ValidationError

    from tailrace.api import server
    from tailrace.core.errors import TailraceError
    from tailrace.services.settings import Settings

    flags: dict[str, Any] = {
        "data_dir": data_dir,
        "port": port,
        "host": host,
        "max_streams": max_streams,
        "max_backfill_tasks": max_backfill_tasks,
    }
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        settings = Settings(**given)
    except ValidationError as error:
        found = error.errors()[0]
        name = str(found["loc"][0])
        fail(f"{'--' + name.replace('_', '-') if name in given else 'TAILRACE_' + name.upper()}: {found['msg']}.")
    try:
        server.serve(settings)
    except TailraceError as error:
        fail(error.problem.message, error.problem.fix)
