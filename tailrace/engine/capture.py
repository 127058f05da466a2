"""The log reader. Its one rule: write, wait for every acknowledgement, store the position, then confirm.

A crash between any two of those steps replays changes that the destination may already have. They carry the
same sequences as before, so a merged table ends the same. An appended table's rows wait in a buffer, whose count is
stored with the position and only then flushed, so what is replayed was never visible.
"""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from tailrace.core.batch import ChangeBatch, LogOrigin
from tailrace.core.destination import Destination, Receipt, Writer
from tailrace.core.errors import (
    COPY_AGAIN,
    NeedsPersonError,
    ObjectError,
    Problem,
    RowError,
    SchemaMovedError,
    TailraceError,
)
from tailrace.core.failpoints import Failpoint, failpoint
from tailrace.core.healing import Change, Effect
from tailrace.core.position import Position
from tailrace.core.schema import Json, TableSchema
from tailrace.core.source import Log, LogSegment, SchemaDiffers, Source, Truncated, Undecodable, Unlogged
from tailrace.core.state import Checkpoint, Signals, StateStore, Switch, Tally
from tailrace.engine.departures import Departure
from tailrace.engine.flusher import Flusher
from tailrace.engine.in_flight import InFlight
from tailrace.engine.interval import Interval
from tailrace.engine.ledger import Ledger
from tailrace.engine.mapping.mapper import Mappers
from tailrace.engine.recovery import continued, measure_retention
from tailrace.engine.repair import Repairs
from tailrace.engine.roster import Roster, Rules
from tailrace.engine.truncates import origin_at, sequence_at, truncate_event
from tailrace.engine.unsent import completed
from tailrace.engine.verify.touched import TouchedKeys

_SIGNAL_SECONDS = 0.1
_CHECKPOINT_SECONDS = 1.0
_CATALOG_SECONDS = 10.0
_RETENTION_SECONDS = 10.0
_GIVE_WAY_SECONDS = 1.0
_REPAIR_SECONDS = 0.2
_DRAIN_SECONDS = 10.0
_DESTINATION_SECONDS = 60.0
_TRUNCATED = Change("table_truncated", "The table was truncated.", Effect.ROWS_TRUNCATED, is_ddl=False)


@dataclass(frozen=True)
class _Mark:
    position: Position
    source_time: datetime | None
    inside_transaction: bool = False


@dataclass(frozen=True)
class _Truncate:
    name: str
    sequence: tuple[int, ...]


@dataclass(frozen=True)
class _Barrier:
    position: Position
    switches: list[Switch]
    leaving: dict[str, Departure]
    pasts: dict[str, TableSchema]
    requests: int


class _DrainTimeoutError(Exception):
    """Stopping took too long. What was not acknowledged is read again at the next start."""


class _ReadAgainError(Exception):
    """Changes that were decoded before some DDL was known cannot be completed. The next reader decodes them anew."""


def capture(
    source: Source, destination: Destination, store: StateStore, rules: Rules, first_position: str | None
) -> None:
    """Follows the log until the store signals a stop."""
    start = checkpoint = store.position()
    roster = Roster(source, destination, store, rules)
    if checkpoint is not None:
        start = continued(source, destination, store, roster, checkpoint)
    elif first_position is not None:
        start = source.locate(first_position)
    signals = store.signals()
    # Before the log is opened: a slot cannot read from before its publication.
    switches = roster.refresh(checks_destination=True)
    log = source.open_log(start, destination.gather_seconds)
    with closing(log), closing(destination.writer(store)) as writer:
        at_once = []
        if checkpoint is None:
            failpoint(Failpoint.BEFORE_FIRST_CHECKPOINT)
            # With no backfill to cover for them, these objects need every change that the log offers.
            at_once = roster.due([switch for switch in switches if not switch.backfill])
        store.save_checkpoint(Checkpoint(log.start, switches=at_once))
        store.save_retention(source.log_retention())
        roster.reload()
        reader = _Reader(source, log, destination, writer, store, roster, signals)
        reader.take_barrier(switches)
        try:
            reader.run()
        except (_DrainTimeoutError, _ReadAgainError):
            pass
        except TailraceError:
            # What was acknowledged need not be sent again, which would double an appended table's rows.
            with suppress(NeedsPersonError):
                reader.finish()
            raise
        reader.finish()


