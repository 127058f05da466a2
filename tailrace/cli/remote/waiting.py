"""`tailrace wait`."""

import threading
import time
from concurrent.futures import Future
from concurrent.futures import wait as wait_for_any
from contextlib import suppress
from typing import Annotated

from rich.console import Group, RenderableType
from rich.live import Live
from typer import Option

from tailrace.cli.failure import Exit
from tailrace.cli.remote.client import Client, path
from tailrace.cli.remote.command import Remote
from tailrace.cli.remote.errors import CommandError
from tailrace.cli.remote.objects import backfill_columns
from tailrace.cli.remote.output import Json, duration, plain, table

_LONGEST_CALL_SECONDS = 86_400
_REDRAW_SECONDS = 0.5
_RETRY_SECONDS = 1.0
_LONGEST_OUTAGE_SECONDS = 120
_MOST_SHOWN = 10


def wait(
    remote: Remote,
    stream: str,
    timeout: Annotated[float | None, Option(min=0, help="In seconds.", show_default="for as long as it takes")] = None,
) -> None:
    """Wait until backfills are done, and all that was committed before now is in the destination."""
    remote.api.get(path("streams", stream))
    answer: Future[Json] = Future()

    def ask() -> None:
        try:
            answer.set_result(_caught_up(remote.api, stream, timeout))
        except Exception as error:
            answer.set_exception(error)

    # A daemon, so that Ctrl-C need not wait for its request.
    threading.Thread(target=ask, daemon=True).start()
    if remote.out.is_terminal and not remote.as_json:
        with Live(console=remote.out, auto_refresh=False, transient=True) as live:
            while not wait_for_any([answer], _REDRAW_SECONDS).done:
                with suppress(CommandError):
                    live.update(_progress(remote, stream), refresh=True)
    caught_up = answer.result()
    remote.problems(caught_up["warnings"], remote.err)
    remote.done(caught_up, f"Stream {stream} has {'completed' if caught_up['state'] == 'completed' else 'caught up'}.")


def _caught_up(api: Client, stream: str, timeout: float | None) -> Json:
    """Asks again if the server restarts, or a proxy gives up on the request."""
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    answered_at = time.monotonic()
    while True:
        asked_at = time.monotonic()
        seconds = round(min(_LONGEST_CALL_SECONDS, max(0, deadline - asked_at)), 1)
        try:
            return dict(api.call("POST", path("streams", stream, "wait"), timeout=seconds))
        except CommandError as error:
            now = time.monotonic()
            answered_at = now if now - asked_at > 15 else answered_at
            may_pass = error.exit is Exit.UNAVAILABLE and now - answered_at < _LONGEST_OUTAGE_SECONDS
            if not (may_pass or error.exit is Exit.TIMED_OUT) or now + _RETRY_SECONDS >= deadline:
                raise
        time.sleep(_RETRY_SECONDS)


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
