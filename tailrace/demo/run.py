"""Starts PostgreSQL, the local BigQuery and Tailrace, and runs a stream between them."""

import os
import secrets
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

from psycopg import sql
from psycopg.conninfo import make_conninfo
from rich.console import Console

from tailrace.core.errors import NeedsPersonError, Problem
from tailrace.core.schema import Json
from tailrace.demo import display, shop
from tailrace.demo.processes import BigQueryService, TailraceService
from tailrace.demo.stream import PATH, PROJECT, USER, DemoStream
from tailrace.sandbox.postgresql import PostgresServer

_LIVELY_CHARTS = {"TAILRACE_WATCH_SECONDS": "2"}


def run_demo(port: int, orders: int, seconds: float | None) -> None:
    """Everything that it starts or writes is gone when it returns."""
    console = Console(highlight=False, markup=False, soft_wrap=True)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tailrace-demo-")))
        console.print("Starting PostgreSQL (the first run downloads it)")
        postgres = stack.enter_context(PostgresServer(settings={"max_slot_wal_keep_size": "2GB"}))
        source = _create_database(postgres)
        conninfo = _conninfo(source)
        console.print(f"Filling a shop with {orders:,} orders")
        shop.stock(conninfo, orders)
        console.print("Starting the local BigQuery and Tailrace")
        bigquery = stack.enter_context(BigQueryService(folder / "bigquery"))
        token = os.environ.get("TAILRACE_ADMIN_TOKEN")
        tailrace = stack.enter_context(TailraceService(folder / "tailrace", port, _LIVELY_CHARTS, token))
        (folder / "admin.token").write_text(tailrace.token)
        (folder / "shop.conninfo").write_text(conninfo)
        (folder / "demo.password").write_text(password := secrets.token_urlsafe(12))

        stream = DemoStream(tailrace.http, tailrace.url)
        with shop.traffic(conninfo):
            stream.start(source, bigquery.emulator)
            console.print(
                f"\nOpen the console: {stream.sign_in_link(password)}\n"
                f"  The link works once. After that, sign in as {USER} with the password in {folder}/demo.password\n"
                f"Tailrace is at {tailrace.url}\n"
                f'  curl -H "Authorization: Bearer $(cat {folder}/admin.token)" {tailrace.url}/api/v1{PATH}\n'
                f"  TAILRACE_TOKEN=$(cat {folder}/admin.token) {sys.argv[0]} --url {tailrace.url} streams list\n"
                f'The shop:  {postgres.programs}/psql "$(cat {folder}/shop.conninfo)"\n'
                f"Its copy:  dataset {PROJECT}.shop of the local BigQuery, at {bigquery.url}\n"
                "Press Ctrl-C to stop.\n"
            )
            with suppress(KeyboardInterrupt):
                display.watch(console, stream.observe, seconds)

        console.print("\nClosing the shop, and waiting for its last changes")
        stream.wait()
        _compare_counts(console, conninfo, bigquery)


def run_shop(stream: DemoStream, source: Json, emulator: Json, orders: int) -> None:
    """On servers that others run. It goes on where it was after a restart."""
    conninfo = _conninfo(source)
    if not shop.is_stocked(conninfo):
        shop.stock(conninfo, orders)
    with shop.traffic(conninfo), suppress(KeyboardInterrupt):
        stream.start(source, emulator)
        print("The shop is open, and its stream has started.", flush=True)
        threading.Event().wait()


def _conninfo(source: Json) -> str:
    keywords = {"host": "host", "port": "port", "dbname": "database", "user": "username", "password": "password"}
    return make_conninfo("", **{keyword: source.get(field) for keyword, field in keywords.items()})


def _create_database(postgres: PostgresServer) -> Json:
    """With an ordinary role that owns it. Returns the fields of its connection."""
    password = secrets.token_hex(12)
    with postgres.connect() as admin:
        admin.execute(sql.SQL("CREATE ROLE shop LOGIN REPLICATION PASSWORD {}").format(password))
        admin.execute("CREATE DATABASE shop OWNER shop")
    return {"host": "127.0.0.1", "port": postgres.port, "database": "shop", "username": "shop", "password": password}


def _compare_counts(console: Console, conninfo: str, bigquery: BigQueryService) -> None:
    for table, rows in shop.row_counts(conninfo).items():
        query = {"query": f"SELECT COUNT(*) FROM shop.{table}", "useLegacySql": False}
        answer = bigquery.http.post(f"/bigquery/v2/projects/{PROJECT}/queries", json=query).raise_for_status().json()
        copied = int(answer["rows"][0]["f"][0]["v"])
        console.print(f"{table}: {rows:,} rows in PostgreSQL, {copied:,} in BigQuery")
        if copied != rows:
            raise NeedsPersonError(Problem(code="rows_differ", message="The counts differ.", fix="Please report it."))
