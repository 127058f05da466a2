"""Completes rows whose values the log left out. An upsert replaces the whole row, so none may go out partial."""

from collections.abc import Callable, Generator, Hashable
from contextlib import closing
from dataclasses import replace
from decimal import Decimal

import numpy as np

from tailrace.core.batch import ChangeBatch, Indices, LogOrigin, Mask, Op, Values
from tailrace.core.errors import COPY_AGAIN, ObjectError, Problem
from tailrace.core.schema import Kind
from tailrace.core.source import Source
from tailrace.engine.reading import durably

WaitUntil = Callable[[Callable[[], bool]], None]
_NOWHERE = -1


def completed(batch: ChangeBatch, source: Source, wait_until: WaitUntil) -> Generator[ChangeBatch, None, None]:
    table = batch.table
    has_unsent = any(values.unsent is not None for values in batch.columns.values())
    if not has_unsent and not (table.key_is_deferrable and (batch.ops == Op.DELETE).any()):
        yield batch
        return
    if not table.key:
        message = "The log left a value out of a row that has no key to look it up by."
        raise ObjectError(Problem(code="value_not_in_log", message=message, fix=COPY_AGAIN))
    if any(batch.columns[name].array.null_count for name in table.key):
        # A key that could not be converted matches nothing. The writer refuses the batch and names it.
        yield batch
        return
    batch = _latest_per_key(batch)
    # Under a deferrable key another row may hold the same key for a while, so a delete proves nothing.
    doubted = (batch.ops == Op.DELETE) & table.key_is_deferrable
    lacking = doubted.copy()
    for values in batch.columns.values():
        if values.unsent is not None:
            lacking |= values.unsent
    if not lacking.all():
        yield _whole(batch.take(np.flatnonzero(~lacking)))
    if lacking.any():
        yield from _looked_up(batch.take(np.flatnonzero(lacking)), source, wait_until)


def _keys(batch: ChangeBatch) -> list[Hashable]:
    """Equal exactly when the destination takes them for one key."""
    parts = []
    for column in batch.table.key_columns:
        values = batch.columns[column.name].array.to_pylist()
        parts.append([value and Decimal(value) for value in values] if column.kind is Kind.DECIMAL else values)
    return list(zip(*parts, strict=True))


def _latest_per_key(batch: ChangeBatch) -> ChangeBatch:
    """Keeps each key's last event, which outranks the others, with values that earlier events carried."""
    keys = _keys(batch)
    latest = np.sort(np.fromiter({key: row for row, key in enumerate(keys)}.values(), dtype=np.int64))
    kept = batch.take(latest)
    for name, values in batch.columns.items():
        if values.unsent is not None:
            carriers = _carriers(batch, keys, values.unsent)[latest]
            kept.columns[name] = values.take(np.where(carriers == _NOWHERE, latest, carriers))
    return kept


def _carriers(batch: ChangeBatch, keys: list[Hashable], unsent: Mask) -> Indices:
    """For each row, the row that really carried its value."""
    rekeyed = np.zeros_like(unsent) if batch.rekeyed is None else batch.rekeyed
    carriers = np.arange(len(keys))
    by_key: dict[Hashable, int] = {}
    just_deleted = _NOWHERE
    for row, (key, op, is_unsent) in enumerate(zip(keys, batch.ops.tolist(), unsent.tolist(), strict=True)):
        if op == Op.DELETE:
            just_deleted = by_key.pop(key, _NOWHERE)
        elif is_unsent:
            carriers[row] = by_key[key] = just_deleted if rekeyed[row] else by_key.get(key, _NOWHERE)
        else:
            by_key[key] = row
    return carriers


def _looked_up(batch: ChangeBatch, source: Source, wait_until: WaitUntil) -> Generator[ChangeBatch, None, None]:
    table = batch.table
    wanted: dict[str, Mask] = {}
    for name, values in batch.columns.items():
        rows = (batch.ops == Op.DELETE) | (False if values.unsent is None else values.unsent)
        if rows.any() and name not in table.key:
            wanted[name] = rows
    columns = [column for column in table.columns if column.name in wanted or column.name in table.key]
    open_rows = {key: row for row, key in enumerate(_keys(batch))}
    origin = batch.origin
    assert isinstance(origin, LogOrigin)
    wait_until(lambda: source.changes_visible(origin))
    with closing(durably(source, source.look_up(batch, columns))) as results:
        for found in results:
            # The source may match more loosely than the destination does, ignoring case for one.
            pairs = [(open_rows.pop(key), row) for row, key in enumerate(_keys(found)) if key in open_rows]
            if pairs:
                ours, theirs = np.array(pairs).T
                part = batch.take(ours)
                for name, rows in wanted.items():
                    part.columns[name] = part.columns[name].replaced(rows[ours], found.columns[name].take(theirs))
                part.ops[part.ops == Op.DELETE] = Op.UPDATE
                yield _whole(part)
    # Where the row is gone an upsert is skipped: the delete or key change that took it is further on in the log.
    deletes = [row for row in open_rows.values() if batch.ops[row] == Op.DELETE]
    if deletes:
        yield _whole(batch.take(np.array(deletes)))


def _whole(batch: ChangeBatch) -> ChangeBatch:
    return replace(batch, columns={name: Values(v.array, v.unconverted) for name, v in batch.columns.items()})
