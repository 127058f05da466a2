"""The `tailrace` command. Each subcommand imports what it needs, so `--help` stays quick."""

import typer

from tailrace.cli.demo import demo
from tailrace.cli.local_bigquery import local_bigquery
from tailrace.cli.serve import serve

app = typer.Typer(
    help="Replicate databases into BigQuery.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(demo)
app.command()(serve)
app.command()(local_bigquery)
