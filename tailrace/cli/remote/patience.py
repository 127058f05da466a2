"""What the commands that wait have in common: they show progress, and outlast a restart of the server."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from concurrent.futures import wait as wait_for_any
from contextlib import suppress
from typing import Annotated, TypeVar

from rich.console import RenderableType
from rich.live import Live
from typer import Option

from tailrace.cli.failure import Exit
from tailrace.cli.remote.errors import CommandError
from tailrace.cli.remote.output import Output

Timeout = Annotated[
    float | None, Option(min=0, metavar="SECONDS", help="How long to wait.", show_default="as long as it takes")
]
Answer = TypeVar("Answer")

_LONGEST_CALL_SECONDS = 86_400
_REDRAW_SECONDS = 0.5
_RETRY_SECONDS = 1.0
_LONGEST_OUTAGE_SECONDS = 120


class Deadline:
    def __init__(self, timeout: float | None) -> None:
        self._at = time.monotonic() + (float("inf") if timeout is None else timeout)

    @property
    def seconds(self) -> float:
        """That are left, as far as one request may wait."""
        return round(min(_LONGEST_CALL_SECONDS, max(0, self._at - time.monotonic())), 1)


def insisting(ask: Callable[[], Answer], deadline: Deadline) -> Answer:
    """Asks again if the server restarts, or a proxy gives up on the request."""
    answered_at = time.monotonic()
    while True:
        asked_at = time.monotonic()
        try:
            return ask()
        except CommandError as error:
            now = time.monotonic()
            answered_at = now if now - asked_at > 15 else answered_at
            may_pass = error.exit is Exit.UNAVAILABLE and now - answered_at < _LONGEST_OUTAGE_SECONDS
            if not (may_pass or error.exit is Exit.TIMED_OUT) or deadline.seconds <= _RETRY_SECONDS:
                raise
        time.sleep(_RETRY_SECONDS)


def with_progress(output: Output, work: Callable[[], Answer], progress: Callable[[], RenderableType]) -> Answer:
    """Progress is drawn on a terminal only."""
    answer: Future[Answer] = Future()

    def run() -> None:
        try:
            answer.set_result(work())
        except Exception as error:
            answer.set_exception(error)

    # A daemon, so that Ctrl-C need not wait for its request.
    threading.Thread(target=run, daemon=True).start()
    if output.out.is_terminal and not output.as_json:
        with Live(console=output.out, auto_refresh=False, transient=True) as live:
            while not wait_for_any([answer], _REDRAW_SECONDS).done:
                with suppress(CommandError):
                    live.update(progress(), refresh=True)
    return answer.result()
