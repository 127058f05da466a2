"""How soon the console answers a search among many tables, in the wizard's tree and on the Objects tab.

Run from the repository's root: python -m benchmarks.console
The exit status is 1 if a target is missed.
"""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median, quantiles

from playwright.sync_api import Locator, sync_playwright

from benchmarks.objects_page import start_stream
from tailrace.demo.processes import BigQueryService
from tailrace.sandbox.postgresql import PostgresServer
from tests.support import chromium
from tests.support.console import Console
from tests.support.many_tables import create_tables
from tests.support.server import Server

TARGET_MS, MOST_ROWS, ROUNDS = 200, 200, 10
# From the input's event until the frame after the one that shows the answer.
_TIME_ANSWER = """(box, [selector, answer]) => {
    window.answered = new Promise((resolve) => box.addEventListener("input", ({timeStamp}) => {
        const look = () => document.querySelector(selector)?.textContent.startsWith(answer)
            ? setTimeout(() => resolve(performance.now() - timeStamp))
            : requestAnimationFrame(look);
        requestAnimationFrame(look);
    }, {once: true, capture: true}));
}"""


def searches(tables: int) -> list[tuple[str, str]]:
    """Each text with how many tables it finds: one, a few, a tenth and all."""
    names = [f"public.table_{number}" for number in range(tables)]
    texts = (f"_{tables - 1}", "_12", "_1", "table")
    return [(text, f"{sum(text in name for name in names):,}") for text in texts]


def measure(title: str, console: Console, box: Locator, counter: str, noun: str, rows: Locator, tables: int) -> bool:
    times, most_rows = [], 0
    for text, found in searches(tables) * ROUNDS:
        box.evaluate(_TIME_ANSWER, [counter, f"{found} {noun}"])
        box.fill(text)
        times.append(console.page.evaluate("answered"))
        most_rows = max(most_rows, rows.count())
    slow = quantiles(times, n=20)[-1]
    print(f"{title}: median {median(times):.0f} ms, 95th percentile {slow:.0f} ms, slowest {max(times):.0f} ms")
    print(f"  at most {most_rows} rows in the DOM")
    return slow < TARGET_MS and most_rows < MOST_ROWS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=10_000)
    tables = parser.parse_args().tables
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(PostgresServer(settings={"autovacuum": "off"}))
        create_tables(stack.enter_context(postgres.connect()), tables)
        bigquery = stack.enter_context(BigQueryService(folder / "bigquery"))
        tailrace = stack.enter_context(Server(folder))
        start_stream(tailrace, postgres, bigquery, "many")
        browser = chromium.launch(stack.enter_context(sync_playwright()))
        console = Console(browser, tailrace).sign_in(at="/streams/many/objects")
        page = console.page
        console.sees("public.table_0")
        box, counter = console.field("Search objects"), "main section [role=status]"
        is_met = measure("Objects tab", console, box, counter, "object", page.locator("tr"), tables)

        began = time.perf_counter()
        console.follow("Edit")
        console.sees("table_0")
        print(f"The tree appears after {time.perf_counter() - began:.1f} s")
        box, rows = console.field("Search tables and columns"), page.locator("[role=treeitem]")
        is_met &= measure("Tree", console, box, "[role=treeitem] > :nth-child(2)", "table", rows, tables)
    print("" if is_met else "TARGET MISSED")
    sys.exit(0 if is_met else 1)


if __name__ == "__main__":
    main()
