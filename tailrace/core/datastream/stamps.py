"""What Datastream says of each event: its identity, time, kind and order.

Datastream's sort keys begin with an event's time, which puts a backfill's row above a change that it did not see, and
follows a clock that steps back. Ours begin with the generation, which is a time too, so they order as sequences do.
"""

import secrets
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tailrace.core.batch import ChangeBatch, LogOrigin, Mask, Op
from tailrace.core.datastream.dialect import Dialect
from tailrace.core.hashing import KeyedHash
from tailrace.core.packing import from_matrix
from tailrace.core.schema import Column, Kind
from tailrace.core.texts import as_key_text

_DIGITS_OF_64_BITS = 19
_UUID_PLACES = np.array([place for place in range(36) if place not in (8, 13, 18, 23)])
_keyed_hash = lru_cache(maxsize=256)(KeyedHash)


class Stamps:
    """Each is an array, or one value for the whole batch."""

    def __init__(self, dialect: Dialect, batch: ChangeBatch, generation: int) -> None:
        self._dialect, self._batch, self._generation = dialect, batch, generation
        self.origin = batch.origin if isinstance(batch.origin, LogOrigin) else None

    @cached_property
    def uuids(self) -> pa.Array:
        """The same on every replay."""
        batch, count = self._batch, len(self._batch)
        hashed = _keyed_hash(f"{batch.table.name} {self._generation} {self.origin is None}")(self._identities())
        matrix = np.full((count, 36), ord("-"), np.uint8)
        matrix[:, _UUID_PLACES] = np.frombuffer(hashed.buffers()[2], np.uint8).reshape(count, 32)
        # The version and variant of a UUID whose bits are its maker's own.
        matrix[:, [14, 19]] = ord("8")
        return from_matrix(matrix, np.full(count, 36, np.int32)).view(pa.string())

    @cached_property
    def source_millis(self) -> pa.Array | int:
        """A backfill's rows bear the time of its start, so that every change which they may lack is later."""
        if self.origin is None:
            return self._generation - self._generation % self._dialect.clock_millis
        return pc.divide(self.origin.committed_at.cast(pa.int64()), 1000).fill_null(self._generation)

    @cached_property
    def sort_keys(self) -> list[Any]:
        if self.origin:
            return [self._generation, *self._dialect.places(self.origin)]
        if self._batch.ops[0] == Op.READ:
            return [self._generation, *self._dialect.first_place]
        return [self._generation - 1, *self._dialect.last_place]

    @cached_property
    def sort_texts(self) -> list[pa.Array | str]:
        """Numbers are padded, to sort as text. Milliseconds have 13 digits for centuries to come."""
        return [str(self.sort_keys[0]), *map(_sortable, self.sort_keys[1:])]

    @property
    def is_deleted(self) -> Mask:
        return self._batch.ops >= Op.DELETE

    def change_types(self, truncate: str) -> tuple[list[str], NDArray[np.uint8]]:
        """The names, and each row's place among them."""
        names = ["INSERT", "INSERT", self._dialect.update_type, "DELETE", truncate, "UPDATE-INSERT", "UPDATE-DELETE"]
        ops, halves = self._batch.ops, self._batch.key_changes()
        return names, ops if halves is None else np.where(halves, len(Op) + (ops == Op.DELETE), ops).astype(np.uint8)

    def _identities(self) -> pa.Array:
        batch, table, count = self._batch, self._batch.table, len(self._batch)
        if origin := self.origin:
            words = np.stack([origin.high, origin.low, origin.ordinal], axis=1).astype(">u8")
            return from_matrix(words.view(np.uint8), np.full(count, 24, np.int32))
        if batch.ops[0] != Op.READ:
            return pa.repeat("", count)
        if table.key:
            return self._joined(table.key_columns)
        # Rows may be alike in all else. One that has moved since an earlier read comes twice, but is never lost.
        chunk, first = batch.read_place or (secrets.randbits(63), 0)
        numbers = pa.array(np.arange(first, first + count)).cast(pa.string()).view(pa.binary())
        return pc.binary_join_element_wise(b"%d" % chunk, numbers, self._joined(table.columns), b":")

    def _joined(self, columns: Iterable[Column]) -> pa.Array:
        parts = []
        for column in columns:
            values, kind = self._batch.columns[column.name], column.masked_kind
            data = (values.array if kind is Kind.BYTES else as_key_text(kind, values)).view(pa.binary())
            parts += [pc.binary_length(data).fill_null(-1).cast(pa.string()).view(pa.binary()), data.fill_null(b"")]
        return pc.binary_join_element_wise(*parts, b":") if parts else pa.repeat(b"", len(self._batch))


def _sortable(key: Any) -> pa.Array | str:
    if isinstance(key, int):
        return f"{key:0{_DIGITS_OF_64_BITS}}"
    if isinstance(key, str) or pa.types.is_string(key.type):
        return key
    return pc.ascii_lpad(key.cast(pa.string()), _DIGITS_OF_64_BITS, "0")
