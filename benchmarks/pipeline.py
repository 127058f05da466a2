"""The orders workload through `tailrace serve`, on default settings, into a sink that counts and acknowledges.

Run from the repository's root: python -m benchmarks.pipeline
A rate covers the time from the stream's turning `running` until `wait` answers, and the rows received in it.
The exit status is 1 if a target is missed.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks import ceilings, orders
from benchmarks.peaks import PeakMemory
from benchmarks.sink import Sink, running_sink
from tailrace.demo.processes import BigQueryService, TailraceService
from tailrace.sandbox.postgresql import PostgresServer

BACKFILL_TARGET, LOG_TARGET, MAPPED_TARGET, MEMORY_TARGET_MB = 0.5, 0.6, 0.8, 400


@dataclass(frozen=True)
class Result:
    rate: float
    ceilings: list[float]
    """Of the plain client, then of the paced one."""
    start_seconds: float
    megabytes: float


class Bench:
    def __init__(self, postgres: PostgresServer, bigquery: BigQueryService, sink: Sink, tailrace: TailraceService):
        self._conninfo = postgres.conninfo()
        self._source = postgres.connect()
        self._sink, self._tailrace = sink, tailrace
        source = {"host": "127.0.0.1", "port": postgres.port, "database": "postgres", "username": "postgres"}
        # The local BigQuery only keeps the table's definition.
        destination = {"project_id": "local", "emulator": bigquery.emulator | {"grpc": sink.address}}
        self._post("/connections", name="source", type="postgresql", password=postgres.password, **source)
        self._post("/connections", name="sink", type="bigquery", mask_key="0123456789abcdef", **destination)

    def backfill(self, rows: int, mapping: dict) -> Result:
        self._tailrace.http.delete("/api/v1/streams/orders")
        self._sql("DROP TABLE IF EXISTS orders", orders.TABLE, orders.insert(1, rows), "VACUUM ANALYZE orders")
        settings = {"target": {"dataset": "shop"}, "tables": {"public.orders": mapping}}
        self._post("/streams", name="orders", source="source", destination="sink", **settings)
        [written] = self._source.execute(f"SELECT count(*) FROM orders WHERE {mapping.get('filter', True)}").fetchone()
        rates = [rows / ceilings.copy_seconds(self._conninfo, rows, paced=paced) for paced in (False, True)]
        return self._measure("start", written, rates)

    def log(self, first_new: int, changes: int) -> Result:
        self._write_while_paused(orders.backlog(first_new, changes))
        commits = changes // orders.CHANGES_PER_TRANSACTION
        rates = [changes / ceilings.log_seconds(self._conninfo, commits, paced=paced) for paced in (False, True)]
        return self._measure("resume", changes, rates)

    def one_transaction(self, first_new: int, rows: int) -> Result:
        self._write_while_paused(orders.insert(first_new, rows))
        return self._measure("resume", rows, [])

    def _write_while_paused(self, statement: str) -> None:
        self._post("/streams/orders/pause")
        _until(lambda: self._tailrace.http.get("/api/v1/streams/orders").json()["state"] == "paused")
        self._sql(statement)

    def _measure(self, action: str, rows: int, ceiling_rates: list[float]) -> Result:
        with PeakMemory(self._tailrace.pid) as peak:
            asked = time.perf_counter()
            self._post(f"/streams/orders/{action}")
            early = self._sink.take_count()
            running = time.perf_counter()
            self._post("/streams/orders/wait?timeout=500")
            done = time.perf_counter()
        if (received := early + self._sink.take_count()) != rows:
            raise RuntimeError(f"The sink received {received:,} rows, not {rows:,}.")
        return Result((rows - early) / (done - running), ceiling_rates, running - asked, peak.megabytes)

    def _sql(self, *statements: str) -> None:
        for statement in (*statements, "CHECKPOINT"):
            self._source.execute(statement)

    def _post(self, path: str, **body: object) -> None:
        response = self._tailrace.http.post(f"/api/v1{path}", json=body or None)
        if response.is_error:
            raise RuntimeError(response.text)


def _until(condition: Callable[[], bool]) -> None:
    while not condition():
        time.sleep(0.05)


def report(name: str, results: list[Result], target: float | None) -> bool:
    """Prints the medians, and returns whether they meet the targets. That for speed is against the plain client."""
    rate, start = (median(getattr(result, field) for result in results) for field in ("rate", "start_seconds"))
    megabytes = max(result.megabytes for result in results)
    print(f"{name}: {rate:,.0f} rows/s after a start of {start:.2f} s; largest worker {megabytes:.0f} MB")
    is_met = megabytes < MEMORY_TARGET_MB
    for place, client in enumerate(("plain", "paced") if target else ()):
        shares = sorted(result.rate / result.ceilings[place] for result in results)
        ceiling = median(result.ceilings[place] for result in results)
        print(f"  {median(shares):.0%} ({shares[0]:.0%} to {shares[-1]:.0%}) of the {client} client's {ceiling:,.0f}")
        is_met &= client == "paced" or median(shares) >= target
    if not is_met:
        print("  TARGET MISSED")
    return is_met


def report_mapped(name: str, mapped: list[Result], plain: list[Result]) -> bool:
    is_met = report(f"{name}, with two masks and a filter", mapped, None)
    shares = sorted(one.rate / other.rate for one, other in zip(mapped, plain, strict=True))
    print(f"  {median(shares):.0%} ({shares[0]:.0%} to {shares[-1]:.0%}) of the rate without them")
    if median(shares) < MAPPED_TARGET:
        print("  TARGET MISSED")
    return is_met and median(shares) >= MAPPED_TARGET


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="in the backfill; the log gets half as many")
    parser.add_argument("--transaction-rows", type=int, default=5_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    rows = options.rows
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        servers = (
            PostgresServer(settings={"autovacuum": "off", "max_wal_size": "8GB"}),
            BigQueryService(folder / "bigquery"),
            running_sink(),
            TailraceService(folder / "tailrace"),
        )
        bench = Bench(*map(stack.enter_context, servers))

        def both(mapping: dict) -> list[Result]:
            return [bench.backfill(rows, mapping), bench.log(rows + 1, rows // 200 * 100)]

        rounds = [both(orders.MAPPING) + both({}) for _ in range(options.rounds)]
        mapped_backfills, mapped_logs, backfills, logs = map(list, zip(*rounds, strict=True))
        met = [
            report("backfill", backfills, BACKFILL_TARGET),
            report("log", logs, LOG_TARGET),
            report_mapped("backfill", mapped_backfills, backfills),
            report_mapped("log", mapped_logs, logs),
            report("one transaction", [bench.one_transaction(2 * rows, options.transaction_rows)], None),
        ]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
