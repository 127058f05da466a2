import time
from collections import deque
from collections.abc import Iterator
from concurrent import futures
from typing import Generic, TypeVar

from tailrace.core.destination import Receipt

Mark = TypeVar("Mark")


class InFlight(Generic[Mark]):
    """Receipts in the order of writing, with marks between. Only an unbroken run from the front settles."""

    def __init__(self) -> None:
        self._entries: deque[Receipt | Mark] = deque()

    def __bool__(self) -> bool:
        return bool(self._entries)

    def add(self, entry: Receipt | Mark) -> None:
        self._entries.append(entry)

    def settled(self) -> Iterator[Receipt | Mark]:
        while self._entries and (not isinstance(self._entries[0], Receipt) or self._entries[0].done()):
            yield self._entries.popleft()

    def wait(self, timeout: float) -> None:
        """Returns early when the oldest receipt is done."""
        if self._entries and isinstance(self._entries[0], Receipt):
            futures.wait(self._entries[0].acknowledgements, timeout)
        else:
            time.sleep(timeout)
