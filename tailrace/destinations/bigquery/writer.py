"""Sends batches to their tables' default streams, with a bound on what is unacknowledged."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

from tailrace.core.batch import ChangeBatch
from tailrace.core.destination import Receipt
from tailrace.core.schema import Column, Json, TableSchema
from tailrace.destinations.bigquery.appends import AppendStream
from tailrace.destinations.bigquery.clients import Clients
from tailrace.destinations.bigquery.encoder import TableEncoder
from tailrace.destinations.bigquery.errors import judge_append
from tailrace.destinations.bigquery.names import full_name
from tailrace.destinations.bigquery.tables import Tables

_MOST_BYTES_IN_FLIGHT = 16 << 20
_MOST_REQUESTS_IN_FLIGHT = 1000
# Past this the caller waits and its batches grow, so a slow table gets few large requests, not a long queue.
_MOST_REQUESTS_PER_TABLE = 8
_MOST_OPEN_TABLES = 256


@dataclass(frozen=True)
class _OpenTable:
    encoder: TableEncoder
    stream: AppendStream
    generation: int


class BigQueryWriter:
    def __init__(
        self, clients: Clients, tables: Tables, ordering_fields: Sequence[Column], before_send: Callable[[], None]
    ) -> None:
        self._clients = clients
        self._tables = tables
        self._ordering_fields = ordering_fields
        self._before_send = before_send
        self._open: dict[str, _OpenTable] = {}
        # Includes streams whose table has since changed, until their last rows are acknowledged.
        self._streams: list[AppendStream] = []
        self._lock = threading.Lock()
        self._bytes_in_flight = self._requests_in_flight = 0
        self._closed = threading.Event()
        threading.Thread(target=self._watch_deadlines, name="bigquery-deadlines", daemon=True).start()

    def write(self, placement: Json, batch: ChangeBatch, generation: int) -> Receipt:
        target = self._open_table(batch.table, placement, generation)
        encoded = target.encoder.encode(batch, generation)
        acknowledgements = []
        for rows in encoded.requests:
            self._count(len(rows), 1)
            acknowledgements.append(target.stream.send(rows))
            acknowledgements[-1].add_done_callback(partial(self._on_answer, len(rows)))
        size = sum(map(len, encoded.requests))
        return Receipt(batch.table.name, len(batch), size, encoded.unconverted_values, acknowledgements)

    def is_full(self) -> bool:
        return (
            self._bytes_in_flight >= _MOST_BYTES_IN_FLIGHT
            or self._requests_in_flight >= _MOST_REQUESTS_IN_FLIGHT
            or any(stream.unacknowledged >= _MOST_REQUESTS_PER_TABLE for stream in self._streams)
        )

    def holdup(self) -> str | None:
        return next((stream.holdup for stream in self._streams if stream.holdup), None)

    def close(self) -> None:
        self._closed.set()
        for stream in self._streams:
            stream.close()

    def _on_answer(self, size: int, _: Future[None]) -> None:
        self._count(-size, -1)

    def _count(self, size: int, requests: int) -> None:
        with self._lock:
            self._bytes_in_flight += size
            self._requests_in_flight += requests

    def _open_table(self, table: TableSchema, placement: Json, generation: int) -> _OpenTable:
        name = full_name(placement)
        found = self._open.get(name)
        # A new generation may be in a new table of the same name, which needs a new connection.
        if found and found.generation == generation and found.encoder.table.columns == table.columns:
            return found
        self._tables.make_ready(table, placement)
        self._open.pop(name, None)
        self._close_spare_streams()
        encoder = TableEncoder(table, placement, self._ordering_fields)
        check_table = partial(self._tables.require_ours, placement)
        stream = AppendStream(
            self._clients.append_rows,
            "projects/{project}/datasets/{dataset}/tables/{table}/streams/_default".format(**placement),
            encoder.descriptor,
            self._before_send,
            check_table,
            partial(judge_append, table=name, check_table=check_table),
        )
        self._streams = [*self._streams, stream]
        self._open[name] = _OpenTable(encoder, stream, generation)
        return self._open[name]

    def _close_spare_streams(self) -> None:
        if len(self._open) >= _MOST_OPEN_TABLES:
            del self._open[min(self._open, key=lambda name: self._open[name].stream.active_at)]
        in_use = {found.stream for found in self._open.values()}
        spare = [stream for stream in self._streams if stream not in in_use and not stream.unacknowledged]
        self._streams = [stream for stream in self._streams if stream not in spare]
        for stream in spare:
            stream.close()

    def _watch_deadlines(self) -> None:
        while not self._closed.wait(1):
            for stream in self._streams:
                stream.enforce_deadlines()
