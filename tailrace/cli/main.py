"""The `tailrace` command. Each subcommand imports what it needs, so `--help` stays quick."""

from collections.abc import Callable
from typing import Annotated

import typer

from tailrace.cli import maintenance, serve
from tailrace.cli.demo import demo, demo_shop
from tailrace.cli.help import Command, Commands
from tailrace.cli.importing.command import import_datastream
from tailrace.cli.local_bigquery import local_bigquery
from tailrace.cli.remote import (
    access,
    alerts,
    approvals,
    connections,
    dead_letters,
    login,
    manifest,
    objects,
    recovery,
    streams,
    verifications,
    waiting,
    workers,
)
from tailrace.cli.remote.command import AsJson, Url, over_api
from tailrace.cli.remote.selftest import selftest

app = typer.Typer(
    help="Replicate databases into BigQuery, files and SQL databases.",
    cls=Commands,
    rich_markup_mode=None,
    context_settings={"max_content_width": 120},
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"tailrace {version('tailrace')}")
        raise typer.Exit


@app.callback()
def _common_flags(
    url: Url = None,
    as_json: AsJson = False,
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Commands over the API read these, so that they can stand before or after the command's name."""


def _add(panel: str, *commands: Callable[..., None] | typer.Typer) -> None:
    for command in commands:
        if isinstance(command, typer.Typer):
            app.add_typer(command, rich_help_panel=panel)
        else:
            app.command(cls=Command, rich_help_panel=panel)(command)


_add("Replicate", over_api(manifest.apply), over_api(manifest.export), over_api(waiting.wait), over_api(selftest))
_add("Replicate", connections.app, streams.app, objects.app, dead_letters.app, alerts.app, alerts.channels, workers.app)
_add("Replicate", import_datastream)
_add("Check and mend", over_api(verifications.verify), over_api(recovery.recover), verifications.app, approvals.app)
_add("Access", over_api(login.setup), over_api(login.login), over_api(login.logout), over_api(login.whoami))
_add("Access", over_api(login.password), over_api(access.audit), access.users, access.tokens)
_add("Run a server", serve.serve, serve.api, serve.worker, serve.scheduler, serve.ready)
_add("Run a server", maintenance.migrate, maintenance.backup, maintenance.rotate_key)
_add("Try it out", demo, local_bigquery)
# For Docker Compose's demo.
app.command(cls=Command, hidden=True)(demo_shop)
