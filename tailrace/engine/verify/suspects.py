"""The keys whose digests differ: their rows are read again from both sides, and mended."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from tailrace.core.batch import ChangeBatch, Op, Values
from tailrace.core.destination import StoredRows
from tailrace.core.failpoints import Failpoint, failpoint
from tailrace.core.schema import TableSchema
from tailrace.core.texts import as_key_text, from_text
from tailrace.core.verification import DifferenceKind, Findings, Side, Suspect
from tailrace.engine.attempt import Attempt
from tailrace.engine.reading import durably
from tailrace.engine.verify import digests

_KEYS_AT_ONCE = 1000

_Rows = dict[int, np.ndarray]
"""By key hash, each column's hash."""


def suspects_in(stored: ChangeBatch, raw: ChangeBatch | None) -> Iterator[Suspect]:
    columns = stored.table.key_columns
    texts = {column.name: as_key_text(column.kind, stored.columns[column.name]).to_pylist() for column in columns}
    raw_texts = {
        column.name: list(
            zip(as_key_text(column.kind, values).to_pylist(), values.array.is_null().to_pylist(), strict=True)
        )
        for column in (raw.table.key_columns if raw else ())
        if raw and (values := raw.columns[column.name])
    }
    for row, key_hash in enumerate(digests.key_hashes(stored).tolist()):
        source_key = {name: pairs[row] for name, pairs in raw_texts.items()}
        yield Suspect(key_hash, {name: each[row] for name, each in texts.items()}, source_key or None)


def recheck(attempt: Attempt) -> Findings:
    failpoint(Failpoint.VERIFY_BEFORE_RECHECK)
    rows, suspects = attempt.stored_rows(), attempt.store.suspects(attempt.chunk)
    wanted, names = {suspect.key_hash for suspect in suspects}, [column.name for column in rows.table.columns]
    results = rows.query_current(_stored_keys(rows.table, suspects)) if suspects else []
    theirs = _hashed(attempt, (b for each in results for b in rows.read(each, 0, each["rows"])), names, wanted)
    ours = _hashed(attempt, map(rows.as_stored, _source_rows(attempt, suspects)), names, wanted)

    def judged(suspect: Suspect) -> Suspect:
        here, there = ours.get(suspect.key_hash), theirs.get(suspect.key_hash)
        if here is None or there is None:
            kind = None if here is there else DifferenceKind.EXTRA if here is None else DifferenceKind.MISSING
            return Suspect(suspect.key_hash, suspect.key, None, kind)
        columns = tuple(names[place] for place in np.flatnonzero(here != there))
        return Suspect(suspect.key_hash, suspect.key, None, DifferenceKind.DIFFERENT if columns else None, columns)

    return Findings(suspects=list(map(judged, suspects)), later_steps=[{"step": "conclude"}])


def conclude(attempt: Attempt) -> None:
    open_keys = np.array([suspect.key_hash for suspect in attempt.store.suspects(attempt.chunk)], np.uint64)
    changing: set[int] = set()
    for run in attempt.store.digests(attempt.chunk, Side.TOUCHED) if len(open_keys) else ():
        changing.update(np.intersect1d(open_keys, digests.loaded([run])[0]).tolist())
    attempt.store.conclude(attempt.chunk, sorted(changing))


def repair(attempt: Attempt) -> Findings:
    """Under the generation that the verification began with, so whatever the log has written since outranks it."""
    chunk, rows = attempt.chunk, attempt.stored_rows()
    suspects, generation = attempt.store.suspects(chunk), attempt.store.verification(chunk).generation
    gone = {suspect.key_hash: suspect for suspect in suspects}
    for batch in _source_rows(attempt, suspects):
        places = [row for row, key in enumerate(_key_hashes(rows, batch)) if gone.pop(key, None)]
        attempt.write(chunk.placement, batch.take(np.array(places, np.int64)), generation)
    if writable := [suspect for suspect in gone.values() if None not in suspect.key.values()]:
        # The upserts were encoded for other columns.
        attempt.wait_for_writes()
        attempt.write(rows.placement, _stored_keys(rows.table, writable), generation)
    return Findings(later_steps=[{"step": "settle", "then": "recheck"}])


def _key_hashes(rows: StoredRows, mapped: ChangeBatch) -> list[int]:
    keys = replace(mapped, columns={name: mapped.columns[name] for name in mapped.table.key})
    return list(digests.key_hashes(rows.as_stored(keys)).tolist())


def _hashed(attempt: Attempt, batches: Iterator[ChangeBatch], names: Sequence[str], wanted: set[int]) -> _Rows:
    found: _Rows = {}
    for batch in batches:
        keys = digests.key_hashes(batch).tolist()
        if places := [row for row, key in enumerate(keys) if key in wanted]:
            some = batch.take(np.array(places))
            columns = np.stack([digests.hashes(some, [name], b"") for name in names], axis=1)
            found |= {keys[row]: each for row, each in zip(places, columns, strict=True)}
        attempt.keep_house()
    return found


def _source_rows(attempt: Attempt, suspects: Sequence[Suspect]) -> Iterator[ChangeBatch]:
    """As they are now, filtered and masked."""
    table, keys = attempt.chunk.table, [suspect.source_key for suspect in suspects if suspect.source_key]
    for first in range(0, len(keys), _KEYS_AT_ONCE):
        columns = {}
        for column in table.key_columns:
            pairs = [key[column.name] for key in keys[first : first + _KEYS_AT_ONCE]]
            array = from_text(column.kind, [None if is_unfit else text for text, is_unfit in pairs])
            columns[column.name] = Values(
                array, pa.array([text if is_unfit else None for text, is_unfit in pairs], pa.string())
            )
        read = attempt.source.look_up(_deletes(table, columns), table.columns)
        with closing(durably(attempt.source, read) if attempt.settings.follows_log else read) as batches:
            yield from filter(len, map(attempt.mappers.apply, batches))


def _stored_keys(table: TableSchema, suspects: Sequence[Suspect]) -> ChangeBatch:
    columns = {c.name: Values(from_text(c.kind, [each.key[c.name] for each in suspects])) for c in table.key_columns}
    return _deletes(table.model_copy(update={"columns": table.key_columns}), columns)


def _deletes(table: TableSchema, keys: dict[str, Values]) -> ChangeBatch:
    count = len(next(iter(keys.values())).array)
    return ChangeBatch(table, keys, np.full(count, Op.DELETE, np.uint8), datetime.now(UTC))
