"""Which of a batch's earlier events carried a value that a later one leaves out."""

from collections.abc import Callable, Hashable

import numpy as np

from tailrace.core.batch import ChangeBatch, Indices, Mask, Op
from tailrace.core.schema import Kind
from tailrace.core.texts import as_key_text

WaitUntil = Callable[[Callable[[], bool]], None]
NOWHERE = -1


def keys_in(batch: ChangeBatch) -> list[Hashable]:
    """Equal exactly when the destination takes them for one key."""
    parts = []
    for column in batch.table.key_columns:
        values = batch.columns[column.name]
        parts.append((values.array if column.kind is Kind.BYTES else as_key_text(column.kind, values)).to_pylist())
    return list(zip(*parts, strict=True))


def carriers_of(batch: ChangeBatch, keys: list[Hashable], unsent: Mask) -> Indices:
    """For each row, the row that really carried its value."""
    rekeyed = np.zeros_like(unsent) if batch.rekeyed is None else batch.rekeyed
    outdated = np.zeros_like(unsent) if batch.outdated is None else batch.outdated
    carriers = np.arange(len(keys))
    by_key: dict[Hashable, int] = {}
    just_deleted = NOWHERE
    for row, (key, op, is_unsent) in enumerate(zip(keys, batch.ops.tolist(), unsent.tolist(), strict=True)):
        if op == Op.DELETE:
            just_deleted = by_key.pop(key, NOWHERE)
        elif is_unsent and outdated[row]:
            carriers[row] = by_key[key] = NOWHERE
        elif is_unsent:
            carriers[row] = by_key[key] = just_deleted if rekeyed[row] else by_key.get(key, NOWHERE)
        else:
            by_key[key] = row
    return carriers
