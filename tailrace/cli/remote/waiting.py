"""`tailrace wait`."""

from typing import Annotated

from rich.console import Group, RenderableType
from typer import Option

from tailrace.cli.remote.client import path
from tailrace.cli.remote.command import Remote, Stream
from tailrace.cli.remote.objects import backfill_columns
from tailrace.cli.remote.output import Json, duration, plain, table
from tailrace.cli.remote.patience import Deadline, Timeout, insisting, with_progress

_MOST_SHOWN = 10


def wait(
    remote: Remote,
    stream: Stream,
    timeout: Timeout = None,
    visible: Annotated[
        bool, Option("--visible", help="Also wait until queries see the rows, despite max_staleness.")
    ] = False,
) -> None:
    """Wait until backfills are done, and all that was committed before now is in the destination."""
    remote.api.get(path("streams", stream))
    route, deadline = path("streams", stream, "wait"), Deadline(timeout)

    def ask() -> Json:
        return dict(remote.api.call("POST", route, timeout=deadline.seconds, visible=visible or None))

    caught_up = with_progress(remote, lambda: insisting(ask, deadline), lambda: _progress(remote, stream))
    remote.problems(caught_up["warnings"], remote.err)
    outcome = "completed" if caught_up["state"] == "completed" else "caught up"
    remote.done(caught_up, f"Stream {stream} has {outcome}{', and queries see it' if visible else ''}.")


def _progress(remote: Remote, name: str) -> RenderableType:
    stream = remote.api.get(path("streams", name))
    unfinished = remote.api.get(
        path("streams", name, "objects"), backfill_state=["active", "pending"], sort="backfill_state", limit=_MOST_SHOWN
    )
    if unfinished["total"]:
        status = f"Backfills to go: {unfinished['total']:,}."
    else:
        lag = (stream["checkpoint"] or {}).get("lag_seconds")
        status = f"The stream is {stream['state']}" + (f", {duration(lag)} behind." if lag is not None else ".")
    line = plain(f"{status} {stream['holdup'] or (stream['error'] or {}).get('message', '')}")
    columns = {"Name": lambda each: each["name"], **backfill_columns(remote)}
    return Group(table(unfinished["items"], columns), line) if unfinished["total"] else line
