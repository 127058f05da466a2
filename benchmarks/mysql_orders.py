"""The orders workload in MySQL's SQL."""

from collections.abc import Iterator

from benchmarks.orders import CHANGES_PER_TRANSACTION

TABLE = """
CREATE TABLE orders (
    id bigint PRIMARY KEY, customer_id int, status varchar(20), amount decimal(12, 2), qty smallint, price double,
    paid bool, created_at timestamp(6) NULL, ship_date date, ref char(36), note text, attrs json
)"""
_INSERT = """
INSERT INTO orders
WITH RECURSIVE numbers (n) AS (SELECT CAST({first} AS SIGNED) UNION ALL SELECT n + 1 FROM numbers WHERE n < {last})
SELECT n, n * 7919 % 100000, ELT(1 + n % 4, 'placed', 'paid', 'shipped', 'returned'), n * 31 % 100000 / 100,
       1 + n % 9, n % 5000 / 7e0, n % 3 = 0, TIMESTAMP '2024-01-01 00:00:00' + INTERVAL n * 1000123 MICROSECOND,
       DATE '2024-01-01' + INTERVAL n % 700 DAY, BIN_TO_UUID(UNHEX(MD5(n))),
       CONCAT('Please leave parcel ', n, ' with a neighbour if nobody is in'),
       JSON_OBJECT('channel', 'web', 'coupon', n % 1000, 'tags', JSON_ARRAY('gift', 'fragile'))
FROM numbers"""


def insert(first: int, count: int) -> str:
    return _INSERT.format(first=first, last=first + count - 1)


def backlog(first_new: int, changes: int) -> Iterator[str]:
    """Each transaction inserts 60 rows from `first_new` on, updates 30 and deletes 10 from the first row on."""
    for step in range(changes // CHANGES_PER_TRANSACTION):
        old = step * 40
        yield "BEGIN"
        yield insert(first_new + step * 60, 60)
        # MySQL logs no update that changes nothing.
        yield f"UPDATE orders SET status = 'sent', paid = true WHERE id BETWEEN {old + 1} AND {old + 30}"
        yield f"DELETE FROM orders WHERE id BETWEEN {old + 31} AND {old + 40}"
        yield "COMMIT"
