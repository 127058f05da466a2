"""How fast the local BigQuery takes CDC rows, and gives them back.

Run from the repository's root: python -m benchmarks.local_bigquery [--rows 3000000]
"""

import argparse
import statistics
import tempfile
import time
import uuid
from pathlib import Path

from tests.local_bigquery.support import (
    CDC_FIELDS,
    Connection,
    Scratch,
    Server,
    append_request,
    serialize,
    upsert,
)

ROWS_PER_REQUEST = 10_000
REQUESTS_IN_FLIGHT = 3
ROWS_PER_REPORT = 1_000_000
CREATE = """
    CREATE TABLE orders (
        id INT64, customer_id INT64, status STRING, amount NUMERIC, qty INT64, price FLOAT64, paid BOOL,
        created_at TIMESTAMP, ship_date DATE, ref STRING, note STRING, attrs JSON,
        _meta STRUCT<sequence STRING, op STRING, source_timestamp TIMESTAMP, lsn STRING, tx_id INT64>,
        PRIMARY KEY (id) NOT ENFORCED
    ) CLUSTER BY id"""
FIELDS = {
    **dict.fromkeys(("id", "customer_id", "qty", "created_at"), "int64"),
    **dict.fromkeys(("status", "amount", "ref", "note", "attrs"), "string"),
    "price": "double",
    "paid": "bool",
    "ship_date": "int32",
    "_meta": {"sequence": "string", "op": "string", "source_timestamp": "int64", "lsn": "string", "tx_id": "int64"},
    **CDC_FIELDS,
}


def order(number: int) -> dict[str, object]:
    """Every fourth row changes an earlier one."""
    sequence = f"{1:016x}/{0:016x}/{number:016x}/{0:016x}"
    moment = 1_700_000_000_000_000 + number
    return upsert(
        sequence,
        id=number // 2 | 1 if number % 4 == 0 else number,
        customer_id=number % 5000,
        status="shipped",
        amount=f"{number % 100_000}.25",
        qty=number % 9,
        price=number / 7,
        paid=number % 2 == 0,
        created_at=moment,
        ship_date=19_000 + number % 900,
        ref=str(uuid.uuid4()),
        note=f"Leave parcel {number} with the neighbour if nobody is home",
        attrs=f'{{"channel": "web", "coupon": {number}, "tags": ["gift", "fragile"]}}',
        _meta={"sequence": sequence, "op": "insert", "source_timestamp": moment, "lsn": "0/16B3748", "tx_id": number},
    )


def append_rate(connection: Connection, numbers: range) -> float:
    """Rows are serialized before the clock starts, so that this measures the server."""
    requests = [
        append_request(serialize(connection.descriptor, [order(n) for n in numbers[at : at + ROWS_PER_REQUEST]]))
        for at in range(0, len(numbers), ROWS_PER_REQUEST)
    ]
    started = time.perf_counter()
    for request in requests[:REQUESTS_IN_FLIGHT]:
        connection.send_request(request)
    for position in range(REQUESTS_IN_FLIGHT, len(requests) + REQUESTS_IN_FLIGHT):
        if "append_result" not in (response := connection.receive()):
            raise RuntimeError(f"An append was refused: {response}")
        if position < len(requests):
            connection.send_request(requests[position])
    return len(numbers) / (time.perf_counter() - started)


def small_append_seconds(connection: Connection) -> float:
    durations = []
    for number in range(200):
        request = append_request(serialize(connection.descriptor, [order(number)]))
        started = time.perf_counter()
        connection.send_request(request)
        connection.receive()
        durations.append(time.perf_counter() - started)
    return statistics.median(durations)


def measure(scratch: Scratch, total_rows: int) -> None:
    scratch.rest.create_dataset(scratch.name)
    scratch.query(CREATE)
    connection = scratch.connect("orders", FIELDS)
    connection.append(order(0))
    for start in range(0, total_rows, ROWS_PER_REPORT):
        numbers = range(start, min(start + ROWS_PER_REPORT, total_rows))
        print(f"append rows {start:,} to {numbers.stop:,}: {append_rate(connection, numbers):,.0f} rows/s")
    print(f"append one row: {small_append_seconds(connection) * 1000:.1f} ms (median)")

    started = time.perf_counter()
    [(live_rows,)] = scratch.query("SELECT COUNT(*) FROM orders")
    print(f"apply pending changes and count {live_rows:,} rows: {time.perf_counter() - started:.1f} s")

    started = time.perf_counter()
    result = scratch.rest.query_and_wait(f"SELECT * FROM {scratch.name}.orders ORDER BY id LIMIT {ROWS_PER_REPORT}")
    read = sum(1 for _ in result)
    print(f"read {read:,} rows through the official client: {read / (time.perf_counter() - started):,.0f} rows/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3_000_000)
    total_rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as data_dir:
        server = Server(Path(data_dir))
        scratch = Scratch(*server.clients(), "benchmark")
        try:
            measure(scratch, total_rows)
        finally:
            scratch.close_connections()
            server.stop()


if __name__ == "__main__":
    main()
