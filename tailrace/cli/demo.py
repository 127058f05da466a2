"""`tailrace demo`."""

import signal
from typing import Annotated

import typer

from tailrace.cli.failure import fail
from tailrace.cli.sandbox_extra import require_sandbox

_USUAL_PORT = 8080


def demo(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Port of the API.", show_default="8080, or else any free one")
    ] = None,
    orders: Annotated[int, typer.Option(min=1, max=10_000_000, help="Orders that the shop starts with.")] = 200_000,
    seconds: Annotated[
        float | None, typer.Option(min=0, help="Stop this long after the backfill.", show_default="at Ctrl-C")
    ] = None,
) -> None:
    """Replicate a generated shop from PostgreSQL into the local BigQuery, all on this machine."""
    require_sandbox("demo")
    from tailrace.core.errors import TailraceError
    from tailrace.demo.run import run_demo
    from tailrace.sandbox.errors import StartError
    from tailrace.sandbox.ports import free_port, is_free

    if port is not None and not is_free(port):
        fail(f"Port {port} is in use.", "Choose another --port.")
    # The servers have sessions of their own, so they would outlive a demo that ended without stopping them.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        run_demo(port or (_USUAL_PORT if is_free(_USUAL_PORT) else free_port()), orders, seconds)
    except TailraceError as error:
        fail(error.problem.message, error.problem.fix)
    except StartError as error:
        fail(str(error))
