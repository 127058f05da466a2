"""A reader's objects, kept in step with the stream's selection and the source's catalogue."""

from dataclasses import replace

from tailrace.core.destination import Destination
from tailrace.core.errors import COPY_AGAIN, NeedsPersonError, ObjectError, Problem
from tailrace.core.schema import TableSchema
from tailrace.core.selection import Selection
from tailrace.core.source import Source
from tailrace.core.state import Finding, StateStore, StoredObject, Switch
from tailrace.engine.schema_change import incompatible_change
from tailrace.engine.survey import Surveyed, not_empty, survey

_TABLE_MISSING = Problem(code="table_missing", message="The table was dropped or renamed.", fix=COPY_AGAIN)


class Roster:
    def __init__(self, source: Source, destination: Destination, store: StateStore, selection: Selection) -> None:
        self._source = source
        self._destination = destination
        self._store = store
        self._selection = selection
        self.objects: dict[str, StoredObject] = {}
        self._awaiting_barrier: dict[str, Switch] = {}

    def reload(self) -> None:
        self.objects = self._store.objects()

    def flowing(self) -> dict[str, TableSchema]:
        return {name: known.table for name, known in self.objects.items() if known.flowing and known.table}

    def refresh(self) -> list[Switch]:
        """Returns the switches to make once a barrier taken after this call has been passed."""
        self.reload()
        tables = survey(self._source, self._destination, self._selection, self.objects)
        self._forget_deselected(tables)
        broken = {name: self._follow(name, table, tables.get(name)) for name, table in self.flowing().items()}
        left_out = {name: item.problem or self._blocker(name, item) for name, item in tables.items()}
        # Before anything can raise: a table that is no longer safe to publish must leave the publication.
        postponed = self._source.publish(item.table for name, item in tables.items() if not left_out[name])
        self._store.save_findings(
            [_finding(item, left_out[name], postponed.get(name)) for name, item in tables.items()]
        )
        for name, problem in broken.items():
            if problem:
                self.stop_object(name, problem)
        self.reload()
        ready = [item for name, item in tables.items() if not left_out[name] and name not in postponed]
        return [switch for item in ready if (switch := self._prepare_switch(item))]

    def stop_object(self, name: str, problem: Problem) -> None:
        known = self.objects.get(name)
        if known is None or not known.flowing:
            return
        if known.table and not known.table.key:
            # Skipping an appended table's changes would lose them for good, so the whole stream waits.
            fix = f"{problem.fix} Then resume the stream."
            raise NeedsPersonError(problem.model_copy(update={"object": name, "fix": fix}))
        self._store.park(name, problem.about(name))
        self.objects[name] = replace(known, parked=True)
        self._awaiting_barrier.pop(name, None)

    def due(self, switches: list[Switch]) -> list[Switch]:
        """Those of the switches that still stand, with any schema change since they were prepared."""
        standing = []
        for switch in switches:
            name = switch.table.name
            if self._awaiting_barrier.get(name) is switch:
                del self._awaiting_barrier[name]
                known = self.objects[name]
                if known.flowing and known.table and known.placement:
                    switch = replace(switch, table=known.table, placement=known.placement)
                standing.append(switch)
        return standing

    def _forget_deselected(self, tables: dict[str, Surveyed]) -> None:
        gone = [
            known
            for name, known in self.objects.items()
            if name not in tables
            and not (known.table and self._selection.has_table(known.table.namespace, known.table.table))
        ]
        for known in gone:
            if known.placement:
                self._destination.release(known.placement)
            del self.objects[known.name]
            self._awaiting_barrier.pop(known.name, None)
        if gone:
            self._store.remove_objects([known.name for known in gone])

    def _blocker(self, name: str, item: Surveyed) -> Problem | None:
        return None if name in self.objects and self.objects[name].flowing else item.found.blocker

    def _follow(self, name: str, stored: TableSchema, item: Surveyed | None) -> Problem | None:
        """Takes on a flowing table's changes, or returns why its copy cannot follow them."""
        if item is None:
            return _TABLE_MISSING
        if item.problem:
            return item.problem.model_copy(update={"fix": f"{item.problem.fix} Then: {COPY_AGAIN}"})
        problem = self._source.unlogged_change(stored, item.table) or incompatible_change(stored, item.table)
        if problem or item.table == stored:
            return problem
        try:
            if len(item.table.columns) > len(stored.columns):
                self._destination.add_columns(item.table, item.placement)
        except ObjectError as error:
            return error.problem
        self._store.save_schema(item.table, item.placement)
        return None

    def _prepare_switch(self, item: Surveyed) -> Switch | None:
        name = item.table.name
        known = self.objects[name]
        is_new = known.generation is None and not known.parked
        if name in self._awaiting_barrier or not (is_new or known.backfill_requested):
            return None
        self._store.check_lease()
        try:
            older_rows = (is_new or known.needs_empty_table) and self._destination.has_rows(item.placement)
            if older_rows and known.backfill_requested:
                raise ObjectError(not_empty(self._destination, item.placement))
            generation = self._destination.begin_generation(item.table, item.placement, above=known.generation)
        except ObjectError as error:
            self._store.refuse_backfill(name, error.problem.about(name))
            return None
        switch = self._awaiting_barrier[name] = Switch(
            table=item.table,
            placement=item.placement,
            destination_table=self._destination.describe(item.placement),
            generation=generation,
            backfill=known.backfill_requested,
            holds_older_rows=older_rows,
        )
        return switch


def _finding(item: Surveyed, left_out: Problem | None, postponed: Problem | None) -> Finding:
    warnings = list(item.found.warnings)
    if item.found.blocker and not left_out:
        warnings.append(item.found.blocker.as_warning())
    waiting_for = postponed.message if postponed else None
    return Finding(item.table.name, item.found.estimated_rows, warnings, left_out, waiting_for)
