"""What the engine asks of a destination."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Protocol

from tailrace.core.batch import ChangeBatch
from tailrace.core.errors import Problem
from tailrace.core.reports import Preview
from tailrace.core.schema import Column, Json, Kind, TableSchema


@dataclass(frozen=True)
class Receipt:
    """For one batch. It is stored once every acknowledgement has come; a failed one holds the error."""

    name: str
    rows: int
    bytes: int
    unconverted_values: int
    acknowledgements: Sequence[Future[None]]
    committed_at: float | None = None
    """Of the batch's oldest change, if it came from the log."""

    def done(self) -> bool:
        return all(acknowledgement.done() for acknowledgement in self.acknowledgements)

    def raise_if_failed(self) -> None:
        for acknowledgement in self.acknowledgements:
            acknowledgement.result()


class Writer(Protocol):
    def write(self, placement: Json, batch: ChangeBatch, generation: int) -> Receipt:
        """Starts sending, and retries what is transient. The caller bounds what is in flight."""

    def is_full(self) -> bool:
        """Whether the caller should wait for acknowledgements before it writes more."""

    def holdup(self) -> str | None:
        """Says why writes are being retried, while they are."""

    def close(self) -> None: ...


class Destination(Protocol):
    """A *placement* is where a table and its columns go. It is stored, so names never shift."""

    longest_read_seconds: float
    """A row read longer ago than this could undo a later delete, so it must not be sent."""

    def check(self) -> list[Problem]: ...

    def stored_kind(self, column: Column, *, in_key: bool) -> Kind:
        """The column's own kind, or STRING where only its text can be stored."""

    def place(self, tables: Sequence[TableSchema], placed: Mapping[str, Json]) -> dict[str, Json | Problem]:
        """Names the tables and their columns, keeping every name given earlier."""

    def describe(self, placement: Json) -> str: ...

    def check_table(self, table: TableSchema, placement: Json) -> Problem | None:
        """Why an existing table cannot take these rows."""

    def has_rows(self, placement: Json) -> bool: ...

    def preview(self, placement: Json, limit: int) -> Preview:
        """At a small and bounded cost, whatever the table's size."""

    def begin_generation(self, table: TableSchema, placement: Json, above: int | None) -> int:
        """Creates or claims the table. Returns a generation above any that was used for it."""

    def add_columns(self, table: TableSchema, placement: Json) -> None: ...

    def release(self, placement: Json) -> None:
        """Gives up the claim on a table. Its rows stay."""

    def writer(self, before_send: Callable[[], None]) -> Writer:
        """`before_send` is called ahead of every send, resends too, and raises to forbid it."""

    def close(self) -> None: ...
