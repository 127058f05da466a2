"""Has an object's destination table, and its stored schema, follow the catalogue.

The catalogue is ahead of the log. So the schema keeps its past, by which the source decodes older changes, and a
backfill that a change calls for starts only at a barrier, once those have all been written.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tailrace.core.destination import Destination, Standing
from tailrace.core.errors import COPY_AGAIN, ObjectError, Problem
from tailrace.core.failpoints import Failpoint, failpoint
from tailrace.core.healing import Change, Effect
from tailrace.core.policies import Policies
from tailrace.core.schema import Json, TableSchema
from tailrace.core.selection import Selection
from tailrace.core.source import Source
from tailrace.core.state import Healing, StateStore, StoredObject
from tailrace.engine.remedies import healing_for, is_kept
from tailrace.engine.schema_change import changes_between, renumbered, settings_left_behind
from tailrace.engine.survey import Surveyed

_KEY_LOST = Problem(
    code="key_lost",
    message="The table's key was dropped, so its changes cannot be merged.",
    fix="See that it has one again; without, it will be rebuilt and appended to.",
).then(COPY_AGAIN)
_STALE_VALUES = Change(
    "column_outdated",
    "A column of the destination does not have the source's values for the rows that were there.",
    Effect.VALUES_CHANGED,
    is_ddl=False,
)


class Follower:
    def __init__(
        self, source: Source, destination: Destination, store: StateStore, selection: Selection, policies: Policies
    ) -> None:
        self._source = source
        self._destination = destination
        self._store = store
        self._selection = selection
        self._policies = policies
        self.drain: Callable[[], None] = lambda: None
        """Waits for the writes that are on their way."""

    def follow(self, known: StoredObject, item: Surveyed) -> bool:
        """For an object that flows. Returns whether anything has happened to it, and raises if it cannot go on."""
        if item.problem:
            raise ObjectError(item.problem.then(COPY_AGAIN))
        assert known.table is not None and known.placement is not None
        before, after = known.table.without_past(), item.table
        unlogged = self._source.unlogged_changes(before, after)
        if not unlogged and (after, item.placement) == (before, known.placement):
            return False
        changes = changes_between(before, after, unlogged)
        self._require_acceptable(known, after, changes)
        standing = None
        if (before.columns, before.key) != (after.columns, after.key):
            standing = self._destination.standing(known.table, after, item.placement)
        if standing and (standing.misfit or not standing.exists):
            cause = changes or [Change("table_unfit", "Its destination table no longer suits it.", is_ddl=False)]
            self._store.heal(known.name, self.healing(cause, after, suspends=True))
            return True
        if standing and standing.has_stale_values and not any(c.effect is Effect.VALUES_CHANGED for c in changes):
            changes.append(_STALE_VALUES)
        earlier = (*known.table.earlier, before) if changes or before.names_by_number != after.names_by_number else ()
        past = {"earlier": earlier or known.table.earlier, "former_columns": known.table.former_columns}
        self.adopt(known.table, after.model_copy(update=past), known.placement, item.placement, standing, changes)
        return bool(changes)

    def keep_removed_rows(self, name: str, before: TableSchema, after: TableSchema) -> bool:
        """For a time in which it was not followed: a sweep must not take unasked what the policies keep."""
        if self._source.identity_of(before) != self._source.identity_of(after):
            return False
        if kept := [change for change in self._source.removals(before, after) if is_kept(change, self._policies)]:
            self._store.heal(name, self.healing(kept, after))
        return bool(kept)

    def catch_up(self, known: StoredObject, item: Surveyed) -> tuple[TableSchema, Standing, list[Change]]:
        """For one that has not been followed: its table as it was, in today's terms, and what has changed since."""
        assert known.table is not None
        before, after = known.table.without_past(), item.table
        if self._source.identity_of(before) != self._source.identity_of(after):
            before = renumbered(before, after)
        if problem := settings_left_behind(before, after, self._selection.mapping(known.name)):
            raise ObjectError(problem)
        changes = [replace(change, effect=Effect.NONE) for change in changes_between(before, after, ())]
        return before, self._destination.standing(before, after, item.placement), changes

    def adopt(
        self,
        before: TableSchema,
        after: TableSchema,
        old: Json,
        wanted: Json,
        standing: Standing | None,
        changes: Sequence[Change],
        *,
        alters: bool = True,
    ) -> Json:
        """`wanted` is the old placement with today's settings. Returns the new one."""
        destination, healing = self._destination, self.healing(changes, after)
        placement = planned = standing.placement if standing else wanted
        if standing and after.earlier:
            after = after.model_copy(update={"former_columns": standing.former_columns})
        if destination.has_renames(planned):
            self.drain()
            # First, so that no writer takes a column that it misses for one that was dropped by hand.
            self._store.save_schema(after, planned, healing)
            healing = Healing()
            try:
                placement = self.rename(planned)
            except ObjectError:
                kept = destination.standing(before, after, wanted, may_rename=False)
                return self.adopt(before, after, old, wanted, kept, (), alters=alters)
        if alters and (placement != old or _comments(after) != _comments(before) or before.key != after.key):
            destination.alter_table(before, after, old, planned)
        self._store.save_schema(after, placement, healing)
        return placement

    def rename(self, placement: Json) -> Json:
        failpoint(Failpoint.BEFORE_RENAME)
        renamed = self._destination.rename_columns(placement)
        failpoint(Failpoint.AFTER_RENAME)
        return renamed

    def healing(self, changes: Sequence[Change], table: TableSchema, *, suspends: bool = False) -> Healing:
        return healing_for(changes, table, self._policies, self._destination.policy(table.name), suspends=suspends)

    def _require_acceptable(self, known: StoredObject, after: TableSchema, changes: Sequence[Change]) -> None:
        assert known.table is not None
        if problem := settings_left_behind(known.table, after, self._selection.mapping(known.name)):
            raise ObjectError(problem)
        if known.is_merged and not after.is_merged:
            raise ObjectError(_KEY_LOST)
        if not after.key and (missed := [each for each in changes if each.effect is Effect.CHANGES_MISSED]):
            raise ObjectError(missed[0].problem(COPY_AGAIN))
        ddl = [change.message for change in changes if change.is_ddl]
        if ddl and self._policies.on_schema_change == "park" and not known.accepts_change:
            fix = "The stream's policy is to park. Resume this object to have it follow, or remove it from the stream."
            raise ObjectError(Problem(code="schema_change_parked", message=" ".join(ddl[:10]), fix=fix))


def _comments(table: TableSchema) -> list[str | None]:
    return [table.comment, *(column.comment for column in table.columns)]
