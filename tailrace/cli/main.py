"""The `tailrace` command. Each subcommand imports what it needs, so `--help` stays quick."""

import typer

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def tailrace() -> None:
    """Replicate databases into BigQuery."""
