"""The orders workload from MySQL, against the mysql client and pymysqlreplication's own decoding.

Run from the repository's root: python -m benchmarks.mysql
The exit status is 1 if a target is missed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

from pymysqlreplication import BinLogStreamReader
from pymysqlreplication.row_event import DeleteRowsEvent, UpdateRowsEvent, WriteRowsEvent

from benchmarks import mysql_orders as orders
from benchmarks.measuring import MEMORY_TARGET_MB, Result, SinkStream
from benchmarks.sink import running_sink
from tailrace.demo.processes import BigQueryService, TailraceService
from tailrace.sandbox.mysql import MysqlServer

BACKFILL_TARGET, LOG_TARGET = 0.6, 20
_LIBRARY_CHANGES = 100_000
# The library names no column unless the log does.
_SETTINGS = {"innodb_buffer_pool_size": "2G", "cte_max_recursion_depth": "100000000", "binlog_row_metadata": "FULL"}


class Bench:
    def __init__(self, server: MysqlServer, stream: SinkStream) -> None:
        self._server, self._stream = server, stream
        self._cursor = server.connect().cursor()
        self._sql("CREATE DATABASE shop", "USE shop")

    def backfill(self, rows: int) -> Result:
        self._stream.delete()
        self._sql("DROP TABLE IF EXISTS orders", orders.TABLE, orders.insert(1, rows), "ANALYZE TABLE orders")
        self._settle()
        self._stream.create()
        return self._stream.measure("start", rows, [rows / self._client_seconds()])

    def log(self, first_new: int, changes: int) -> Result:
        self._stream.pause()
        [(file, offset, *_)] = self._sql("SHOW BINARY LOG STATUS")
        self._sql(*orders.backlog(first_new, changes))
        self._settle()
        return self._stream.measure("resume", changes, [self._library_rate(file, offset)])

    def one_transaction(self, first_new: int, rows: int) -> Result:
        self._stream.pause()
        self._sql(orders.insert(first_new, rows))
        self._settle()
        return self._stream.measure("resume", rows, [])

    def _client_seconds(self) -> float:
        place = ["--host=127.0.0.1", f"--port={self._server.port}", "--user=admin", "--ssl-mode=DISABLED"]
        command = [self._server.client(), "--no-defaults", *place, "--get-server-public-key", "--batch", "--quick"]
        environment, started = os.environ | {"MYSQL_PWD": self._server.password}, time.perf_counter()
        subprocess.run(
            [*command, "-e", "SELECT * FROM shop.orders"], env=environment, stdout=subprocess.DEVNULL, check=True
        )
        return time.perf_counter() - started

    def _library_rate(self, file: str, offset: int) -> float:
        """Over the first part of the same backlog."""
        place = {"host": "127.0.0.1", "port": self._server.port, "user": "admin", "password": self._server.password}
        kinds = [WriteRowsEvent, UpdateRowsEvent, DeleteRowsEvent]
        start = {"log_file": file, "log_pos": offset, "resume_stream": True}
        changes, started = 0, time.perf_counter()
        with closing(BinLogStreamReader(place | {"ssl_disabled": True}, 7, only_events=kinds, **start)) as events:
            for event in events:
                if (changes := changes + len(event.rows)) >= _LIBRARY_CHANGES:
                    break
        return changes / (time.perf_counter() - started)

    def _settle(self) -> None:
        """Writes the table's pages out, as PostgreSQL's CHECKPOINT does."""
        self._sql("FLUSH TABLES orders FOR EXPORT", "UNLOCK TABLES")

    def _sql(self, *statements: str) -> tuple:
        for statement in statements:
            self._cursor.execute(statement)
        return self._cursor.fetchall()


def report(name: str, results: list[Result], peer: str = "", target: float = 0) -> bool:
    rate, megabytes = median(each.rate for each in results), max(each.megabytes for each in results)
    print(f"MySQL, {name}: {rate:,.0f} rows/s; largest worker {megabytes:.0f} MB")
    ratios = sorted(each.rate / ceiling for each in results for ceiling in each.ceilings)
    if ratios:
        theirs = median(each.ceilings[0] for each in results)
        print(f"  {median(ratios):.2f} times ({ratios[0]:.2f} to {ratios[-1]:.2f}) {peer}'s {theirs:,.0f}")
    if not (is_met := megabytes < MEMORY_TARGET_MB and median(ratios or [0]) >= target):
        print("  TARGET MISSED")
    return is_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="in the backfill; the log gets half as many")
    parser.add_argument("--transaction-rows", type=int, default=5_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    rows = options.rows
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(MysqlServer(settings=_SETTINGS))
        source = {"type": "mysql", "host": "127.0.0.1", "port": server.port, "ssl_mode": "disable"}
        source |= {"username": "admin", "password": server.password}
        services = BigQueryService(folder / "bigquery"), running_sink(), TailraceService(folder / "tailrace")
        bench = Bench(server, SinkStream(source, *map(stack.enter_context, services)))
        rounds = [(bench.backfill(rows), bench.log(rows + 1, rows // 200 * 100)) for _ in range(options.rounds)]
        backfills, logs = map(list, zip(*rounds, strict=True))
        met = [
            report("backfill", backfills, "the mysql client", BACKFILL_TARGET),
            report("log", logs, "pymysqlreplication", LOG_TARGET),
            report("one transaction", [bench.one_transaction(2 * rows, options.transaction_rows)]),
        ]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
