"""The selected tables as they are now, mapped onto the destination. Changes nothing anywhere."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from tailrace.core.destination import Destination
from tailrace.core.errors import Problem
from tailrace.core.healing import Halt
from tailrace.core.schema import Json, SourceTable, TableSchema
from tailrace.core.selection import Selection
from tailrace.core.source import Source
from tailrace.core.state import StoredObject
from tailrace.engine.mapping.settings import mapping_blocker, mapping_problem, mapping_warnings, with_settings


@dataclass(frozen=True)
class Surveyed:
    found: SourceTable
    placement: Json
    problem: Problem | None
    """Why it cannot be copied at all. It has no placement then."""

    @property
    def table(self) -> TableSchema:
        """With the stream's settings, and each column's kind as the destination stores it."""
        return self.found.definition


def survey(
    source: Source,
    destination: Destination,
    selection: Selection,
    stored: Mapping[str, StoredObject],
    followed: Collection[str] = (),
) -> dict[str, Surveyed]:
    tables = {name: known.table for name, known in stored.items() if known.table and known.halt is not Halt.DROPPED}
    found = [_mapped(item, selection, destination) for item in source.tables(selection, tables, followed)]
    found = _guard_private_columns(source, selection, found, stored, followed)
    placements = destination.place(
        [item.definition for item in found if item.problem is None],
        {name: known.placement for name, known in stored.items() if known.placement},
    )
    surveyed = {}
    for item in found:
        name = item.definition.name
        outcome = item.problem or placements[name]
        if isinstance(outcome, Problem):
            surveyed[name] = Surveyed(item, {}, outcome.about(name))
        else:
            surveyed[name] = Surveyed(item, outcome, None)
    return surveyed


def not_empty(destination: Destination, placement: Json) -> Problem:
    return Problem(
        code="destination_not_empty",
        message=f"{destination.describe(placement)} holds rows from before, and a backfill would leave those "
        "that are gone from the source.",
        fix="Delete the destination table, choose another, or set target.existing_rows to keep or drop. Start again.",
    )


def _guard_private_columns(
    source: Source,
    selection: Selection,
    found: list[SourceTable],
    stored: Mapping[str, StoredObject],
    followed: Collection[str],
) -> list[SourceTable]:
    """An entry whose table does not exist is misspelt, or the table was renamed. What it hides stays hidden."""
    hidden = {name: each.private_columns | each.filtered_columns for name, each in selection.mappings.items()}
    for name, known in stored.items():
        if known.table and selection.mapping(name).include_columns:
            hidden[name] |= set(known.table.skipped_columns)
    started = {name for name, known in stored.items() if known.generation is not None}
    shown_by_new = {
        column.name
        for table in (item.definition for item in found if item.definition.name not in started)
        for column in table.columns
        if column.name not in hidden.get(table.name, ())
    }
    # One that is followed may be listed as it was at the reader's place in the log, and have been renamed since.
    maybe_renamed = {name for name in followed if shown_by_new & hidden.get(name, set())}
    orphans = {name for name, columns in hidden.items() if columns}
    orphans -= {item.definition.name for item in found} - maybe_renamed
    if orphans:
        orphans -= {item.definition.name for item in source.tables(Selection(list(orphans)))}
    private = {column: name for name in sorted(orphans) for column in hidden[name]}

    def guarded(item: SourceTable) -> SourceTable:
        exposed = private.keys() - hidden.get(item.definition.name, set())
        column = next((column.name for column in item.definition.columns if column.name in exposed), None)
        if column is None or item.blocker:
            return item
        problem = Problem(
            code="unknown_table",
            message=f"`tables` excludes, masks or filters by {column} of {private[column]}, which does not exist, "
            "and this table has such a column.",
            fix="Put the entry under the right name, or remove it.",
            object=item.definition.name,
        )
        if item.definition.name in started:
            return item.model_copy(update={"warnings": [*item.warnings, problem.as_warning()]})
        return item.model_copy(update={"blocker": problem})

    return [guarded(item) for item in found]


def _mapped(found: SourceTable, selection: Selection, destination: Destination) -> SourceTable:
    name = found.definition.name
    table = with_settings(found.definition, mapping := selection.mapping(name), destination)
    blocker = found.blocker or mapping_blocker(table, mapping)
    problem = found.problem or mapping_problem(table, found, destination.mask_key)
    warnings = [] if problem else [*found.warnings, *mapping_warnings(table, found, destination)]
    changes = {
        "definition": table,
        "problem": problem,
        "blocker": blocker and blocker.about(name),
        "warnings": [warning.as_warning().about(name) for warning in warnings],
    }
    return found.model_copy(update=changes)
