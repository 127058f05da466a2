"""One connection to the destination. Its methods raise only Tailrace's errors."""

import select
import socket
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Any, ClassVar

from tailrace.core.errors import Problem
from tailrace.destinations.sql.catalog import Description, Field, Marker
from tailrace.destinations.sql.dialect import Dialect


@dataclass(frozen=True)
class Load:
    """Where rows go, and what they consist of."""

    schema: str
    name: str
    table_id: str
    fields: Sequence[Field]
    key: Sequence[str]
    emptied: Sequence[str]
    """Columns that are no longer copied, whose old values an update must not leave behind."""

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]


@dataclass(frozen=True)
class Hold:
    """What a table is for the rest of the transaction."""

    marker: Marker | None
    stream_id: str | None
    """None too once a rebuild has replaced it."""


class Session(ABC):
    merges_side_by_side: ClassVar[bool]
    """Whether two transactions with no deletes may merge the same keys at once."""
    dialect: Dialect
    identity: str
    """Of its database."""
    _link: socket.socket
    """A duplicate of the driver's, so that its number is never another file's."""

    @abstractmethod
    def rows(self, *statements: str) -> Sequence[tuple[Any, ...]]:
        """Runs them all, and returns the rows of the last."""

    def value(self, query: str) -> Any:
        return next((row[0] for row in self.rows(query)), None)

    @abstractmethod
    def stream(self, query: str) -> Generator[tuple[Any, ...], None, None]:
        """Rows of texts, as they come."""

    def was_cut(self) -> bool:
        """While it is idle, the server only ever says goodbye."""
        (poller := select.poll()).register(self._link, select.POLLIN)
        return bool(poller.poll(0))

    def abort(self) -> None:
        """From any thread: fails whatever it is waiting for."""
        with suppress(OSError):
            self._link.shutdown(socket.SHUT_RDWR)

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def problems(self) -> Iterator[Problem]:
        """Of the server and the user."""

    @abstractmethod
    def privilege_problem(self, schema: str, existing: Description | None, *, alters: bool) -> Problem | None: ...

    @abstractmethod
    def has_schema(self, schema: str) -> bool: ...

    @abstractmethod
    def markers(self, schema: str, names: Sequence[str]) -> dict[str, Marker | None]:
        """For those of the tables that exist."""

    @abstractmethod
    def describe(self, schema: str, name: str) -> Description | None: ...

    @abstractmethod
    def additions(self, described: Description) -> list[str]:
        """What sorts of things a user has put on the table, besides indexes."""

    @abstractmethod
    def dependents(self, described: Description) -> list[str]:
        """What refers to the table, and would go on referring to it under another name."""

    @abstractmethod
    def copy_grants(self, old: Description, new: Description) -> None: ...

    @abstractmethod
    def defining(self, schema: str) -> AbstractContextManager[None]:
        """Streams take turns at a schema's definitions. Not every engine undoes the block if it fails."""

    @abstractmethod
    def begin(self, load: Load | None = None, *, merges: bool = False) -> None:
        """A transaction for writing rows, with an empty stage where one is needed."""

    @abstractmethod
    def hold(self, schema: str, name: str, table_id: str, *, alone: bool) -> Hold:
        """Takes the table's write lock, and keeps it from being renamed. Later statements see all earlier holders'."""

    @abstractmethod
    def load(self, table: str, columns: Sequence[str], block: bytes) -> None: ...

    @abstractmethod
    def stage(self, load: Load, block: bytes) -> None:
        """Each of these rows begins with its key's text. No key comes twice."""

    @abstractmethod
    def merge(self, load: Load, *, deletes: bool, upserts: bool) -> None:
        """Applies each staged row that outranks both its key's row and its key's tombstone."""

    def try_out(self, load: Load, block: bytes, *, has_long_key: bool) -> None:
        """Raises if the table would refuse these rows, and keeps none of them."""
        self.rows("SAVEPOINT trial")
        self.load(self.dialect.name(load.schema, load.name), load.names, block)
        self.rows("ROLLBACK TO SAVEPOINT trial")
