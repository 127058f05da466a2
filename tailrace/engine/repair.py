"""Retries dead letters.

A merged table gets the source's row as it is now, or a delete, under a generation that outranks the bad change.
The stored row is never sent: the destination may have forgotten a delete that came after it. An appended table gets
the stored event, which is history whatever came after.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from tailrace.core.batch import ChangeBatch
from tailrace.core.destination import Destination, Writer
from tailrace.core.errors import ObjectError
from tailrace.core.outcome import Buffer, Retry
from tailrace.core.schema import Json, TableSchema
from tailrace.core.source import Source
from tailrace.core.state import StateStore, StoredObject, Tally
from tailrace.engine.carriers import WaitUntil, keys_in
from tailrace.engine.dead_letters import deletes_of, event_of
from tailrace.engine.ledger import Ledger
from tailrace.engine.mapping.mapper import Mappers
from tailrace.engine.reading import durably
from tailrace.engine.roster import Roster

_KEYS_AT_ONCE = 200


class Repairs:
    def __init__(self, source: Source, destination: Destination, store: StateStore, roster: Roster) -> None:
        self._source = source
        self._destination = destination
        self._store = store
        self._roster = roster
        self._mappers = Mappers(destination.mask_key)
        self._fences: dict[tuple[str, int], Json] = {}

    def run_due(self, wait_until: WaitUntil) -> list[Buffer]:
        """Never waits at a fence. Returns the buffers that it has stored, which are to be flushed."""
        stored: list[Buffer] = []
        for name, retries in self._store.retries().items():
            known = self._roster.objects.get(name)
            if known is None or not known.flowing or not (due := self._due(known, retries)):
                continue
            try:
                with closing(self._destination.writer(self._store)) as writer:
                    stored += self._repair(known, due, writer, wait_until)
            except ObjectError as error:
                self._roster.stop_object(name, error.problem)
        return stored

    def _due(self, known: StoredObject, retries: list[Retry]) -> list[Retry]:
        assert known.table is not None and known.generation is not None
        if not known.is_merged:
            return retries
        outranked = [retry for retry in retries if retry.generation < known.generation]
        if outranked and self._roster.follows_log:
            which = known.name, known.generation
            if which not in self._fences:
                self._fences[which] = self._source.begin_fence(known.table)
            if self._source.fence_holdup(self._fences[which]):
                return []
            del self._fences[which]
        return outranked

    def _repair(self, known: StoredObject, retries: list[Retry], writer: Writer, wait_until: WaitUntil) -> list[Buffer]:
        assert known.placement is not None
        ledger = Ledger(self._destination, self._store, clears_letters=True)
        for batch, generation, resent in self._rows(known, retries):
            receipt = writer.write(known.placement, batch, generation)
            writer.send_gathered(at_once=True)
            wait_until(receipt.done)
            ledger.note(receipt, Tally(), resent)
        ledger.commit()
        outcome = ledger.take_ready()
        outcome.released = writer.release_buffers()
        self._store.save_repair(outcome, retries)
        return list(outcome.buffers.values())

    def _rows(self, known: StoredObject, retries: list[Retry]) -> Iterator[tuple[ChangeBatch, int, str | None]]:
        table = known.table
        assert table is not None and known.generation is not None
        if not table.is_merged:
            for retry in retries:
                for payload in self._store.dead_payloads([retry.id]):
                    yield event_of(table, payload), retry.generation, retry.identity
            return
        for first in range(0, len(retries), _KEYS_AT_ONCE):
            if payloads := self._store.dead_payloads([each.id for each in retries[first : first + _KEYS_AT_ONCE]]):
                yield from ((batch, known.generation, None) for batch in self._as_they_are(table, payloads))

    def _as_they_are(self, table: TableSchema, payloads: list[Json]) -> Iterator[ChangeBatch]:
        deletes = deletes_of(table, payloads)
        gone = {key: row for row, key in enumerate(keys_in(deletes))}
        is_filtered = np.zeros(len(deletes), np.bool_)
        read = self._source.look_up(deletes, table.columns)
        with closing(durably(self._source, read) if self._roster.follows_log else read) as results:
            for found in results:
                is_filtered[[gone[key] for key in keys_in(found) if key in gone]] = True
                if len(inside := self._mappers.apply(found)):
                    for key in keys_in(inside):
                        gone.pop(key, None)
                    yield inside
        if gone:
            yield replace(deletes, filtered=is_filtered).take(np.array(list(gone.values())))
