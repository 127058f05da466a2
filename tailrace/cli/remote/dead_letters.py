"""`tailrace dead-letters`."""

from typing import Annotated

import typer
from typer import Argument, Option

from tailrace.cli.failure import Exit
from tailrace.cli.remote import fields
from tailrace.cli.remote.client import path
from tailrace.cli.remote.command import Group, OfObject, Remote, Stream, Yes
from tailrace.cli.remote.output import Json, moment
from tailrace.core.phrases import counted

app = Group("dead-letters", "Rows that the destination would not take.")

Ids = Annotated[
    list[int] | None, Argument(metavar="ID", help="As `tailrace dead-letters list` shows them.", show_default="all")
]


@app.verb("list")
def list_letters(remote: Remote, stream: Stream, object: OfObject = None) -> None:
    """List a stream's dead letters, each with its key and its reason."""
    columns = {
        "Id": lambda each: each["id"],
        "Object": lambda each: each["object"],
        "Key": lambda each: [f"{name} = {text:.60}" for name, text in each["key"].items()],
        "Change": lambda each: each["op"],
        "At": lambda each: moment(each["updated_at"]),
        "Reason": lambda each: ("(being retried) " if each["is_retrying"] else "") + each["reason"],
    }
    remote.listing(
        remote.api.items(path("streams", stream, "dead-letters"), object=object), columns, "No dead letters."
    )


@app.verb("show")
def show(
    remote: Remote,
    stream: Stream,
    id: Annotated[int, Argument(help="As `tailrace dead-letters list` shows it.")],
    whole: Annotated[bool, Option("--whole", help="Do not cut long values.")] = False,
) -> None:
    """Show a dead letter with its row."""
    remote.details(remote.api.get(path("streams", stream, "dead-letters", str(id)), whole=whole))


@app.verb("retry")
def retry(remote: Remote, stream: Stream, ids: Ids = None, object: OfObject = None) -> None:
    """Have dead letters tried again. `tailrace wait` then says how it went."""
    result = remote.api.call(
        "POST", path("streams", stream, "dead-letters", "retry"), fields.given(ids=ids, object=object)
    )
    _report(remote, result, "To be retried")


@app.verb("discard")
def discard(remote: Remote, stream: Stream, ids: Ids = None, object: OfObject = None, yes: Yes = False) -> None:
    """Give dead letters up for good. The destination stays without those changes."""
    which = counted(len(ids), "dead letter") if ids else f"every dead letter of {object or f'stream {stream}'}"
    remote.confirm(f"Discard {which}? The destination stays without those changes.", yes=yes)
    choice = fields.given(ids=ids, object=object)
    _report(remote, remote.api.call("POST", path("streams", stream, "dead-letters", "discard"), choice), "Discarded")


def _report(remote: Remote, result: Json, lead: str) -> None:
    remote.problems(result["refused"], remote.err)
    remote.done(result, f"{lead}: {counted(result['count'], 'dead letter')}.")
    if result["refused"]:
        raise typer.Exit(Exit.REFUSED)
