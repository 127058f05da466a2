"""`tailrace local-bigquery`."""

from pathlib import Path
from typing import Annotated

import typer

_SANDBOX_MODULES = ("duckdb", "sqlglot")


def local_bigquery(
    data_dir: Annotated[Path, typer.Option(help="Folder that keeps the data.")],
    port: Annotated[int, typer.Option(help="Port of the REST API.")] = 9050,
    grpc_port: Annotated[int, typer.Option(help="Port of the Storage Write API.")] = 9060,
    host: Annotated[str, typer.Option(help="Address to listen on. There is no authentication.")] = "127.0.0.1",
) -> None:
    """Run a local BigQuery, for trying Tailrace and for tests."""
    try:
        from tailrace.sandbox.bigquery.server import StartError, serve
    except ModuleNotFoundError as error:
        if error.name not in _SANDBOX_MODULES:
            raise
        typer.echo(f"The local BigQuery needs {error.name}. Run: pip install 'tailrace[sandbox]'", err=True)
        raise typer.Exit(1) from None
    try:
        serve(host, port, grpc_port, data_dir)
    except StartError as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(1) from None
