"""Finds where a reader goes on from, and carries out a recovery that has been asked for.

After a gap or a failover, positions in the log may be lower than those of rows that are written already. So every
object gets a new generation before anything more is written.
"""

from collections.abc import Iterable
from datetime import UTC, datetime

from tailrace.core.destination import Destination
from tailrace.core.errors import COPY_AGAIN, RECOVER, GapError, ObjectError, Problem
from tailrace.core.failpoints import Failpoint, failpoint
from tailrace.core.healing import Change, Effect
from tailrace.core.position import Position
from tailrace.core.recovery import MissingInterval, RecoverOptions, Recovery
from tailrace.core.source import Source
from tailrace.core.state import RecoveryRequest, StateStore
from tailrace.engine.departures import departures
from tailrace.engine.roster import Roster
from tailrace.engine.schema_change import renumbered


def continued(
    source: Source, destination: Destination, store: StateStore, roster: Roster, checkpoint: Position
) -> Position:
    request, gap = store.recovery_request(), store.known_gap()
    if request is None:
        if gap:
            raise gap
        if source.check_position(checkpoint) == checkpoint:
            if not source.remembers_reader:
                _outrank_forgotten_rows(destination, store, roster)
            return checkpoint
        request = RecoveryRequest(RecoverOptions(start="checkpoint"), is_automatic=True)
    options, cause = request.options, source.recovery_choices(checkpoint, gap).gap
    roster.reload()
    if cause and options.start != "checkpoint":
        # What follows removes the signs of it.
        store.remember_gap(gap := GapError(cause))
        roster.publish(after_gap=True)
    position, now = source.restart_log(checkpoint, gap, options), datetime.now(UTC)
    missing = None
    if options.start != "checkpoint" and (cause or position.text != checkpoint.text):
        since = store.source_time()
        missing = MissingInterval(
            from_position=checkpoint.text, from_time=since, to_position=position.text, to_time=now
        )
    recovery = Recovery(
        at=now,
        cause=cause,
        position=position.text,
        missing=missing,
        backfills=bool(missing) and options.backfill,
        verifies=not missing and (bool(cause) or position != checkpoint),
        is_automatic=request.is_automatic,
    )
    if missing:
        _rebase(source, store, roster, is_same_server=source.is_same_server(checkpoint, position))
    generations = _new_generations(destination, store, roster, roster.flowing() if missing or recovery.verifies else ())
    failpoint(Failpoint.BEFORE_RECOVERY)
    store.save_recovery(position, recovery, generations)
    return position


def measure_retention(source: Source, store: StateStore, most_bytes: int) -> None:
    """Raises GapError once it has given the log up."""
    checkpoint = store.position()
    assert checkpoint is not None
    store.save_retention(retention := source.log_retention(checkpoint))
    if most_bytes and (retention.bytes or 0) > most_bytes and source.can_give_up_log():
        store.check_lease()
        source.give_up_log()
        store.save_retention(source.log_retention(checkpoint))
        message = (
            f"The source kept {retention.bytes:,} bytes of log for the stream, which is past "
            "recovery.max_retained_log_bytes, so Tailrace gave its place in the log up."
        )
        raise GapError(Problem(code="log_given_up", message=message, fix=RECOVER), is_lasting=True)


def _rebase(source: Source, store: StateStore, roster: Roster, *, is_same_server: bool) -> None:
    """What has happened to rows unlogged is part of the gap. On another server, nothing but names is the same."""
    tables, _ = roster.publish(after_gap=True)
    departed = departures(source, roster.objects, tables)
    for name, known in roster.objects.items():
        if known.table is None or known.placement is None or (is_same_server and name in departed):
            continue
        if (item := tables.get(name)) is None:
            store.note_dropped(name, Change("table_dropped", "The new server lacks the table."), None, keeps_rows=True)
        elif is_same_server:
            roster.follower.keep_removed_rows(name, known.table, item.table)
            store.save_schema(known.table.model_copy(update={"native": item.table.native}), known.placement)
        elif item.found.blocker:
            store.park(name, item.found.blocker.then(COPY_AGAIN))
        else:
            store.save_schema(renumbered(known.table, item.table), known.placement)
    roster.reload()


def _outrank_forgotten_rows(destination: Destination, store: StateStore, roster: Roster) -> None:
    """A control database that was restored may not know a table's last generation, to which all changes would lose."""
    roster.reload()
    flowing = {name: roster.objects[name] for name in roster.flowing()}
    claimed = destination.last_generations({name: each.placement for name, each in flowing.items() if each.placement})
    outranked = [name for name, generation in claimed.items() if generation > (flowing[name].generation or 0)]
    store.save_generations(_new_generations(destination, store, roster, outranked))


def _new_generations(
    destination: Destination, store: StateStore, roster: Roster, names: Iterable[str]
) -> dict[str, int]:
    generations = {}
    for name in names:
        known = roster.objects[name]
        assert known.placement is not None and known.generation is not None
        store.check_lease()
        try:
            generations[name] = destination.next_generation(known.placement, above=known.generation)
        except ObjectError as error:
            if error.problem.code == "destination_table_outdated":
                roster.heal(name, Change(error.problem.code, error.problem.message, Effect.ROWS_CHANGED), suspends=True)
            else:
                roster.stop_object(name, error.problem)
    return generations
