"""Runs a SELECT and yields its rows as bounded batches."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import numpy as np
from pymysql.constants import COMMAND

from tailrace.core.batch import ChangeBatch, Op
from tailrace.core.schema import Column, TableSchema
from tailrace.network.mysql.connection import Connection, quoted
from tailrace.sources.mysql.charsets import Charsets
from tailrace.sources.mysql.loops.packets import split_rows
from tailrace.sources.mysql.shape import Shape
from tailrace.sources.mysql.values import from_query, gathered, selected
from tailrace.sources.mysql.wire import Block, Packets, first_end

_BATCH_ROWS, _BATCH_CELLS = 16_384, 2_000_000
_GATHER_SECONDS = 1.0


def select_rows(
    connection: Connection, table: TableSchema, columns: Sequence[Column], rest_of_query: str, charsets: Charsets
) -> Iterator[ChangeBatch]:
    """It commits once the last row has come."""
    by_number = {column.number: column for column in Shape.of(table).columns}
    sources = [by_number[column.number] for column in columns]
    # Every column is named, or an invisible one would be left out.
    query = f"SELECT {', '.join(map(selected, sources))} FROM {quoted(table.namespace, table.table)} {rest_of_query}"
    read_at = datetime.now(UTC)
    for block in _blocks(connection, query, len(columns)):
        starts, lengths = (np.empty((len(columns), len(block)), np.int32) for _ in range(2))
        split_rows(
            block.data, block.starts.data, block.ends.data, len(columns), starts.ravel().data, lengths.ravel().data
        )
        values = {
            column.name: from_query(gathered(block.data, at, sizes, sizes >= 0), source.type, column.kind, charsets)
            for column, source, at, sizes in zip(columns, sources, starts, lengths, strict=True)
        }
        yield ChangeBatch(table, values, np.full(len(block), Op.READ, np.uint8), read_at)


def _blocks(connection: Connection, query: str, columns: int) -> Iterator[Block]:
    # Text comes as it is stored, which is how the log has it.
    connection.rows("SET character_set_results = NULL")
    connection._execute_command(COMMAND.COM_QUERY, query.encode())  # type: ignore[attr-defined]
    packets, has_rows = Packets(connection, min(_BATCH_ROWS, _BATCH_CELLS // columns)), False
    while True:
        if (block := packets.gather(_GATHER_SECONDS, _GATHER_SECONDS)) is None:
            packets.require_word_within(connection.patience_seconds)
            continue
        end = first_end(block)
        if has_rows and end is not None:
            break
        packets.consume(block if end is None else block.part(0, end + 1))
        if has_rows:
            yield block
        # The columns' descriptions come first, and have an end of their own.
        has_rows |= end is not None
    # The last rows may wait long for the destination, and need no lock meanwhile.
    connection.rows("SET character_set_results = utf8mb4")
    connection.rows("COMMIT")
    if end:
        yield block.part(0, end)
