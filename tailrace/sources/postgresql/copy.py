"""Runs a query as COPY and yields its rows as bounded batches."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.csv
from psycopg import sql
from psycopg.pq import TransactionStatus

from tailrace.core.batch import ChangeBatch, Op
from tailrace.core.schema import Column, TableSchema
from tailrace.network.postgresql.connection import Connection
from tailrace.sources.postgresql.connection import RawCopy
from tailrace.sources.postgresql.errors import schema_moved
from tailrace.sources.postgresql.types import value_type
from tailrace.sources.postgresql.values import converter_for

_BATCH_BYTES = 3 << 20
_BATCH_ROWS = 16_384
# Arrow drops a byte-order mark at the very start, even one that belongs to a value.
_LEADING_LINE = b"-\n"
_HOLD = """
BEGIN; SELECT FROM ONLY {} LIMIT 0;
SELECT attrelid AS relation, attnum AS number, attname AS name, atttypid AS type, atttypmod AS modifier
FROM pg_attribute WHERE attrelid = {}::regclass
"""


def table_reference(table: TableSchema) -> sql.Composed:
    """The table as `t`, without the tables that merely inherit from it."""
    only = "" if table.native["partitioned"] else "ONLY "
    return sql.SQL(only + "{} AS t").format(sql.Identifier(table.namespace, table.table))


@contextmanager
def holding(connection: Connection, table: TableSchema, columns: Sequence[Column]) -> Iterator[None]:
    """A transaction in which these columns are, and stay, what they were at the last read of the catalogue."""
    name = sql.Identifier(table.namespace, table.table)
    # No `transaction()`: a reader that gives up midway closes the connection instead.
    cursor = connection.execute(sql.SQL(_HOLD).format(name, name.as_string(connection)))
    while cursor.nextset():
        pass
    found = {(row.relation, row.number, row.name, value_type(row.type, row.modifier)) for row in cursor}
    if not {(table.native["oid"], each.number, each.name, each.value_type) for each in columns} <= found:
        raise schema_moved("The table's columns have changed since the catalogue was read.")
    yield
    _let_go(connection)


def _let_go(connection: Connection) -> None:
    if connection.info.transaction_status != TransactionStatus.IDLE:
        connection.execute("COMMIT")


def copy_rows(
    connection: Connection, table: TableSchema, columns: Sequence[Column], rest_of_query: sql.Composable
) -> Iterator[ChangeBatch]:
    names = sql.SQL(", ").join(sql.Identifier("t", column.name) for column in columns)
    command = sql.SQL("COPY (SELECT {} FROM {} {}) TO STDOUT (FORMAT csv)")
    command_bytes = command.format(names, table_reference(table), rest_of_query).as_bytes(connection)
    converters = [converter_for(column) for column in columns]
    read_at = datetime.now(UTC)
    for block in _blocks(connection, command_bytes):
        texts = _parse(block, len(columns))
        values = {
            column.name: convert(text.chunk(0) if text.num_chunks == 1 else text.combine_chunks())
            for column, convert, text in zip(columns, converters, texts.columns, strict=True)
        }
        yield ChangeBatch(table, values, np.full(len(texts), Op.READ, dtype=np.uint8), read_at)


def _blocks(connection: Connection, command: bytes) -> Iterator[bytearray]:
    """Whole CSV rows; the server sends one to a message."""
    copy = RawCopy(connection, command)
    next_row = copy.pgconn.get_copy_data
    block, rows = bytearray(_LEADING_LINE), 0
    while True:
        # The one loop that runs for each row, so limits are checked only when libpq's buffer is empty.
        size, row = next_row(1)
        while size > 0:
            block += row
            rows += 1
            size, row = next_row(1)
        if size < 0:
            break
        if rows >= _BATCH_ROWS or len(block) >= _BATCH_BYTES:
            yield block
            block, rows = bytearray(_LEADING_LINE), 0
        copy.gather_input()
    copy.finish()
    # The last rows may wait long for the destination, and need no lock meanwhile.
    _let_go(connection)
    if rows:
        yield block


def _parse(block: bytearray, column_count: int) -> pa.Table:
    names = [str(index) for index in range(column_count)]
    return pyarrow.csv.read_csv(
        pa.py_buffer(block),
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=1, block_size=len(block) + 1, use_threads=False),
        pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        # COPY writes NULL as nothing, and the empty string in quotes.
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
            check_utf8=False,
        ),
    )
