"""A row's digest is 64 bits: 40 of its key's hash, then 24 of the whole row's.

The two sides cannot be read in one order: collations differ, and a masked key has none. So each range stores its rows'
digests, cut into partitions by their keys, and each partition is then compared on its own.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tailrace.core.batch import ChangeBatch
from tailrace.core.comparable import comparable
from tailrace.core.verification import Digests, Side, Watch

Hashes = NDArray[np.uint64]

_ROW_BITS = np.uint64(24)
_STORED = np.dtype("<u8")


def key_hashes(batch: ChangeBatch) -> Hashes:
    return hashes(batch, batch.table.key, b"")


def digests_of(batch: ChangeBatch, generation: int) -> Hashes:
    """Each verification hashes rows its own way, so a difference that one misses by chance, the next finds."""
    rows = hashes(batch, list(batch.columns), b"%x" % generation)
    return prefixes(key_hashes(batch)) << _ROW_BITS | rows >> (np.uint64(64) - _ROW_BITS)


def prefixes(found: Hashes) -> Hashes:
    """What a digest and its key's hash have in common."""
    return found >> _ROW_BITS


def hashes(batch: ChangeBatch, names: Sequence[str], salt: bytes) -> Hashes:
    kinds, parts = {column.name: column.kind for column in batch.table.columns}, []
    for name in names:
        values = comparable(kinds[name], batch.columns[name].array)
        parts += [pc.binary_length(values).fill_null(-1).cast(pa.string()).cast(pa.binary()), values.fill_null(b"")]
    rows = pc.binary_join_element_wise(salt, *parts, b":").to_pylist()
    sha = hashlib.sha256
    return np.frombuffer(b"".join([sha(row).digest() for row in rows]), _STORED)[::4].astype(np.uint64)


def partitioned(watch: Watch, side: Side, runs: Sequence[Hashes], chunk: int | None = None) -> Iterator[Digests]:
    found = np.concatenate([np.empty(0, np.uint64), *runs])
    places = prefixes(found) % np.uint64(watch.partitions)
    order = np.argsort(places, kind="stable")
    numbers, starts = np.unique(places[order], return_index=True)
    for number, part in zip(numbers.tolist(), np.split(found[order], starts[1:]), strict=False):
        yield Digests(watch.id, side, number, stored(part), chunk)


def stored(found: Hashes) -> bytes:
    return found.astype(_STORED).tobytes()


def loaded(runs: Iterable[Digests]) -> tuple[Hashes, NDArray[np.int64]]:
    """With the chunk that each came from."""
    parts = [(np.frombuffer(run.data, _STORED), run.chunk or 0) for run in runs]
    found = np.concatenate([np.empty(0, np.uint64), *(part for part, _ in parts)])
    return found, np.repeat(np.array([chunk for _, chunk in parts], np.int64), [len(part) for part, _ in parts])
