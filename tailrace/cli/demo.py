"""`tailrace demo` and `tailrace demo-shop`."""

import signal
from typing import Annotated, Literal

import typer

from tailrace.cli.failure import fail, failing_plainly
from tailrace.cli.sandbox_extra import require_sandbox

_USUAL_PORT = 8080
Orders = Annotated[int, typer.Option(min=1, max=10_000_000, metavar="N", help="Orders that the shop starts with.")]


def demo(
    port: Annotated[
        int | None,
        typer.Option(
            min=1, max=65535, help="Port of the console and the API.", show_default="8080, or else any free one"
        ),
    ] = None,
    orders: Orders = 200_000,
    seconds: Annotated[
        float | None, typer.Option(min=0, help="Stop this long after the backfill.", show_default="at Ctrl-C")
    ] = None,
    source: Annotated[
        Literal["postgresql", "mysql", "mariadb"], typer.Option(help="The shop's server: postgresql, mysql or mariadb.")
    ] = "postgresql",
) -> None:
    """Replicate a generated shop into the local BigQuery, all on this machine."""
    require_sandbox("demo")
    from tailrace.demo.run import run_demo
    from tailrace.sandbox.errors import StartError
    from tailrace.sandbox.ports import free_port, is_free

    if port is not None and not is_free(port):
        fail(f"Port {port} is in use.", "Choose another --port.")
    # The servers have sessions of their own, so they would outlive a demo that ended without stopping them.
    _stop_on_signals()
    try:
        with failing_plainly():
            run_demo(port or (_USUAL_PORT if is_free(_USUAL_PORT) else free_port()), orders, seconds, source)
    except StartError as error:
        fail(str(error))


def demo_shop(
    source: Annotated[
        str, typer.Option(envvar="TAILRACE_DEMO_SOURCE", help="The URL of an empty PostgreSQL database.")
    ],
    rest: Annotated[str, typer.Option(help="host:port of the local BigQuery's REST API.")],
    grpc: Annotated[str, typer.Option(help="host:port of its Storage Write API.")],
    orders: Orders = 200_000,
) -> None:
    """Run the demo's shop and stream on servers that are up already: Tailrace is at TAILRACE_URL."""
    import httpx
    import psycopg

    from tailrace.cli.remote import fields
    from tailrace.cli.remote.command import Remote
    from tailrace.cli.remote.errors import CommandError
    from tailrace.demo.run import run_shop
    from tailrace.demo.stream import DemoStream

    _stop_on_signals()
    remote = Remote(None, as_json=False)
    try:
        remote.api.get("/session")
        stream = DemoStream(remote.api.http, remote.api.url)
        with failing_plainly():
            run_shop(stream, fields.from_url(source, remote.note), {"rest": rest, "grpc": grpc}, orders)
    except CommandError as error:
        fail(error.document["detail"], error.document["fix"])
    except (psycopg.Error, httpx.HTTPError) as error:
        fail(f"The shop cannot be run: {error}")


def _stop_on_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
