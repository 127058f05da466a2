"""The demo's shop in MySQL or MariaDB."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tailrace.demo.shop import COUNTS, CUSTOMERS, PRODUCTS, TABLES, Execute, Shop
from tailrace.sandbox.mysql import DEFAULT_VERSION, MysqlServer

_ACCESS = """
CREATE DATABASE shop; CREATE USER tailrace IDENTIFIED BY %(password)s;
GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO tailrace; GRANT SELECT ON shop.* TO tailrace
"""
_SCHEMA = """
CREATE TABLE customers (
    id int PRIMARY KEY, email varchar(200) NOT NULL, country char(2) NOT NULL, preferences json, joined_on date NOT NULL
);
CREATE TABLE products (
    id int PRIMARY KEY, name varchar(200) NOT NULL, price decimal(8, 2) NOT NULL, tags set('home', 'gift', 'sale'),
    stock int NOT NULL
);
CREATE TABLE orders (
    id bigint AUTO_INCREMENT PRIMARY KEY, customer_id int NOT NULL,
    status enum('placed', 'paid', 'shipped') NOT NULL DEFAULT 'placed', reference char(36) NOT NULL,
    placed_at timestamp(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6), FOREIGN KEY (customer_id) REFERENCES customers (id)
);
CREATE TABLE order_items (
    order_id bigint, line smallint, product_id int NOT NULL, quantity smallint NOT NULL, PRIMARY KEY (order_id, line)
)
"""
_ROWS = """
INSERT INTO customers
SELECT n, CONCAT('customer', n, '@example.com'), ELT(1 + n MOD 5, 'US', 'DE', 'JP', 'BR', 'IN'),
       JSON_OBJECT('newsletter', n MOD 3 = 0), CURRENT_DATE - INTERVAL n MOD 1500 DAY
FROM {customers};
INSERT INTO products
SELECT n, CONCAT(ELT(1 + n MOD 4, 'Kettle', 'Lamp', 'Blanket', 'Notebook'), ' no. ', n), 4.99 + n MOD 90, n MOD 8, 1000
FROM {products};
INSERT INTO orders
SELECT n, 1 + n MOD %(customers)s, 'shipped', UUID(), NOW() - INTERVAL %(orders)s - n MINUTE FROM {orders} ORDER BY n;
INSERT INTO order_items
SELECT id, n, 1 + (id * 7 + n) MOD %(products)s, 1 + id MOD 3 FROM orders JOIN {lines} ON n <= 1 + id MOD 2;
ANALYZE TABLE customers, products, orders, order_items
"""
_PLACE_ORDER = """
INSERT INTO orders (customer_id, reference) VALUES (%(customer)s, UUID());
INSERT INTO order_items VALUES (LAST_INSERT_ID(), 1, %(product)s, 1);
UPDATE products SET stock = stock - 1 WHERE id = %(product)s
"""
_RECENT = "SELECT max(id) - %(back)s INTO @recent FROM orders; "
_CANCEL = "DELETE o, i FROM orders o JOIN order_items i ON i.order_id = o.id WHERE status = 'placed' AND id = @recent"
_WEIGHTED_ACTIONS = {
    _PLACE_ORDER: 10,
    f"{_RECENT}UPDATE orders SET status = 'paid' WHERE status = 'placed' AND id = @recent": 8,
    f"{_RECENT}UPDATE orders SET status = 'shipped' WHERE status = 'paid' AND id = @recent": 8,
    _RECENT + _CANCEL: 2,
    "UPDATE customers SET preferences = JSON_SET(preferences, '$.newsletter', true) WHERE id = %(customer)s": 1,
}


class MysqlShop(Shop):
    pattern = "shop.*"
    weighted_actions = _WEIGHTED_ACTIONS

    def __init__(self, server: MysqlServer) -> None:
        """Tailrace gets a user that can only read."""
        self._server, password = server, secrets.token_hex(12)
        with server.connect() as admin:
            _run(admin, _ACCESS, {"password": password})
        self.connection = {"type": "mysql", "host": "127.0.0.1", "port": server.port}
        self.connection |= {"username": "tailrace", "password": password}

    def stock(self, orders: int) -> None:
        sizes = {"customers": CUSTOMERS, "products": PRODUCTS, "orders": orders, "lines": 2}
        with self._session() as execute:
            execute(_SCHEMA, {})
            execute(_ROWS.format(**{name: _numbers(last) for name, last in sizes.items()}), sizes)

    def row_counts(self) -> dict[str, int]:
        with self._server.connect("shop") as connection, connection.cursor() as cursor:
            cursor.execute(COUNTS)
            return dict(zip(TABLES, cursor.fetchall()[0], strict=True))

    def client_command(self, folder: Path) -> str:
        options = f"host=127.0.0.1\nport={self._server.port}\nuser=admin\npassword={self._server.password}\n"
        (folder / "shop.cnf").write_text(f"[client]\n{options}")
        return f"{self._server.client()} --defaults-file={folder}/shop.cnf shop"

    @contextmanager
    def _session(self) -> Iterator[Execute]:
        with self._server.connect("shop") as connection:
            yield lambda statements, values: _run(connection, f"BEGIN; {statements}; COMMIT", values)


@contextmanager
def mysql_shop(version: str = DEFAULT_VERSION) -> Iterator[Shop]:
    with MysqlServer(version, {"sync_binlog": "1"}) as server:
        yield MysqlShop(server)


def _run(connection: Any, statements: str, values: Mapping[str, object]) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statements, values)
        while cursor.nextset():
            pass


def _numbers(last: int) -> str:
    """A derived table, whose column `n` counts from 1."""
    digits = " UNION ALL ".join(f"SELECT {digit} AS d" for digit in range(10))
    places = range(len(str(last - 1)))
    number = " + ".join(f"{10**place} * d{place}.d" for place in places)
    tables = ", ".join(f"({digits}) d{place}" for place in places)
    return f"(SELECT 1 + {number} AS n FROM {tables} WHERE {number} < {last}) numbers"
