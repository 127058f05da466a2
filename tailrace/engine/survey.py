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
    found = source.tables(selection)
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


def _as_stored(table: TableSchema, destination: Destination) -> TableSchema:
    columns = tuple(
        column.model_copy(update={"kind": destination.stored_kind(column, in_key=column.name in table.key)})
        for column in table.columns
    )
    return table.model_copy(update={"columns": columns})
