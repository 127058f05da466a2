"""A change batch as the lines of a load, a column at a time."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.core.batch import ChangeBatch, LogOrigin, Op, Values
from tailrace.core.destination import Rejection
from tailrace.core.json_columns import objects_by_row, present, unsent_by_row
from tailrace.core.sequence import sequences
from tailrace.destinations.sql import names
from tailrace.destinations.sql.binding import Binding
from tailrace.destinations.sql.cells import in_hex, joined
from tailrace.destinations.sql.dialect import Dialect
from tailrace.destinations.sql.fitting import canonical
from tailrace.destinations.sql.types import Family, SqlType

_OP_NAMES = pa.array([op.name.lower() for op in Op])
_LONGEST_PLAIN_KEY = 90
_BLOCK_BYTES = 1 << 20
TEXT = SqlType("text", Family.TEXT)


@dataclass(frozen=True)
class Encoded:
    rows: pa.Table
    """Each one's `line`, `key`, `key_bytes`, `sequence`, `op`, and its `number` in the batch."""
    unconverted_values: int
    rejections: list[Rejection]


def encode(binding: Binding, batch: ChangeBatch, generation: int) -> Encoded:
    dialect, is_merged, count = binding.layout.dialect, batch.table.is_merged, len(batch)
    is_removal = (batch.ops == Op.DELETE) & is_merged
    fitted, unconverted = {}, {}
    for each in binding.copied:
        values = batch.columns[each.slot.column.name]
        assert values.unsent is None, "the engine completes rows before they are written"
        # A delete needs only its key, whatever else the log sent along.
        if not each.slot.is_key and is_removal.any():
            values = values.blanked(is_removal)
        values = each.fit(values)
        fitted[each.field.name] = values.array
        if values.unconverted is not None and values.unconverted.null_count < count:
            unconverted[each.field.name] = values.unconverted
    sequence = sequences(batch, generation)
    sequence = pa.repeat(sequence, count) if isinstance(sequence, str) else sequence
    cells = [dialect.cells(each.field.type, fitted[each.field.name]) for each in binding.copied]
    lines = pc.binary_join_element_wise(*cells, *_own_cells(binding, batch, sequence, unconverted), ",")
    keys = _key_texts(binding, fitted, count)
    parts = {"line": lines, "key": _shortened(keys), "key_bytes": pc.binary_length(keys), "sequence": sequence}
    rows = pa.table(parts | {"op": batch.ops, "number": np.arange(count)})
    refused = dict(_too_large(binding, lines))
    for name in unconverted.keys() & binding.load.key:
        for row, text in present(unconverted[name]):
            reason = f"The destination cannot hold the value {text[:100]} of key column {name}."
            refused[row] = Rejection(row, "key_unfit", reason)
    is_kept = np.isin(np.arange(count), list(refused), invert=True)
    set_aside = sum(texts.filter(is_kept).is_valid().true_count for texts in unconverted.values())
    # A key that cannot be written needs no delete.
    rejections = [rejection for row, rejection in refused.items() if not is_removal[row]]
    return Encoded(rows.filter(is_kept) if refused else rows, set_aside, rejections)


def blocks(dialect: Dialect, lines: pa.ChunkedArray | pa.Array) -> Iterator[tuple[bytes, int]]:
    """Each is one statement's rows, and comes with the number of lines so far. A large row goes alone."""
    lines = lines.combine_chunks() if isinstance(lines, pa.ChunkedArray) else lines
    ends = np.cumsum(np.asarray(pc.binary_length(lines)) + len(dialect.row_separator), dtype=np.int64)
    first, room = 0, min(_BLOCK_BYTES, dialect.largest_row_bytes // 2)
    while first < len(lines):
        end = max(first + 1, int(np.searchsorted(ends, (ends[first - 1] if first else 0) + room)))
        yield joined(lines[first:end], dialect.row_separator), end
        first = end


def _own_cells(
    binding: Binding, batch: ChangeBatch, sequence: pa.Array, unconverted: Mapping[str, pa.Array]
) -> Iterator[pa.Array | pa.Scalar]:
    """A value that all rows share is spelt once."""
    origin, placed = batch.origin, {each.slot.column.name: each.field.name for each in binding.copied}
    given = {names.OP: _OP_NAMES.take(batch.ops), names.UNCONVERTED: objects_by_row(unconverted, len(batch))}
    given[names.UNSENT] = unsent_by_row(batch, placed)
    if isinstance(origin, LogOrigin):
        given |= {names.OWN_PREFIX + name: array for name, array in origin.fields.items()}
        given |= {names.SOURCE_TIMESTAMP: origin.committed_at, names.SEQUENCE: sequence}
    else:
        given |= {names.SOURCE_TIMESTAMP: pa.array([origin], pa.timestamp("us", "UTC")), names.SEQUENCE: sequence[:1]}
    for each in binding.own:
        array = given.get(each.slot.name)
        if array is None or array.null_count == len(array):
            array = pa.nulls(1, pa.string())
        elif not pa.types.is_string(array.type):
            array = each.fit(Values(array)).array
        cells = binding.layout.dialect.cells(each.field.type, array)
        yield cells[0] if len(cells) == 1 else cells


def _key_texts(binding: Binding, fitted: Mapping[str, pa.Array], count: int) -> pa.Array:
    """Equal exactly when the destination takes them for one key. Tombstones are stored under these."""
    parts = []
    for each in binding.key:
        kind, values = each.field.type, fitted[each.field.name]
        texts = in_hex(values) if kind.family is Family.BYTES else canonical(kind, values)
        parts += [pc.binary_length(texts).cast(pa.string()), texts]
    return pc.binary_join_element_wise(*parts, ":") if parts else pa.nulls(count, pa.string())


def _shortened(keys: pa.Array) -> pa.Array:
    is_long = pc.greater(pc.binary_length(keys), _LONGEST_PLAIN_KEY).fill_null(False)
    if not is_long.true_count:
        return keys
    digests = [hashlib.sha256(key.encode()).hexdigest() for key in keys.filter(is_long).to_pylist()]
    return pc.replace_with_mask(keys, is_long, pa.array(digests))


def _too_large(binding: Binding, lines: pa.Array) -> Iterator[tuple[int, Rejection]]:
    # A buffer takes its rows in hex.
    most = binding.layout.dialect.largest_row_bytes // (1 if binding.layout.table.is_merged else 2)
    sizes = np.asarray(pc.binary_length(lines))
    for row in np.flatnonzero(sizes > most).tolist():
        reason = f"The row takes {sizes[row]:,} bytes in a statement, and the destination takes {most:,}."
        yield row, Rejection(row, "row_too_large", reason)
