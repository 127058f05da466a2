"""What a schema change does to a table's fields. Each file has its own schema, so any change fits."""

from tailrace.core.destination import Standing
from tailrace.core.naming import distinct_names
from tailrace.core.schema import Column, Json, TableSchema
from tailrace.destinations.files.names import avro_name


def standing_after(before: TableSchema, after: TableSchema, placement: Json) -> Standing:
    was, old = {column.number: column for column in before.columns}, placement["columns"]
    kept = {
        column.name: old[was[column.number].name]
        for column in after.columns
        if column.number in was and _wanted(was[column.number]) == _wanted(column)
    }
    new = {column.name: _wanted(column) for column in after.columns if column.name not in kept}
    columns = kept | distinct_names(new, kept.values(), avro_name, str.casefold)
    retired = {*placement.get("retired", ()), *old.values()}
    is_renamed = any(column.number in was and column.name in new for column in after.columns)
    former = _former(before, after, placement, set(map(str.casefold, columns.values())))
    changes = {
        "columns": {column.name: columns[column.name] for column in after.columns},
        "former": {column.name: name for column, name in former},
        "retired": sorted(retired - set(columns.values())),
    }
    return Standing(
        placement | changes,
        exists=True,
        is_claimed=True,
        is_made_by_us=True,
        # Under the new name, the older events have nothing, or another column's values.
        has_stale_values=is_renamed or any(columns[name] in retired for name in new),
        former_columns=tuple(column for column, _ in former),
    )


def _wanted(column: Column) -> str:
    return column.output_name or column.name


def _former(before: TableSchema, after: TableSchema, placement: Json, in_use: set[str]) -> list[tuple[Column, str]]:
    """The dropped columns, which the changes from before keep."""
    places = [(column, placement["former"][column.name]) for column in before.former_columns]
    for column in before.columns:
        made_up = column.model_copy(update={"name": f"{column.name} ({column.number}, {column.source_type})"})
        places.append((made_up, placement["columns"][column.name]))
    dropped = {name.casefold(): (column, name) for column, name in places if column.number not in after.names_by_number}
    return [place for name, place in dropped.items() if name not in in_use]