class _Reader:
    def __init__(
        self,
        source: Source,
        log: Log,
        destination: Destination,
        writer: Writer,
        store: StateStore,
        roster: Roster,
        signals: Signals,
    ) -> None:
        self._source = source
        self._destination = destination
        self._log = log
        self._writer = writer
        self._store = store
        self._roster = roster
        self._mappers = Mappers(destination.mask_key)
        self._touched = TouchedKeys(destination, store, self._mappers)
        self._ledger = Ledger(destination, store, clears_letters=True)
        self._flusher = Flusher(destination, store, self._stop_object)
        self._repairs = Repairs(source, destination, store, roster)
        self._may_have_repairs = False
        self._signals = signals
        self._requests_seen = signals.requests
        self._barriers: deque[_Barrier] = deque()
        self._in_flight: InFlight[_Mark | _Truncate] = InFlight()
        self._stored = self._settled = _Mark(log.start, None)
        self._tallies: dict[str, Tally] = defaultdict(Tally)
        self._holdup: str | None = None
        self._give_up_at: float | None = None
        self._signal_interval = Interval(_SIGNAL_SECONDS)
        self._checkpoint_interval = Interval(_CHECKPOINT_SECONDS)
        self._catalog_interval = Interval(_CATALOG_SECONDS)
        self._retention_interval = Interval(_RETENTION_SECONDS)
        self._give_way_interval = Interval(_GIVE_WAY_SECONDS)
        self._repair_interval = Interval(_REPAIR_SECONDS)
        self._destination_interval = Interval(_DESTINATION_SECONDS)
        roster.follower.drain = self._drain
        self._watch()

    def run(self) -> None:
        self._flusher.adopt_loose()
        self._flush()
        inside_transaction = False
        while inside_transaction or not self._signals.stop:
            if self._signals.requests > self._requests_seen or self._catalog_interval.passed():
                self._look_at_catalog()
            segment = self._log.read(_SIGNAL_SECONDS)
            if segment is not None:
                self._write_segment(segment)
                inside_transaction = segment.inside_transaction
                self._pass_barriers(segment)
            if self._may_have_repairs and self._repair_interval.passed():
                self._repair()
            self._keep_house()
        self._drain()

    def take_barrier(self, switches: list[Switch]) -> None:
        leaving, pasts = self._roster.leaving, self._roster.pasts()
        self._barriers.append(_Barrier(self._source.barrier(), switches, leaving, pasts, self._requests_seen))

    def finish(self) -> None:
        self._ledger.ready.released += self._writer.release_buffers()
        self._checkpoint()
        self._store.save_outcome(self._ledger.take_ready())

    def _checkpoint(self, switches: Sequence[Switch] = (), requests_served: int | None = None) -> None:
        mark, tallies = self._settled, dict(self._tallies)
        if tallies:
            failpoint(Failpoint.BEFORE_CHECKPOINT)
        outcome = self._ledger.take_ready()
        outcome.touched = self._touched.take()
        self._store.save_checkpoint(
            Checkpoint(mark.position, mark.source_time, tallies, switches, requests_served, outcome)
        )
        self._flusher.add(outcome.buffers.values())
        self._stored = mark
        self._tallies.clear()
        if tallies:
            failpoint(Failpoint.BEFORE_CONFIRM)
        self._log.confirm(mark.position)
        if tallies:
            failpoint(Failpoint.AFTER_CONFIRM)
        self._flush()
        self._checkpoint_interval.restart()

    def _watch(self) -> None:
        self._log.watch(self._roster.flowing())

    def _flush(self) -> None:
        self._ledger.ready.flushed += self._flusher.flush()

    def _repair(self) -> None:
        # A dead letter that has yet to be stored could otherwise come back after its repair.
        self._checkpoint()
        self._flusher.add(self._repairs.run_due(self._wait_until))
        self._flush()
        self._watch()
        self._may_have_repairs = bool(self._store.retries())

    def _look_at_catalog(self) -> None:
        was_asked = self._signals.requests > self._requests_seen
        self._requests_seen = self._signals.requests
        switches = self._roster.refresh(checks_destination=self._destination_interval.passed() or was_asked)
        self._watch()
        self._catalog_interval.restart()
        self._flusher.adopt_loose()
        if was_asked or switches or self._roster.leaving or self._roster.pasts():
            self.take_barrier(switches)

    def _write_segment(self, segment: LogSegment) -> None:
        for event in segment.events:
            match event:
                case ChangeBatch():
                    self._write(event)
                case SchemaDiffers(origin):
                    # The DDL may be in the same transaction, which the catalogue need not show yet.
                    self._wait_until(partial(self._source.changes_visible, origin))
                    self._look_at_catalog()
                case Truncated(name, origin):
                    self._truncate(name, origin)
                case Undecodable(name, problem):
                    self._stop_object(name, problem, can_heal=True)
                case Unlogged(name, change):
                    self._roster.heal(name, change)
        self._in_flight.add(_Mark(segment.position, segment.source_time, segment.inside_transaction))

    def _write(self, changes: ChangeBatch) -> None:
        name = changes.table.name
        known = self._roster.objects[name]
        assert known.placement is not None and known.generation is not None
        try:
            self._touched.note(known, changes)
            with closing(completed(changes, self._source, self._wait_until)) as batches:
                for batch in batches:
                    self._send(known.placement, self._mappers.apply(batch), known.generation)
        except ObjectError as error:
            self._stop_object(name, error.problem)
        except SchemaMovedError:
            decoded_by = self._roster.flowing().get(name)
            self._look_at_catalog()
            if self._roster.flowing().get(name) == decoded_by:
                raise
            raise _ReadAgainError from None

    def _send(self, placement: Json, batch: ChangeBatch, generation: int) -> None:
        self._wait_until(lambda: not self._writer.is_full())
        failpoint(Failpoint.LOG_BEFORE_WRITE)
        if len(batch):
            self._in_flight.add(self._writer.write(placement, batch, generation))
        failpoint(Failpoint.LOG_AFTER_WRITE)

    def _truncate(self, name: str, origin: LogOrigin) -> None:
        known = self._roster.objects[name]
        assert known.table is not None and known.placement is not None and known.generation is not None
        if self._roster.rules.policies.on_truncate == "ignore" or not self._destination.policy(name).can_sweep(
            known.table
        ):
            self._roster.heal(name, _TRUNCATED)
            return
        if not known.is_merged:
            self._show_emptied(known.table, known.placement, known.generation, origin)
        self._in_flight.add(_Truncate(name, sequence_at(known.generation, origin)))

    def _show_emptied(self, table: TableSchema, placement: Json, generation: int, origin: LogOrigin | datetime) -> None:
        try:
            self._send(placement, truncate_event(table, origin), generation)
        except ObjectError as error:
            self._stop_object(table.name, error.problem)

    def _stop_object(self, name: str, problem: Problem, *, can_heal: bool = False) -> None:
        self._roster.stop_object(name, problem, can_heal=can_heal)
        self._watch()

    def _pass_barriers(self, segment: LogSegment) -> None:
        while self._barriers and segment.position.reaches(self._barriers[0].position):
            barrier = self._barriers[0]
            if segment.inside_transaction and (barrier.switches or barrier.leaving or self._ledger.has_uncommitted):
                return
            self._drain()
            if self._ledger.has_uncommitted:
                return
            self._barriers.popleft()
            self._make_visible()
            if barrier.leaving:
                self._see_off(barrier, segment)
            switches = self._roster.due(barrier.switches)
            if switches:
                self._announce(switches, segment)
                failpoint(Failpoint.BEFORE_SWITCH)
            self._checkpoint(switches, barrier.requests)
            if switches:
                failpoint(Failpoint.AFTER_SWITCH)
                self._roster.reload()
            self._roster.forget_pasts(barrier.pasts)
            if switches or barrier.pasts or barrier.leaving:
                self._watch()
            self._may_have_repairs = bool(self._store.retries())

    def _see_off(self, barrier: _Barrier, segment: LogSegment) -> None:
        # Once they are stored as gone, nothing of theirs is read again.
        self._checkpoint()
        origin = origin_at(barrier.position)
        for known in self._roster.emptied_by_drop(barrier.leaving):
            assert known.table is not None and known.placement is not None and known.generation is not None
            self._show_emptied(known.table, known.placement, known.generation, origin)
        self._settle_at(segment)
        self._make_visible()
        self._roster.see_off(barrier.leaving, origin)

    def _announce(self, switches: Sequence[Switch], segment: LogSegment) -> None:
        """An appended table that another has replaced gets a truncate event, as the first of its new generation."""
        for switch in switches:
            is_shown = not switch.table.is_merged and self._destination.policy(switch.table.name).stores_sequences
            if is_shown and switch.remedy and switch.remedy.follows_emptying and not switch.is_empty:
                self._show_emptied(switch.table, switch.placement, switch.generation, datetime.now(UTC))
        self._settle_at(segment)

    def _settle_at(self, segment: LogSegment) -> None:
        self._in_flight.add(_Mark(segment.position, segment.source_time))
        self._drain()

    def _make_visible(self) -> None:
        """All that has been stored, by whichever task: passing a barrier says that it is in the destination."""
        if self._ledger.ready.buffers:
            self._checkpoint()
        self._flusher.adopt_loose()
        self._flush()
        self._wait_until(lambda: self._flusher.is_done)

    def _drain(self) -> None:
        self._wait_until(lambda: not self._in_flight)

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        self._keep_house()
        publication_interval = Interval(_CATALOG_SECONDS)
        while not condition():
            self._in_flight.wait(0.02)
            self._keep_house()
            if publication_interval.passed():
                self._roster.publish()

    def _keep_house(self) -> None:
        """All that must go on while the reader waits for the source or the destination."""
        self._settle()
        if self._give_way_interval.passed():
            self._source.give_way()
        if self._retention_interval.passed():
            measure_retention(self._source, self._store, self._roster.rules.most_retained_bytes)
        if self._checkpoint_interval.passed():
            self._ledger.find_delivered()
            if self._settled != self._stored or self._ledger.ready:
                self._checkpoint()
            else:
                self._flush()
            if (holdup := self._writer.holdup() or self._flusher.holdup) != self._holdup:
                self._holdup = holdup
                self._store.save_holdup(holdup)
        if self._give_up_at is not None:
            if time.monotonic() > self._give_up_at:
                raise _DrainTimeoutError
        elif self._signal_interval.passed():
            self._signals = self._store.signals()
            if self._signals.stop:
                self._give_up_at = time.monotonic() + _DRAIN_SECONDS

    def _settle(self) -> None:
        for entry in self._in_flight.settled():
            if isinstance(entry, Receipt):
                self._note(entry)
            elif isinstance(entry, _Truncate):
                self._ledger.note_truncate(entry.name, entry.sequence)
            # A buffer's count must go with a position that is past all of its rows and no others.
            elif not (entry.inside_transaction and self._ledger.has_uncommitted):
                self._ledger.commit()
                self._settled = entry

    def _note(self, receipt: Receipt) -> None:
        try:
            self._ledger.note(receipt, self._tallies[receipt.name])
        except RowError as error:
            is_parked = receipt.batch.table.is_merged
            self._stop_object(receipt.name, error.problem.then(COPY_AGAIN) if is_parked else error.problem)
        except ObjectError as error:
            self._stop_object(receipt.name, error.problem)
