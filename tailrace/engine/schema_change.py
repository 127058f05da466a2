"""How a table, and what the stream's settings say about it, differ between two reads of the catalogue."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tailrace.core.errors import COPY_AGAIN, Problem
from tailrace.core.healing import Change, Effect
from tailrace.core.mapping import TableMapping
from tailrace.core.schema import Column, TableSchema

_ABOUT_VALUES = ("column_added", "column_retyped", "column_included")


def changes_between(before: TableSchema, after: TableSchema, unlogged: Sequence[Change]) -> list[Change]:
    """`unlogged` is what the source has found. Where that is about the same column, the two become one."""
    changes, rest = [], list(unlogged)
    for change in (*_column_changes(before, after), *_table_changes(before, after)):
        twin = next((each for each in rest if each.column == change.column and change.code in _ABOUT_VALUES), None)
        if twin is not None:
            rest.remove(twin)
            suffix = " The rows that were there have values in it." if change.code == "column_added" else ""
            change = replace(change, message=change.message + suffix, effect=twin.effect)
        changes.append(change)
    return changes + rest


def renumbered(before: TableSchema, after: TableSchema) -> TableSchema:
    """For another table of the same name, where only their names tell which column is which."""
    numbers, now = {name: number for number, name in after.names_by_number.items()}, {c.name: c for c in after.columns}

    def matched(place: int, column: Column) -> Column:
        changes: dict[str, object] = {"number": numbers.get(column.name, -1 - place)}
        if (same := now.get(column.name)) and same.source_type == column.source_type:
            changes |= {"value_type": same.value_type, "native": same.native}
        return column.model_copy(update=changes)

    skipped = tuple(name for name in before.skipped_columns if name in numbers)
    changes = {
        "columns": tuple(matched(*each) for each in enumerate(before.columns)),
        "skipped_columns": skipped,
        "skipped_numbers": tuple(numbers[name] for name in skipped),
        "last_column_number": after.last_column_number,
        "native": after.native,
    }
    return before.without_past().model_copy(update=changes)


def settings_left_behind(before: TableSchema, after: TableSchema, mapping: TableMapping) -> Problem | None:
    """Settings go by names, so a rename would otherwise copy a private column as it is."""
    named = {*mapping.listed_columns, *mapping.columns, *mapping.filtered_columns, *mapping.source_key}
    now = after.names_by_number
    private = mapping.private_columns | mapping.excluded_among([*before.names_by_number.values(), *now.values()])
    for number, old in before.names_by_number.items():
        new = now.get(number, old)
        if (old in named and new not in named) or (old in private and new not in private):
            message = f"Column {old} was renamed to {new}, and the table's settings still name {old}."
            lead = f"{old} was masked or excluded: give" if old in private else "Give"
            fix = f"{lead} its new name in `tables`."
            return Problem(code="mapping_outdated", message=message, fix=fix).then(COPY_AGAIN)
    return None


def _column_changes(before: TableSchema, after: TableSchema) -> Iterator[Change]:
    now = {column.number: column for column in after.columns}
    for was in before.columns:
        if column := now.pop(was.number, None):
            yield from (replace(change, column=column.number) for change in _changes_of(was, column))
        elif was.number in after.skipped_numbers:
            yield Change("column_excluded", f"Column {was.name} is excluded.", Effect.ROWS_CHANGED, is_ddl=False)
        else:
            yield Change("column_dropped", f"Column {was.name} was dropped.")
    for number, column in now.items():
        if number in before.skipped_numbers:
            message = f"Column {column.name} is no longer left out."
            yield Change("column_included", message, Effect.VALUES_CHANGED, number, is_ddl=False)
        else:
            yield Change("column_added", f"Column {column.name} was added, as {column.source_type}.", column=number)


def _changes_of(was: Column, column: Column) -> Iterator[Change]:
    name = column.name
    if was.name != name:
        yield Change("column_renamed", f"Column {was.name} was renamed to {name}.")
    elif was.output_name != column.output_name:
        yield Change("mapping_changed", f"Column {name} is written as {column.output_name or name}.", is_ddl=False)
    if was.source_type != column.source_type or was.value_type != column.value_type:
        effect = Effect.NONE if was.kind is column.kind else Effect.VALUES_CHANGED
        yield Change("column_retyped", f"Column {name} changed from {was.source_type} to {column.source_type}.", effect)
    if (was.mask, was.mask_value) != (column.mask, column.mask_value):
        yield Change("mask_changed", f"The mask of column {name} was changed.", Effect.ROWS_CHANGED, is_ddl=False)
    if was.output_type != column.output_type:
        message = f"Column {name} is written as {column.output_type or 'its own type'}."
        yield Change("mapping_changed", message, Effect.VALUES_CHANGED, is_ddl=False)


def _table_changes(before: TableSchema, after: TableSchema) -> Iterator[Change]:
    if [column.number for column in before.key_columns] != [column.number for column in after.key_columns]:
        message = f"The key changed from ({', '.join(before.key)}) to ({', '.join(after.key)})."
        yield Change("key_changed", message, Effect.ROWS_CHANGED)
    if before.filter != after.filter:
        yield Change("filter_changed", "Its filter was changed.", Effect.ROWS_CHANGED, is_ddl=False)
    if before.sequence_column != after.sequence_column:
        yield Change("ordering_changed", "Its sequence_column was changed.", Effect.ROWS_CHANGED, is_ddl=False)
