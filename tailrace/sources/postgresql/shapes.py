"""Works out which of a table's columns the log means, though it gives their names of the time and not their numbers.

Columns are logged in the order of their numbers. Those that the table has had throughout are in every description, so
only the dropped and the added ones leave any choice.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

from tailrace.core.schema import TableSchema
from tailrace.sources.postgresql.pgoutput import RelationColumn
from tailrace.sources.postgresql.types import value_type

_MOST_CHOICES = 5000


@dataclass(frozen=True)
class Alignment:
    numbers: Sequence[int | None]
    """For each logged column."""
    is_doubtful: bool = False
    """Another choice fits as well, and would give some copied column another value."""


def is_current(relation: Sequence[RelationColumn], table: TableSchema) -> bool:
    types = {column.number: column.value_type for column in table.columns}
    names = _logged_names(table)
    return len(names) == len(relation) and all(
        item.name == name and types.get(number, _type(item)) == _type(item)
        for item, (number, name) in zip(relation, names.items(), strict=True)
    )


def align(relation: Sequence[RelationColumn], table: TableSchema) -> Alignment:
    readings = (*table.earlier, table)
    shapes = list(map(_logged_names, readings))
    lasting = set.intersection(*map(set, shapes))
    names = {pair for shape in shapes for pair in shape.items()}
    types = {(column.number, column.value_type) for reading in readings for column in reading.columns}
    typed = {number for number, _ in types}

    def firm_fit(choice: Sequence[int]) -> tuple[int, int]:
        pairs = list(zip(choice, relation, strict=True))
        return (
            sum(number in lasting and (number, item.name) in names for number, item in pairs),
            sum(number not in typed or (number, _type(item)) in types for number, item in pairs),
        )

    def name_fit(choice: Sequence[int]) -> int:
        return sum((number, item.name) in names for number, item in zip(choice, relation, strict=True))

    choices = list(islice(_choices(readings, lasting, len(relation)), _MOST_CHOICES)) if table.earlier else []
    if not choices or len(choices) == _MOST_CHOICES:
        numbers = {name: number for shape in shapes for number, name in shape.items()}
        return Alignment([numbers.get(item.name) for item in relation], is_doubtful=bool(choices))
    best = max(map(firm_fit, choices))
    fitting = [choice for choice in choices if firm_fit(choice) == best]
    copied = {column.number for column in table.columns}
    meanings = {tuple(number if number in copied else None for number in choice) for choice in fitting}
    chosen = max(fitting, key=name_fit)
    if len(meanings) == 1:
        return Alignment(chosen)
    # A value that may be a private column's must not be written under another's name.
    sure = [
        number if (number, item.name) in names or all(other[place] == number for other in fitting) else None
        for place, (number, item) in enumerate(zip(chosen, relation, strict=True))
    ]
    return Alignment(sure, is_doubtful=True)


def _choices(readings: Sequence[TableSchema], lasting: set[int], count: int) -> Iterator[list[int]]:
    oldest, present = readings[0], _logged_names(readings[-1])
    since = range(oldest.last_column_number + 1, readings[-1].last_column_number + 1)
    added = [number for number in since if number in present]
    passing = sorted({*_logged_names(oldest), *since, *present} - lasting - set(added))
    for length in range(min(len(added), count - len(lasting)) + 1):
        for some in combinations(passing, count - len(lasting) - length):
            # Columns are added in the order of their numbers.
            if length == len(added) or not some or some[-1] < added[length]:
                yield sorted([*lasting, *added[:length], *some])


def _logged_names(table: TableSchema) -> dict[int, str]:
    unlogged = table.native.get("unlogged_numbers", ())
    return {number: name for number, name in sorted(table.names_by_number.items()) if number not in unlogged}


def _type(item: RelationColumn) -> str:
    return value_type(item.type_oid, item.modifier)
