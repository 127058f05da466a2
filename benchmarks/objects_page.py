"""How long a page of objects takes, in a running stream of many small tables, on each kind of control database.

Run from the repository's root: python -m benchmarks.objects_page
The exit status is 1 if a median misses the target.
"""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median, quantiles

from tailrace.demo.processes import BigQueryService
from tailrace.sandbox.postgresql import PostgresServer
from tests.support.cluster import Cluster
from tests.support.many_tables import create_tables, wait_until_flowing
from tests.support.server import Server

TARGET_MS = 100
ROUNDS = 40
PAGES = {
    "the first 1,000": {},
    "the first 100": {"limit": 100},
    "the last 1,000, by cursor": {"cursor": None},
    "1,000 by -estimated_rows": {"sort": "-estimated_rows"},
    "1,000 by -changes, which has no index": {"sort": "-changes"},
    "1,000 by state, filtered": {"sort": "state", "backfill_state": "not_started"},
    "a search": {"q": "_123"},
}


def start_stream(tailrace: Server, postgres: PostgresServer, bigquery: BigQueryService, dataset: str) -> float:
    """Returns the seconds until every table flows."""
    source = {"host": "127.0.0.1", "port": postgres.port, "database": "postgres", "username": "postgres"}
    connections = [
        {"name": "source", "type": "postgresql", "password": postgres.password, **source},
        {"name": "warehouse", "type": "bigquery", "project_id": "local", "emulator": bigquery.emulator},
    ]
    stream = {"name": "many", "source": "source", "destination": "warehouse", "target": {"dataset": dataset}}
    tailrace.call("POST", "/apply", {"connections": connections, "streams": [stream]})
    began = time.perf_counter()
    tailrace.call("POST", "/streams/many/start", {"backfill": False}, force=True)
    wait_until_flowing(tailrace, "/streams/many")
    return time.perf_counter() - began


def measure(tailrace: Server, tables: int) -> bool:
    path, last_cursor = "/streams/many/objects", None
    page = tailrace.call("GET", path, state="flowing")
    if page["total"] != tables:
        raise RuntimeError(f"{page['total']:,} objects flow, not {tables:,}.")
    while page["next"]:
        page = tailrace.call("GET", path, cursor=(last_cursor := page["next"]))
    is_met = True
    for name, parameters in PAGES.items():
        parameters = {key: value or last_cursor for key, value in parameters.items() if value or last_cursor}
        times = []
        for _ in range(ROUNDS):
            began = time.perf_counter()
            tailrace.request("GET", path, **parameters).raise_for_status()
            times.append((time.perf_counter() - began) * 1000)
        print(f"  {name}: median {median(times):.0f} ms, 95th percentile {quantiles(times, n=20)[-1]:.0f} ms")
        is_met &= median(times) < TARGET_MS
    return is_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=10_000)
    tables, met = parser.parse_args().tables, []
    with PostgresServer(settings={"autovacuum": "off"}) as postgres:
        with postgres.connect() as source:
            create_tables(source, tables)
        for kind in ("sqlite", "postgresql"):
            with ExitStack() as stack:
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                bigquery = stack.enter_context(BigQueryService(folder / "bigquery"))
                server = stack.enter_context(Server(folder) if kind == "sqlite" else Cluster(folder))
                tailrace = server if kind == "sqlite" else server.start_all().api
                print(f"{kind}: {tables:,} tables flow after {start_stream(tailrace, postgres, bigquery, kind):.0f} s")
                met.append(measure(tailrace, tables))
    print("" if all(met) else "TARGET MISSED")
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
