"""Writes a stream's settings into a table's schema, and finds what is wrong with them for that table."""

from collections.abc import Iterator

from tailrace.core.conditions import parse_condition
from tailrace.core.destination import Destination
from tailrace.core.errors import NeedsPersonError, Problem
from tailrace.core.mapping import TableMapping
from tailrace.core.schema import Column, Kind, SourceTable, TableSchema
from tailrace.engine.mapping.mapper import Mapper

_CHANGE_IT = "Change the table's entry in `tables`."


def with_settings(table: TableSchema, mapping: TableMapping, destination: Destination) -> TableSchema:
    def mapped(column: Column) -> Column:
        if own := mapping.columns.get(column.name):
            changes = {"output_name": own.name, "output_type": own.type, "mask": own.mask, "mask_value": own.value}
            column = column.model_copy(update=changes)
        return destination.stored_column(column, in_key=column.name in table.key)

    changes = {
        "columns": tuple(map(mapped, table.columns)),
        "appends": (policy := destination.policy(table.name)).appends,
        "splits_updates": policy.is_replayed and not table.key,
        "filter": mapping.filter and parse_condition(mapping.filter),
        "sequence_column": mapping.sequence_column and mapping.source_name(mapping.sequence_column),
    }
    return table.model_copy(update=changes)


def mapping_problem(table: TableSchema, found: SourceTable, mask_key: str | None) -> Problem | None:
    """Why its rows cannot be mapped as the settings ask."""
    for column in table.key_columns:
        if column.mask not in (None, "hash"):
            message = f"Key column {column.name} has the mask {column.mask}, so rows could not be told apart."
            return Problem(code="mapping_unfit", message=message, fix="Mask it with hash.")
    try:
        Mapper(table, mask_key)
    except ValueError as error:
        return Problem(code="mapping_unfit", message=str(error), fix=_CHANGE_IT)
    except NeedsPersonError as error:
        return error.problem
    return _sequence_problem(table, found) if table.sequence_column else None


def mapping_blocker(table: TableSchema, mapping: TableMapping) -> Problem | None:
    """Why it should not start, though a table that flows can go on."""
    if not mapping.columns:
        return None
    if unknown := sorted(mapping.columns.keys() - {*(column.name for column in table.columns), *table.skipped_columns}):
        return Problem(
            code="unknown_column",
            message=f"`columns` names {unknown[0]}, which the table does not have.",
            fix="Correct the name; case matters. The table is held back in case a private column was meant.",
        )
    kept = {column.name.casefold() for column in table.columns if not column.output_name}
    for column in table.columns:
        if column.output_name and column.output_name.casefold() in kept:
            message = f"Column {column.name} is renamed to {column.output_name}, which another column is called."
            return Problem(code="mapping_unfit", message=message, fix="Choose another name, or rename that one too.")
    return None


def mapping_warnings(table: TableSchema, found: SourceTable, destination: Destination) -> Iterator[Problem]:
    if table.key and destination.policy(table.name).has_soft_deletes and not table.logs_deleted_rows:
        yield Problem(
            code="soft_deletes_keep_only_keys",
            message="The log has only a deleted row's key, so its other columns become NULL.",
            fix="Have the source log whole rows.",
            sql=found.whole_deletes_sql,
        )


def _sequence_problem(table: TableSchema, found: SourceTable) -> Problem | None:
    column = next((each for each in table.columns if each.name == table.sequence_column), None)
    if column is None:
        message = f"sequence_column is {table.sequence_column}, which the table does not have."
    elif not table.is_merged:
        message = "sequence_column orders the rows of a merged table, and this one is appended to."
    elif column.kind not in (Kind.INT64, Kind.STRING):
        message = (
            f"sequence_column {column.name} has type {column.source_type}, where an integer or hex text is needed."
        )
    elif not (table.logs_deleted_rows or column.name in table.key):
        return Problem(
            code="mapping_unfit",
            message=f"The log's deletes lack sequence_column {column.name}, so they could not be ordered.",
            fix="Have the source log whole rows.",
            sql=found.whole_deletes_sql,
        )
    else:
        return None
    return Problem(code="mapping_unfit", message=message, fix=_CHANGE_IT)
