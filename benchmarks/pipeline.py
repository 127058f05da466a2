"""The orders workload through `tailrace serve`, on default settings, into a sink that counts and acknowledges.

Run from the repository's root: python -m benchmarks.pipeline
A rate covers the time from the stream's turning `running` until `wait` answers, and the rows received in it.
The exit status is 1 if a target is missed.
"""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks import ceilings, orders
from benchmarks.measuring import MEMORY_TARGET_MB, Result, SinkStream
from benchmarks.sink import Sink, running_sink
from tailrace.demo.processes import BigQueryService, TailraceService
from tailrace.sandbox.postgresql import PostgresServer

BACKFILL_TARGET, LOG_TARGET, MAPPED_TARGET = 0.5, 0.6, 0.8


class Bench:
    """A result's ceilings are the plain client's, and then the paced one's."""

    def __init__(self, postgres: PostgresServer, bigquery: BigQueryService, sink: Sink, tailrace: TailraceService):
        self._conninfo = postgres.conninfo()
        self._source = postgres.connect()
        source = {"type": "postgresql", "host": "127.0.0.1", "port": postgres.port, "database": "postgres"}
        source |= {"username": "postgres", "password": postgres.password}
        self._stream = SinkStream(source, bigquery, sink, tailrace)

    def backfill(self, rows: int, mapping: dict) -> Result:
        self._stream.delete()
        self._sql("DROP TABLE IF EXISTS orders", orders.TABLE, orders.insert(1, rows), "VACUUM ANALYZE orders")
        self._stream.create(tables={"public.orders": mapping})
        [written] = self._source.execute(f"SELECT count(*) FROM orders WHERE {mapping.get('filter', True)}").fetchone()
        rates = [rows / ceilings.copy_seconds(self._conninfo, rows, paced=paced) for paced in (False, True)]
        return self._stream.measure("start", written, rates)

    def log(self, first_new: int, changes: int) -> Result:
        self._write_while_paused(orders.backlog(first_new, changes))
        commits = changes // orders.CHANGES_PER_TRANSACTION
        rates = [changes / ceilings.log_seconds(self._conninfo, commits, paced=paced) for paced in (False, True)]
        return self._stream.measure("resume", changes, rates)

    def one_transaction(self, first_new: int, rows: int) -> Result:
        self._write_while_paused(orders.insert(first_new, rows))
        return self._stream.measure("resume", rows, [])

    def _write_while_paused(self, statement: str) -> None:
        self._stream.pause()
        self._sql(statement)

    def _sql(self, *statements: str) -> None:
        for statement in (*statements, "CHECKPOINT"):
            self._source.execute(statement)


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
