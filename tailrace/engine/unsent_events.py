"""Completes an appended table's rows. Every event is kept, and says which of its values the log did not carry."""

from collections import defaultdict
from collections.abc import Generator, Hashable, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.core.batch import ChangeBatch, Completion, Indices, LogOrigin, Values
from tailrace.core.source import Source
from tailrace.engine.carriers import NOWHERE, WaitUntil, carriers_of, keys_in
from tailrace.engine.reading import current_rows

# Many small updates of one row each repeat its large value.
_PIECE_BYTES = 8 << 20


def completed_events(batch: ChangeBatch, source: Source, wait_until: WaitUntil) -> Generator[ChangeBatch, None, None]:
    events = _Events(batch)
    yield from events.pieces(np.flatnonzero(~events.lacking))
    if not events.lacking.any():
        return
    open_rows: dict[Hashable, list[int]] = defaultdict(list)
    for row in np.flatnonzero(events.lacking).tolist():
        open_rows[events.keys[row]].append(row)
    table, origin = batch.table, batch.origin
    assert isinstance(origin, LogOrigin)
    wanted = [column for column in table.columns if column.name in events.carriers or column.name in table.key]
    wait_until(lambda: source.changes_visible(origin))
    one_each = batch.take(np.array([rows[0] for rows in open_rows.values()]))
    with closing(current_rows(source, one_each, wanted)) as results:
        for found in results:
            if pairs := [(ours, row) for row, key in enumerate(keys_in(found)) for ours in open_rows.pop(key, ())]:
                ours, theirs = np.array(pairs).T
                yield from events.pieces(ours, found, theirs)
    yield from events.pieces(np.array(sorted(row for rows in open_rows.values() for row in rows), np.int64))


class _Events:
    def __init__(self, batch: ChangeBatch) -> None:
        self._batch = batch
        self.keys = keys_in(batch)
        self.carriers = {
            name: carriers_of(batch, self.keys, values.unsent)
            for name, values in batch.columns.items()
            if values.unsent is not None
        }
        self.lacking = np.any([rows == NOWHERE for rows in self.carriers.values()], axis=0)

    def pieces(
        self, rows: Indices, found: ChangeBatch | None = None, found_rows: Indices | None = None
    ) -> Iterator[ChangeBatch]:
        sizes = np.zeros(len(rows), np.int64)
        for name, carriers in self.carriers.items():
            sizes += _sizes(self._batch.columns[name])[carriers[rows]]
            if found is not None:
                sizes += _sizes(found.columns[name])[found_rows]
        cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // _PIECE_BYTES)) + 1
        for part in np.split(np.arange(len(rows)), cuts) if len(rows) else ():
            yield self._piece(rows[part], None if found is None or found_rows is None else found.take(found_rows[part]))

    def _piece(self, rows: Indices, found: ChangeBatch | None) -> ChangeBatch:
        piece, completions = self._batch.take(rows), {}
        for name, carriers in self.carriers.items():
            is_lacking = carriers[rows] == NOWHERE
            carried = self._batch.columns[name].take(np.where(is_lacking, rows, carriers[rows]))
            values = Values(carried.array, carried.unconverted)
            piece.columns[name] = values if found is None else values.replaced(is_lacking, found.columns[name])
            if is_lacking.any():
                completions[name] = is_lacking * np.uint8(Completion.MISSING if found is None else Completion.LOOKED_UP)
        return replace(piece, completions=piece.completions | completions)


def _sizes(values: Values) -> Indices:
    """With a 0 at the end, for NOWHERE."""
    array = values.array
    is_sized = pa.types.is_string(array.type) or pa.types.is_binary(array.type)
    return np.append(np.asarray(pc.binary_length(array).fill_null(0)) if is_sized else np.zeros(len(array), int), 0)
