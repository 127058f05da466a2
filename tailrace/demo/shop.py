"""A small generated shop, and customers who keep using it."""

import random
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from tailrace.core.schema import Json

TABLES = ("customers", "products", "orders", "order_items")
CUSTOMERS, PRODUCTS = 20_000, 500
COUNTS = "SELECT " + ", ".join(f"(SELECT count(*) FROM {table})" for table in TABLES)
_PAUSE_SECONDS = 0.02

Execute = Callable[[str, Mapping[str, int]], object]


class Shop(ABC):
    connection: Json
    """The fields of the connection that Tailrace reads it by."""
    pattern: str
    weighted_actions: Mapping[str, int]

    @abstractmethod
    def stock(self, orders: int) -> None: ...

    @abstractmethod
    def row_counts(self) -> dict[str, int]: ...

    @abstractmethod
    def client_command(self, folder: Path) -> str:
        """For a shell. The password goes into a file there."""

    @abstractmethod
    def _session(self) -> AbstractContextManager[Execute]: ...

    @contextmanager
    def traffic(self) -> Iterator[None]:
        stop = threading.Event()
        thread = threading.Thread(target=self._shop_until, args=(stop,), name="traffic")
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def _shop_until(self, stop: threading.Event) -> None:
        picks = {"customer": CUSTOMERS, "product": PRODUCTS, "back": 20}
        with self._session() as execute:
            while not stop.wait(_PAUSE_SECONDS):
                [action] = random.choices(list(self.weighted_actions), list(self.weighted_actions.values()))
                execute(action, {name: random.randint(1, most) for name, most in picks.items()})
