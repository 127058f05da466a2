"""The orders workload into each kind of destination: files beside BigQuery's path, PostgreSQL beside a subscription.

Run from the repository's root: python -m benchmarks.destinations
In each round all copy the same table, and then read the same backlog. The exit status is 1 if a target is missed.
"""

import argparse
import shutil
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import fastavro
import pyarrow.parquet as pq

from benchmarks import orders
from benchmarks.measuring import MEMORY_TARGET_MB, Result, SinkStream, TimedStream, require_count
from benchmarks.sink import running_sink
from benchmarks.subscription import Subscription, require_equal
from tailrace.demo.processes import BigQueryService, TailraceService
from tailrace.sandbox.postgresql import PostgresServer

FILE_TARGETS = {"parquet": 0.7, "avro": 0.3, "json": 0.3}
_SETTINGS = {"autovacuum": "off", "max_wal_size": "8GB"}


def connection_to(server: PostgresServer, kind: str) -> dict:
    account = {"username": "postgres", "password": server.password}
    return {"type": kind, "host": "127.0.0.1", "port": server.port, "database": "postgres", **account}


class FileStream(TimedStream):
    def __init__(self, tailrace: TailraceService, source: dict, folder: Path, format: str):
        self._folder = folder / format
        self._folder.mkdir()
        super().__init__(tailrace, format, source, {"type": "files", "folder": str(self._folder)}, {"format": format})

    def _check(self, rows: int) -> None:
        files = [path for path in self._folder.rglob("*") if path.is_file()]
        require_count(sum(map(events_in, files)), rows)
        # Or the next round's backfill would begin with a TRUNCATE event.
        for table_folder in self._folder.iterdir():
            shutil.rmtree(table_folder)


def events_in(path: Path) -> int:
    with path.open("rb") as file:
        if path.suffix == ".avro":
            return sum(block.num_records for block in fastavro.block_reader(file))
        return pq.read_metadata(file).num_rows if path.suffix == ".parquet" else file.read().count(b"\n")


class SqlStream(TimedStream):
    def __init__(self, tailrace: TailraceService, source: PostgresServer, copy: PostgresServer):
        self._servers = source, copy
        ends = connection_to(source, "postgresql"), connection_to(copy, "postgresql_destination")
        super().__init__(tailrace, "postgresql", *ends, {"namespace": "copy"})

    def delete(self) -> None:
        super().delete()
        with self._servers[1].connect() as copy:
            copy.execute("DROP SCHEMA IF EXISTS copy CASCADE")

    def _check(self, rows: int) -> None:
        require_equal(*self._servers, "copy.orders")


def run_round(
    streams: dict[str, TimedStream], peer: Subscription, servers: list[PostgresServer], rows: int
) -> dict[tuple[str, str], Result]:
    def write(*statements: str) -> None:
        for server, its in zip(servers, (statements, ()), strict=True):
            with server.connect() as connection:
                for statement in (*its, "CHECKPOINT"):
                    connection.execute(statement)

    results, changes = {}, rows // 200 * 100
    write("DROP TABLE IF EXISTS orders", orders.TABLE, orders.insert(1, rows), "VACUUM ANALYZE orders")
    results["backfill", "subscription"] = Result(rows / peer.backfill_seconds(), [], 0, 0)
    for name, stream in streams.items():
        stream.create()
        results["backfill", name] = stream.measure("start", rows, [])
        stream.pause()
    write(orders.backlog(rows + 1, changes))
    results["log", "subscription"] = Result(changes / peer.log_seconds(), [], 0, 0)
    peer.drop()
    for name, stream in streams.items():
        results["log", name] = stream.measure("resume", changes, [])
        stream.delete()
    return results


def report(case: str, name: str, peer: str, results: dict[tuple[str, str], list[Result]], target: float) -> bool:
    ours, theirs = results[case, name], results[case, peer]
    shares = sorted(one.rate / other.rate for one, other in zip(ours, theirs, strict=True))
    rate, peer_rate = (median(result.rate for result in each) for each in (ours, theirs))
    megabytes = max(result.megabytes for result in ours)
    is_met = median(shares) >= target and megabytes < MEMORY_TARGET_MB
    print(
        f"{case} into {name}: {rate:,.0f} rows/s, {median(shares):.0%} ({shares[0]:.0%} to {shares[-1]:.0%}) of "
        f"{peer}'s {peer_rate:,.0f}; largest worker {megabytes:.0f} MB{'' if is_met else '  TARGET MISSED'}"
    )
    return is_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="in the backfill; the log gets half as many")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    results = defaultdict(list)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        servers = [stack.enter_context(PostgresServer(settings=_SETTINGS)) for _ in range(2)]
        others = BigQueryService(folder / "bigquery"), running_sink(), TailraceService(folder / "tailrace")
        bigquery, sink, tailrace = map(stack.enter_context, others)
        source = connection_to(servers[0], "postgresql")
        streams = {
            "bigquery": SinkStream(source, bigquery, sink, tailrace),
            **{format: FileStream(tailrace, source, folder, format) for format in FILE_TARGETS},
            "postgresql": SqlStream(tailrace, *servers),
        }
        for _ in range(options.rounds):
            for key, result in run_round(streams, Subscription(*servers), servers, options.rows).items():
                results[key].append(result)
                print(f"  {', '.join(key)}: {result.rate:,.0f} rows/s", file=sys.stderr)
    contests = [(format, "bigquery", target) for format, target in FILE_TARGETS.items()]
    contests.append(("postgresql", "subscription", 0))
    met = [report(case, name, peer, results, target) for case in ("backfill", "log") for name, peer, target in contests]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
