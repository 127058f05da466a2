"""The selected tables as they are now, mapped onto the destination. Changes nothing anywhere."""

from collections.abc import Mapping
from dataclasses import dataclass

from tailrace.core.destination import Destination
from tailrace.core.errors import Problem
from tailrace.core.schema import Json, SourceTable, TableSchema
from tailrace.core.selection import Selection
from tailrace.core.source import Source
from tailrace.core.state import StoredObject


@dataclass(frozen=True)
class Surveyed:
    found: SourceTable
    table: TableSchema
    """With each column's kind as the destination stores it."""
    placement: Json
    problem: Problem | None
    """Why it cannot be copied at all. It has no placement then."""


def survey(
    source: Source, destination: Destination, selection: Selection, stored: Mapping[str, StoredObject]
) -> dict[str, Surveyed]:
    found = _guard_private_columns(source, selection, source.tables(selection), stored)
    tables = [_as_stored(item.definition, destination) for item in found]
    placements = destination.place(
        [table for item, table in zip(found, tables, strict=True) if item.problem is None],
        {name: known.placement for name, known in stored.items() if known.placement},
    )
    surveyed = {}
    for item, table in zip(found, tables, strict=True):
        outcome = item.problem or placements[table.name]
        if isinstance(outcome, Problem):
            surveyed[table.name] = Surveyed(item, table, {}, outcome.about(table.name))
        else:
            surveyed[table.name] = Surveyed(item, table, outcome, None)
    return surveyed


def not_empty(destination: Destination, placement: Json) -> Problem:
    return Problem(
        code="destination_not_empty",
        message=f"{destination.describe(placement)} holds rows from before, and a backfill would leave those "
        "that are gone from the source.",
        fix="Delete the destination table, or choose another, and start the backfill again.",
    )


def _guard_private_columns(
    source: Source, selection: Selection, found: list[SourceTable], stored: Mapping[str, StoredObject]
) -> list[SourceTable]:
    """An exclusion whose table does not exist is misspelt, or the table was renamed. Its columns stay private."""
    orphans = {name for name, columns in selection.excluded_columns.items() if columns}
    orphans -= {item.definition.name for item in found}
    if orphans:
        orphans -= {item.definition.name for item in source.tables(Selection(list(orphans)))}
    private = {column: name for name in sorted(orphans) for column in selection.excluded_columns[name]}

    def guarded(item: SourceTable) -> SourceTable:
        column = next((column.name for column in item.definition.columns if column.name in private), None)
        if column is None or item.blocker:
            return item
        problem = Problem(
            code="unknown_table",
            message=f"`tables` excludes {column} from {private[column]}, which does not exist, and this table has "
            "such a column.",
            fix="Put the entry under the right name, or remove it.",
            object=item.definition.name,
        )
        if (known := stored.get(item.definition.name)) and known.generation is not None:
            return item.model_copy(update={"warnings": [*item.warnings, problem.as_warning()]})
        return item.model_copy(update={"blocker": problem})

    return [guarded(item) for item in found]


def _as_stored(table: TableSchema, destination: Destination) -> TableSchema:
    columns = tuple(
        column.model_copy(update={"kind": destination.stored_kind(column, in_key=column.name in table.key)})
        for column in table.columns
    )
    return table.model_copy(update={"columns": columns})
