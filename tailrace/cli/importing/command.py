from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tailrace.cli.remote.errors import CommandError
from tailrace.cli.remote.manifest import write
from tailrace.cli.settings import settings_from


def import_datastream(
    files: Annotated[
        list[str],
        Argument(
            metavar="FILE",
            help="What gcloud prints for streams and their profiles, as JSON or YAML; - for standard input.",
        ),
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write here, in place of standard output.")
    ] = None,
    cut_over: Annotated[
        bool, Option("--cut-over", help="Write to Datastream's own tables and paths, and not to shadows of them.")
    ] = False,
    location: Annotated[
        str | None, Option(help="BigQuery's, for new datasets whose stream names none.", show_default="US")
    ] = None,
) -> None:
    """Turn Datastream's streams and connection profiles into a file for `apply`. It connects to nothing."""
    from tailrace.cli.importing import printouts
    from tailrace.cli.importing.manifest import Choices, Import
    from tailrace.cli.remote import manifest_file

    choices = Choices(settings_from({}), cut_over=cut_over, location=location)
    try:
        imported = Import(printouts.read(files), choices)
        comments = "".join(f"# {note}\n" for note in imported.notes)
        write(comments + manifest_file.text_of(imported.document, {}), output)
    except CommandError as error:
        typer.echo(f"{error.document['detail']} {error.document['fix']}".strip(), err=True)
        raise typer.Exit(error.exit) from None
    for note in imported.notes:
        typer.echo(note, err=True)
