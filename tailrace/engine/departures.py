"""Tables that are gone from the source, or that another has replaced.

Such a table flows until the next barrier, so that its last changes are not lost.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from tailrace.core.errors import COPY_AGAIN, Problem
from tailrace.core.healing import Change, Effect
from tailrace.core.source import Source
from tailrace.core.state import StoredObject
from tailrace.engine.survey import Surveyed

TABLE_MISSING = Problem(
    code="table_missing",
    message="The table was dropped or renamed.",
    fix="Remove the object from the stream. Its destination table stays.",
)
TABLE_REPLACED = Change("table_replaced", "Another table now has its name.", Effect.ROWS_CHANGED)
TABLE_BACK = Change("table_returned", "The table has its name again.", Effect.CHANGES_MISSED)


@dataclass(frozen=True)
class Departure:
    change: Change
    is_replaced: bool

    @property
    def problem(self) -> Problem:
        return self.change.problem(COPY_AGAIN) if self.is_replaced else TABLE_MISSING


def departures(
    source: Source, objects: Mapping[str, StoredObject], tables: Mapping[str, Surveyed]
) -> dict[str, Departure]:
    names = {source.identity_of(item.table): name for name, item in tables.items()}
    found = {}
    for name, known in objects.items():
        if known.table is None or (new_name := names.get(source.identity_of(known.table))) == name:
            continue
        if name in tables:
            found[name] = Departure(TABLE_REPLACED, is_replaced=True)
        elif new_name:
            change = Change("table_renamed", f"The table was renamed to {new_name}.", Effect.ROWS_DROPPED)
            found[name] = Departure(change, is_replaced=False)
        else:
            message = "The table is gone: dropped, renamed, made a partition or moved out of the stream's selection."
            found[name] = Departure(Change("table_dropped", message, Effect.ROWS_DROPPED), is_replaced=False)
    return found
