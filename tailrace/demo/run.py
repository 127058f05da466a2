"""Starts a source, the local BigQuery and Tailrace, and runs a stream between them."""

import os
import secrets
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import partial
from pathlib import Path

from rich.console import Console

from tailrace.core.errors import NeedsPersonError, Problem
from tailrace.core.schema import Json
from tailrace.demo import display
from tailrace.demo.mysql_shop import mysql_shop
from tailrace.demo.postgresql_shop import PostgresShop, postgresql_shop
from tailrace.demo.processes import BigQueryService, TailraceService
from tailrace.demo.shop import Shop
from tailrace.demo.stream import PATH, PROJECT, USER, DemoStream
from tailrace.sandbox.mysql import MARIADB

_LIVELY_CHARTS = {"TAILRACE_WATCH_SECONDS": "2"}
_SOURCES: dict[str, tuple[str, Callable[[], AbstractContextManager[Shop]]]] = {
    "postgresql": ("PostgreSQL", postgresql_shop),
    "mysql": ("MySQL", mysql_shop),
    "mariadb": ("MariaDB", partial(mysql_shop, MARIADB)),
}


def run_demo(port: int, orders: int, seconds: float | None, source: str = "postgresql") -> None:
    """Everything that it starts or writes is gone when it returns."""
    console = Console(highlight=False, markup=False, soft_wrap=True)
    title, open_shop = _SOURCES[source]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tailrace-demo-")))
        console.print(f"Starting {title} (the first run downloads it)")
        shop = stack.enter_context(open_shop())
        console.print(f"Filling a shop with {orders:,} orders")
        shop.stock(orders)
        console.print("Starting the local BigQuery and Tailrace")
        bigquery = stack.enter_context(BigQueryService(folder / "bigquery"))
        token = os.environ.get("TAILRACE_ADMIN_TOKEN")
        tailrace = stack.enter_context(TailraceService(folder / "tailrace", port, _LIVELY_CHARTS, token))
        (folder / "admin.token").write_text(tailrace.token)
        (folder / "demo.password").write_text(password := secrets.token_urlsafe(12))

        stream = DemoStream(tailrace.http, tailrace.url)
        with shop.traffic():
            stream.start(shop, bigquery.emulator)
            console.print(
                f"\nOpen the console: {stream.sign_in_link(password)}\n"
                f"  The link works once. After that, sign in as {USER} with the password in {folder}/demo.password\n"
                f"Tailrace is at {tailrace.url}\n"
                f'  curl -H "Authorization: Bearer $(cat {folder}/admin.token)" {tailrace.url}/api/v1{PATH}\n'
                f"  TAILRACE_TOKEN=$(cat {folder}/admin.token) {sys.argv[0]} --url {tailrace.url} streams list\n"
                f"The shop:  {shop.client_command(folder)}\n"
                f"Its copy:  dataset {PROJECT}.shop of the local BigQuery, at {bigquery.url}\n"
                "Press Ctrl-C to stop.\n"
            )
            with suppress(KeyboardInterrupt):
                display.watch(console, stream.observe, seconds)

        console.print("\nClosing the shop, and waiting for its last changes")
        stream.wait()
        _compare_counts(console, shop, title, bigquery)


def run_shop(stream: DemoStream, source: Json, emulator: Json, orders: int) -> None:
    """On servers that others run. It goes on where it was after a restart."""
    shop = PostgresShop(source)
    if not shop.is_stocked():
        shop.stock(orders)
    with shop.traffic(), suppress(KeyboardInterrupt):
        stream.start(shop, emulator)
        print("The shop is open, and its stream has started.", flush=True)
        threading.Event().wait()


def _compare_counts(console: Console, shop: Shop, title: str, bigquery: BigQueryService) -> None:
    for table, rows in shop.row_counts().items():
        query = {"query": f"SELECT COUNT(*) FROM shop.{table}", "useLegacySql": False}
        answer = bigquery.http.post(f"/bigquery/v2/projects/{PROJECT}/queries", json=query).raise_for_status().json()
        copied = int(answer["rows"][0]["f"][0]["v"])
        console.print(f"{table}: {rows:,} rows in {title}, {copied:,} in BigQuery")
        if copied != rows:
            raise NeedsPersonError(Problem(code="rows_differ", message="The counts differ.", fix="Please report it."))
