"""The reader's part in a verification: it notes which keys the log changes meanwhile."""

from collections import defaultdict
from dataclasses import replace

from tailrace.core.batch import ChangeBatch
from tailrace.core.destination import Destination, StoredRows, WriterHost
from tailrace.core.state import StoredObject
from tailrace.core.verification import Digests, Side, Watch
from tailrace.engine.mapping.mapper import Mappers
from tailrace.engine.verify.digests import Hashes, key_hashes, partitioned


def stored_keys(rows: StoredRows, mappers: Mappers, batch: ChangeBatch) -> ChangeBatch:
    keys = replace(batch, columns={name: batch.columns[name] for name in batch.table.key})
    return rows.as_stored(mappers.of(batch.table).masked(keys))


class TouchedKeys:
    def __init__(self, destination: Destination, host: WriterHost, mappers: Mappers) -> None:
        self._destination = destination
        self._host = host
        self._mappers = mappers
        self._rows: dict[str, tuple[object, StoredRows]] = {}
        self._noted: dict[Watch, list[Hashes]] = defaultdict(list)

    def note(self, known: StoredObject, batch: ChangeBatch) -> None:
        if known.watch is None:
            self._rows.pop(known.name, None)
            return
        assert known.table is not None and known.placement is not None
        version = known.generation, known.table.key_columns
        if known.name not in self._rows or self._rows[known.name][0] != version:
            self._rows[known.name] = version, self._destination.stored_rows(known.table, known.placement, self._host)
        self._noted[known.watch].append(key_hashes(stored_keys(self._rows[known.name][1], self._mappers, batch)))

    def take(self) -> list[Digests]:
        """They must be stored no later than the checkpoint that passes their changes."""
        noted, self._noted = self._noted, defaultdict(list)
        return [run for watch, runs in noted.items() for run in partitioned(watch, Side.TOUCHED, runs)]
