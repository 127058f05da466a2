"""Applies rows by their sequences: the highest for a key wins, whatever the order of arrival.

A deleted row is gone from its table, so its sequence is kept in a tombstone. No transaction sees another's tombstone
or row before that commits, so one that deletes holds the table's write lock alone. Backfills share it.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.core.batch import Op
from tailrace.destinations.sql.names import TOMBSTONES
from tailrace.destinations.sql.session import Load, Session
from tailrace.destinations.sql.write.encoder import TEXT, blocks

HoldTable = Callable[[bool], None]
"""Takes the write lock, alone or not, and raises unless the table is still the writer's."""

_MOST_TOMBSTONES_READ = 10_000


class CrowdedError(Exception):
    """The table has so many tombstones that the server had better look each key up."""


def latest(rows: pa.Table) -> pa.Table:
    """Each key's last."""
    sequences = rows["sequence"]
    if pc.any(pc.greater(sequences[:-1], sequences[1:])).as_py():
        rows = rows.sort_by("sequence")
    keys = rows["key"].combine_chunks().dictionary_encode()
    if len(keys.dictionary) == len(rows):
        return rows
    last = np.zeros(len(keys.dictionary), np.int64)
    np.maximum.at(last, np.asarray(keys.indices), np.arange(len(rows)))
    return rows.take(np.sort(last))


def are_reads(rows: pa.Table) -> bool:
    return bool((rows["op"].to_numpy() == Op.READ).all())


def insert(session: Session, load: Load, rows: pa.Table, hold: HoldTable) -> None:
    """For a backfill's rows, with no stage. The table refuses it if it has any of their keys."""
    dialect = session.dialect
    session.begin(load)
    hold(False)
    buried = session.rows(
        f"SELECT row_key, sequence FROM {dialect.name(load.schema, TOMBSTONES)} "
        f"WHERE table_id = {dialect.literal(load.table_id)} LIMIT {_MOST_TOMBSTONES_READ}"
    )
    if len(buried) == _MOST_TOMBSTONES_READ:
        session.rows("ROLLBACK")
        raise CrowdedError
    if buried:
        keys, sequences = (pa.array(part, pa.string()) for part in zip(*buried, strict=True))
        deleted_at = sequences.take(pc.index_in(rows["key"], keys)).fill_null("")
        rows = rows.filter(pc.greater(rows["sequence"], deleted_at))
    for block, _ in blocks(dialect, rows["line"]):
        session.load(dialect.name(load.schema, load.name), load.names, block)


def merge(session: Session, load: Load, rows: pa.Table, hold: HoldTable) -> None:
    keys, lines = rows["key"].combine_chunks(), rows["line"].combine_chunks()
    is_delete = rows["op"].to_numpy() == Op.DELETE
    session.begin(load, merges=True)
    for block, _ in blocks(session.dialect, pc.binary_join_element_wise(session.dialect.cells(TEXT, keys), lines, ",")):
        session.stage(load, block)
    hold(not (session.merges_side_by_side and are_reads(rows)))
    session.merge(load, deletes=bool(is_delete.any()), upserts=not is_delete.all())
