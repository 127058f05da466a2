"""`tailrace local-bigquery`."""

from pathlib import Path
from typing import Annotated

import typer

from tailrace.cli.failure import fail
from tailrace.cli.sandbox_extra import require_sandbox


def local_bigquery(
    data_dir: Annotated[Path, typer.Option(help="Folder that keeps the data.")],
    port: Annotated[int, typer.Option(help="Port of the REST API.")] = 9050,
    grpc_port: Annotated[int, typer.Option(help="Port of the Storage Write API.")] = 9060,
    host: Annotated[str, typer.Option(help="Address to listen on. There is no authentication.")] = "127.0.0.1",
) -> None:
    """Run a local BigQuery, for trying Tailrace and for tests."""
    require_sandbox("local-bigquery")
    from tailrace.sandbox.bigquery.server import serve
    from tailrace.sandbox.errors import StartError

    try:
        serve(host, port, grpc_port, data_dir)
    except StartError as error:
        fail(str(error))
