"""Which logged changes reach a table through foreign keys. InnoDB carries those out below the binlog."""

from collections.abc import Callable
from typing import NamedTuple

from tailrace.core.errors import Problem
from tailrace.core.schema import object_name
from tailrace.sources.mysql.shape import Name, Shape


class Trigger(NamedTuple):
    database: str
    table: str
    column: str
    """The one whose updates cascade. Empty for deletes."""


def triggers_of(shape: Shape, shape_of: Callable[[Name], Shape | None]) -> list[Trigger]:
    """Through however many tables, whether or not the stream has them."""
    found: set[Trigger] = set()
    # A table, and which of its own unlogged changes matter: None for all.
    open_ends: list[tuple[Shape | None, str | None]] = [(shape, None)]
    while open_ends:
        child, column = open_ends.pop()
        for key in child.foreign_keys if child else ():
            is_touched = column is None or column in key.columns
            by_delete = column in (None, "") if key.on_delete == "CASCADE" else bool(key.on_delete) and is_touched
            causes = [*[""] * by_delete, *(key.parent_columns if key.on_update and is_touched else ())]
            for trigger in {Trigger(*key.parent, cause) for cause in causes} - found:
                found.add(trigger)
                open_ends.append((shape_of(key.parent), trigger.column))
    return sorted(found)


def cascade_warning(triggers: list[Trigger]) -> Problem:
    parents = ", ".join(sorted({object_name(each.database, each.table) for each in triggers}))
    return Problem(
        code="cascading_key",
        message=f"Changes of {parents} cascade to this table, and the log leaves out what they do to it.",
        fix="Nothing, if it is merged: Tailrace verifies and repairs it after such changes. For an exact copy at all "
        "times, have the application change these rows itself, or use MySQL 9.6, which logs them.",
    )
