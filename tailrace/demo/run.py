"""Starts PostgreSQL, the local BigQuery and Tailrace, and runs a stream between them."""

import os
import secrets
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from psycopg import sql
from psycopg.conninfo import make_conninfo
from rich.console import Console

from tailrace.core.errors import NeedsPersonError, Problem
from tailrace.core.schema import Json
from tailrace.demo import display, shop
from tailrace.demo.processes import BigQueryService, TailraceService
from tailrace.sandbox.postgresql import PostgresServer

_PROJECT = "local"
_STREAM = "/streams/shop-to-warehouse"


def run_demo(port: int, orders: int, seconds: float | None) -> None:
    """Everything that it starts or writes is gone when it returns."""
    console = Console(highlight=False, markup=False, soft_wrap=True)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tailrace-demo-")))
        console.print("Starting PostgreSQL (the first run downloads it)")
        postgres = stack.enter_context(PostgresServer(settings={"max_slot_wal_keep_size": "2GB"}))
        source = _create_database(postgres)
        conninfo = make_conninfo(
            host=source["host"], port=source["port"], dbname="shop", user="shop", password=source["password"]
        )
        console.print(f"Filling a shop with {orders:,} orders")
        shop.stock(conninfo, orders)
        console.print("Starting the local BigQuery and Tailrace")
        bigquery = stack.enter_context(BigQueryService(folder / "bigquery"))
        token = os.environ.get("TAILRACE_ADMIN_TOKEN")
        tailrace = stack.enter_context(TailraceService(folder / "tailrace", port, token=token))
        (folder / "admin.token").write_text(tailrace.token)
        (folder / "shop.conninfo").write_text(conninfo)

        with shop.traffic(conninfo):
            _start_stream(tailrace, source, bigquery)
            console.print(
                f"\nTailrace is at {tailrace.url}\n"
                f'  curl -H "Authorization: Bearer $(cat {folder}/admin.token)" {tailrace.url}/api/v1{_STREAM}\n'
                f'The shop:  {postgres.programs}/psql "$(cat {folder}/shop.conninfo)"\n'
                f"Its copy:  dataset {_PROJECT}.shop of the local BigQuery, at {bigquery.url}\n"
                "Press Ctrl-C to stop.\n"
            )
            with suppress(KeyboardInterrupt):
                display.watch(console, lambda: _observe(tailrace), seconds)

        console.print("\nClosing the shop, and waiting for its last changes")
        _call(tailrace, "POST", f"{_STREAM}/wait")
        _compare_counts(console, conninfo, bigquery)


def _create_database(postgres: PostgresServer) -> Json:
    """With an ordinary role that owns it. Returns the fields of its connection."""
    password = secrets.token_hex(12)
    with postgres.connect() as admin:
        admin.execute(sql.SQL("CREATE ROLE shop LOGIN REPLICATION PASSWORD {}").format(password))
        admin.execute("CREATE DATABASE shop OWNER shop")
    return {"host": "127.0.0.1", "port": postgres.port, "database": "shop", "username": "shop", "password": password}


def _start_stream(tailrace: TailraceService, source: Json, bigquery: BigQueryService) -> None:
    destination = {"project_id": _PROJECT, "emulator": bigquery.emulator}
    stream = {
        "name": _STREAM.rpartition("/")[2],
        "source": "shop",
        "destination": "warehouse",
        "include": ["public.*"],
        "target": {"dataset": "shop", "table": "{table}"},
        "backfill": {"chunk_rows": 20_000},
    }
    _call(tailrace, "POST", "/connections", {"name": "shop", "type": "postgresql", **source})
    _call(tailrace, "POST", "/connections", {"name": "warehouse", "type": "bigquery", **destination})
    _call(tailrace, "POST", "/streams", stream)
    _call(tailrace, "POST", f"{_STREAM}/start")


def _observe(tailrace: TailraceService) -> tuple[Json, list[Json]]:
    return _call(tailrace, "GET", _STREAM), _call(tailrace, "GET", f"{_STREAM}/objects")["items"]


def _call(tailrace: TailraceService, method: str, path: str, body: Json | None = None) -> Any:
    response = tailrace.http.request(method, f"/api/v1{path}", json=body)
    answer = response.json()
    if response.is_error:
        raise NeedsPersonError(Problem(code=answer["code"], message=answer["detail"], fix=answer["fix"]))
    return answer


def _compare_counts(console: Console, conninfo: str, bigquery: BigQueryService) -> None:
    for table, rows in shop.row_counts(conninfo).items():
        query = {"query": f"SELECT COUNT(*) FROM shop.{table}", "useLegacySql": False}
        answer = bigquery.http.post(f"/bigquery/v2/projects/{_PROJECT}/queries", json=query).raise_for_status().json()
        copied = int(answer["rows"][0]["f"][0]["v"])
        console.print(f"{table}: {rows:,} rows in PostgreSQL, {copied:,} in BigQuery")
        if copied != rows:
            raise NeedsPersonError(Problem(code="rows_differ", message="The counts differ.", fix="Please report it."))
