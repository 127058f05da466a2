"""One attempt at a chunk: its reads and its writes, and all that must go on while it waits for them."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass

from tailrace.core.batch import ChangeBatch
from tailrace.core.chunks import ChunkFate, ChunkStore, ClaimedChunk
from tailrace.core.destination import Destination, StoredRows, Writer
from tailrace.core.errors import NeedsPersonError, Problem, TransientError
from tailrace.core.outcome import Outcome
from tailrace.core.policies import ApprovalLimits
from tailrace.core.schema import Json, TableSchema
from tailrace.core.source import Source
from tailrace.core.state import Tally
from tailrace.engine.in_flight import InFlight
from tailrace.engine.interval import Interval
from tailrace.engine.ledger import Ledger
from tailrace.engine.mapping.mapper import Mappers
from tailrace.engine.reading import durably

POLL_SECONDS = 0.02
_FENCE_PATIENCE_SECONDS = 0.5
_SIGNAL_SECONDS = 0.2
_PROGRESS_SECONDS = 1.0
_FINISH_SECONDS = 10.0
_READ_TOO_LONG_AGO = Problem(
    code="read_too_slow",
    message="One chunk took so long that its rows could undo later deletes.",
    fix="Use the incremental method, with fewer chunk_rows.",
)
_WAITED_TOO_LONG = Problem(
    code="read_outdated",
    message="A chunk waited so long for the destination that its rows could undo later deletes.",
    fix="It is read again.",
)


@dataclass(frozen=True)
class BackfillSettings:
    chunked: bool
    chunk_rows: int
    follows_log: bool
    """Fences and barriers only serve to join a backfill to the log."""
    limits: ApprovalLimits


class InterruptionError(Exception):
    pass


class Attempt:
    def __init__(
        self,
        source: Source,
        destination: Destination,
        writer: Writer,
        mappers: Mappers,
        store: ChunkStore,
        settings: BackfillSettings,
        chunk: ClaimedChunk,
    ) -> None:
        self.source = source
        self.destination = destination
        self.mappers = mappers
        self.store = store
        self.settings = settings
        self.chunk = chunk
        self.state: Json = chunk.bounds or {}
        self.done = Tally()
        self._writer = writer
        self._ledger = Ledger(destination, store, clears_letters=False)
        self._stale_at = time.monotonic() + destination.longest_read_seconds
        self._in_flight: InFlight[None] = InFlight()
        self._not_before = self._held_up_seconds = 0.0
        self._holdup: str | None = None
        self._give_up_at: float | None = None
        self._signal_interval = Interval(_SIGNAL_SECONDS)
        self._progress_interval = Interval(_PROGRESS_SECONDS)

    def stored_rows(self) -> StoredRows:
        return self.destination.stored_rows(self.chunk.table, self.chunk.placement, self.store)

    def pass_fence(self) -> bool:
        """If not, the chunk has been put back."""
        if not self.settings.follows_log:
            return True
        fence = self.source.begin_fence(self.chunk.table) if self.chunk.fence is None else self.chunk.fence
        patience = Interval(_FENCE_PATIENCE_SECONDS)
        while holdup := self.source.fence_holdup(fence):
            if patience.passed():
                # A transaction can stay open for hours; other tables can use this worker meanwhile.
                self.store.wait_at_fence(self.chunk, fence, holdup)
                return False
            time.sleep(POLL_SECONDS)
        return True

    def begin_reading(self) -> None:
        self.source.begin_reading()
        self.wait_until(self._is_source_ready)

    def read(self, table: TableSchema, bounds: Json) -> Generator[ChangeBatch, None, None]:
        read = self.source.read_chunk(table, bounds)
        with closing(durably(self.source, read) if self.settings.follows_log else read) as batches:
            for batch in batches:
                yield batch
                self._not_before = self.store.spend(len(batch)) + time.monotonic()
                self.wait_until(lambda: time.monotonic() >= self._not_before)

    def wait_for_allowance(self) -> None:
        """Most waiting for the stream's limit is done here, where no snapshot is open."""
        self._not_before = self.store.spend(0) + time.monotonic()
        self.wait_until(lambda: time.monotonic() >= self._not_before)

    def write(self, placement: Json, batch: ChangeBatch, generation: int) -> None:
        self.wait_until(lambda: not self._writer.is_full())
        if len(batch):
            self._in_flight.add(self._writer.write(placement, batch, generation))

    def wait_for_writes(self) -> None:
        self._writer.send_gathered(at_once=True)
        self.wait_until(lambda: not self._in_flight)

    def outcome(self) -> Outcome:
        self.wait_for_writes()
        self._ledger.commit()
        outcome = self._ledger.take_ready()
        outcome.released = self._writer.release_buffers()
        return outcome

    def wait_until(self, condition: Callable[[], bool]) -> None:
        self.keep_house()
        while not condition():
            self._in_flight.wait(POLL_SECONDS)
            self.keep_house()

    def keep_house(self) -> None:
        self._writer.send_gathered(at_once=False)
        for receipt in self._in_flight.settled():
            assert receipt is not None
            self._ledger.note(receipt, self.done)
        if self.chunk.table.is_merged and time.monotonic() > self._stale_at:
            # A chunk that was slow by itself would be as slow again.
            has_waited = self._held_up_seconds > self.destination.longest_read_seconds / 2
            raise TransientError(_WAITED_TOO_LONG) if has_waited else NeedsPersonError(_READ_TOO_LONG_AGO)
        if self._signal_interval.passed() and self._must_stop():
            raise InterruptionError
        if self._progress_interval.passed():
            self.source.give_way()
            holdup = self._writer.holdup()
            self._held_up_seconds += _PROGRESS_SECONDS if holdup else 0
            self.store.save_progress(self.chunk, self.done, self._holdup or holdup)

    def _is_source_ready(self) -> bool:
        self._holdup = self.source.reading_holdup()
        return self._holdup is None

    def _must_stop(self) -> bool:
        fate = self.store.fate(self.chunk)
        if fate is ChunkFate.CANCELLED:
            return True
        if fate is ChunkFate.STOPPED and self._give_up_at is None:
            # To read an appended chunk again would spend a buffer, or double its rows, so it gets time to finish.
            self._give_up_at = time.monotonic() + (0 if self.chunk.table.is_merged else _FINISH_SECONDS)
        return self._give_up_at is not None and time.monotonic() >= self._give_up_at
