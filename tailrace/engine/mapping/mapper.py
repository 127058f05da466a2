"""Applies a table's filter and then its masks. Nothing past here sees a value that they hide."""

from collections.abc import Callable, Mapping, Set
from dataclasses import replace

import numpy as np
import pyarrow as pa

from tailrace.core.batch import ChangeBatch, Completion, Mask, Op, Values
from tailrace.core.errors import NeedsPersonError, Problem
from tailrace.core.hashing import KeyedHash
from tailrace.core.schema import Column, Kind, TableSchema
from tailrace.core.texts import as_key_text, from_users_text
from tailrace.engine.mapping.filters import compile_filter, is_null

NO_MASK_KEY = Problem(
    code="mask_key_missing",
    message="A hash mask needs a key, and the destination connection has none.",
    fix="Give it a mask_key; `openssl rand -hex 32` makes one.",
)
_SPELLINGS = {Kind.JSON: "JSON", Kind.BYTES: "base64", Kind.INTERVAL: "years-months days hours:minutes:seconds"}


class Mappers:
    def __init__(self, mask_key: str | None) -> None:
        self._mask_key = mask_key
        self._by_name: dict[str, Mapper] = {}

    def apply(self, batch: ChangeBatch) -> ChangeBatch:
        return self.of(batch.table).apply(batch)

    def of(self, table: TableSchema) -> "Mapper":
        mapper = self._by_name.get(table.name)
        if mapper is None or (mapper.table is not table and mapper.table != table):
            mapper = self._by_name[table.name] = Mapper(table, self._mask_key)
        return mapper


class Mapper:
    def __init__(self, table: TableSchema, mask_key: str | None) -> None:
        """Raises ValueError for a filter or a constant that does not suit its column."""
        self.table = table
        self._test = table.filter and compile_filter(table.filter, table)
        self._tested = table.filtered_columns
        self._masks = {column.name: _mask(column, mask_key) for column in table.columns if column.mask}

    def apply(self, batch: ChangeBatch) -> ChangeBatch:
        """The result may be empty."""
        return self.masked(self._filtered(batch) if self._test else batch)

    def masked(self, batch: ChangeBatch) -> ChangeBatch:
        if not self._masks or not len(batch):
            return batch
        masked = {name: mask(batch.columns[name]) for name, mask in self._masks.items() if name in batch.columns}
        return replace(batch, columns=batch.columns | masked)

    def passes(self, batch: ChangeBatch, unknown: Mapping[str, Mask] | None = None, *, guess: bool = False) -> Mask:
        if not self._test:
            return np.ones(len(batch), np.bool_)
        return np.asarray(self._test(batch.columns, unknown or {}, guess).fill_null(False))

    def _filtered(self, batch: ChangeBatch) -> ChangeBatch:
        table, ops, unknown = self.table, batch.ops, self._unknown(batch)
        is_inside = self.passes(batch, unknown)
        if is_inside.all():
            return batch
        is_outside = ~self.passes(batch, unknown, guess=True) if unknown else ~is_inside
        if not table.key or (ops == Op.READ).all():
            return batch.take(np.flatnonzero(is_inside))
        # The row may have been inside until now, so its key is deleted. Nothing else of it goes out.
        hidden = batch.columns.keys() - {*table.key, table.sequence_column}
        columns = {name: each.blanked(~is_inside) if name in hidden else each for name, each in batch.columns.items()}
        mapped = replace(
            batch,
            columns=columns,
            ops=np.where(is_outside, np.uint8(Op.DELETE), ops),
            filtered=is_outside,
            completions=_completions(batch, hidden, is_inside, is_outside),
        )
        # A merged table's batch may have lost the delete that came before an insert, so there the insert stands in.
        is_needed = self._key_may_be_inside(batch) & (table.is_merged | ~is_outside | (ops == Op.UPDATE))
        return mapped if is_needed.all() else mapped.take(np.flatnonzero(is_needed))

    def _unknown(self, batch: ChangeBatch) -> dict[str, Mask]:
        """By tested column, the rows whose NULL stands for a value that the log left out."""
        # With no key, a delete is the whole row.
        unknown, is_delete = {}, (batch.ops == Op.DELETE) & bool(self.table.key)
        for name in self._tested:
            rows = batch.completions.get(name, np.zeros(len(batch), np.uint8)) == Completion.MISSING
            if name not in batch.columns_of_deletes and is_delete.any():
                rows |= is_delete & np.asarray(is_null(batch.columns[name]))
            if rows.any():
                unknown[name] = rows
        return unknown

    def _key_may_be_inside(self, batch: ChangeBatch) -> Mask:
        """A key that the filter rules out by itself was never written, so it needs no delete."""
        everywhere = np.ones(len(batch), np.bool_)
        if self._tested.isdisjoint(self.table.key):
            return everywhere
        return self.passes(batch, dict.fromkeys(self._tested.difference(self.table.key), everywhere), guess=True)


def _completions(batch: ChangeBatch, hidden: Set[str], is_inside: Mask, is_outside: Mask) -> dict[str, np.ndarray]:
    """An appended event that may be on either side of the filter keeps its key, and says that the rest is missing."""
    is_undecided = ~(is_inside | is_outside) & (batch.ops != Op.DELETE)
    names = batch.completions.keys() | (hidden if is_undecided.any() else set())
    missing = is_undecided * np.uint8(Completion.MISSING)
    return {name: np.where(is_inside, batch.completions.get(name, np.uint8(0)), missing) for name in sorted(names)}


def _mask(column: Column, mask_key: str | None) -> Callable[[Values], Values]:
    if column.mask == "hash":
        if mask_key is None:
            raise NeedsPersonError(NO_MASK_KEY)
        hashed, kind = KeyedHash(mask_key), column.kind
        return lambda values: Values(hashed(values.array if kind is Kind.BYTES else as_key_text(kind, values)))
    try:
        constant = from_users_text(column.kind, column.mask_value)
    except ValueError:
        spelling = f" Write it as {_SPELLINGS[column.kind]}." if column.kind in _SPELLINGS else ""
        raise ValueError(f"The constant that masks {column.name} is no {column.source_type}.{spelling}") from None
    return lambda values: Values(pa.repeat(constant, len(values.array)))
