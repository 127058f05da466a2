"""The commands that run Tailrace: `serve` on one machine; `api`, `worker` and `scheduler` in a cluster."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from tailrace.cli.failure import fail, failing_plainly
from tailrace.cli.settings import (
    DataDir,
    HealthPort,
    Host,
    LogFormat,
    MaxBackfillTasks,
    MaxStreams,
    Pools,
    Port,
    settings_from,
)
from tailrace.core.loading import loading

if TYPE_CHECKING:
    from tailrace.services.settings import Settings


def serve(
    data_dir: DataDir = None,
    port: Port = None,
    host: Host = None,
    max_streams: MaxStreams = None,
    max_backfill_tasks: MaxBackfillTasks = None,
    worker_pools: Pools = None,
    log_format: LogFormat = None,
) -> None:
    """Run the API, a worker and a scheduler, from one data folder."""
    settings = settings_from(locals())
    with loading():
        from tailrace.api import server

    with failing_plainly():
        server.serve(settings)


def api(port: Port = None, host: Host = None, log_format: LogFormat = None) -> None:
    """Run a cluster's API."""
    settings = _cluster_settings(locals())
    with loading():
        from tailrace.api import server

    with failing_plainly():
        server.run_api(settings)


def worker(
    worker_pools: Pools = None,
    max_streams: MaxStreams = None,
    max_backfill_tasks: MaxBackfillTasks = None,
    health_port: HealthPort = None,
    host: Host = None,
    log_format: LogFormat = None,
) -> None:
    """Run a cluster's worker, which reads sources and writes destinations."""
    settings = _cluster_settings(locals())
    with loading():
        from tailrace.workers import processes

    with failing_plainly():
        processes.run_alone(settings, processes.worker)


def scheduler(health_port: HealthPort = None, host: Host = None, log_format: LogFormat = None) -> None:
    """Run a cluster's scheduler, which hands out work and sends alerts."""
    settings = _cluster_settings(locals())
    with loading():
        from tailrace.workers import processes

    with failing_plainly():
        processes.run_alone(settings, processes.scheduler)


def ready(port: Annotated[int, typer.Option(min=1, max=65535, help="Its --port or --health-port.")] = 8080) -> None:
    """Exit with 0 if the process on this machine is ready, and else with 1. For health checks."""
    from http.client import HTTPConnection, HTTPException

    connection = HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", "/readyz")
        response = connection.getresponse()
        answer = response.read().decode(errors="replace")
    except (OSError, HTTPException) as error:
        fail(f"Nothing answers on port {port}: {error}.")
    if response.status != 200:
        fail(answer)


def _cluster_settings(flags: dict[str, Any]) -> "Settings":
    settings = settings_from(flags)
    if not (settings.database_url and settings.broker_url):
        fail(
            "A cluster needs TAILRACE_DATABASE_URL (PostgreSQL) and TAILRACE_BROKER_URL (Redis).",
            "Set both, or run `tailrace serve`, which needs neither.",
        )
    return settings
