"""DDL that changes what a table holds, yet puts no row in the log."""

from collections.abc import Iterator

from tailrace.core.healing import Change, Effect
from tailrace.core.schema import Column, TableSchema


def table_changes(stored: TableSchema, current: TableSchema) -> Iterator[Change]:
    def missed(code: str, message: str) -> Change:
        return Change(code, message, Effect.CHANGES_MISSED, is_ddl=False)

    before, now = stored.native["published"], current.native["published"]
    if not now or any(now.get(publication, entry) != entry for publication, entry in before.items()):
        yield missed("table_unpublished", "The table was taken out of the publication, so changes may be missing.")
    before, now = stored.native["publication"], current.native["publication"]
    if before and now and before["version"] != now["version"] and before["settings"] == now["settings"]:
        yield missed("table_unpublished", "The publication was changed and then put back, so changes may be missing.")
    before, now = stored.native["key_constraint"], current.native["key_constraint"]
    # Lengthening a key column makes the constraint anew, too.
    same_key = [(c.number, c.source_type) for c in stored.key_columns] == [
        (c.number, c.source_type) for c in current.key_columns
    ]
    if before and now and before != now and same_key:
        message = "The primary key was dropped and added again, so rows may have shared a key."
        yield Change("key_replaced", message, Effect.ROWS_CHANGED)


def column_changes(stored: TableSchema, current: TableSchema) -> Iterator[Change]:
    before, now = stored.native, current.native
    is_rewritten = _has_new_files(stored, current)
    known = {column.number: column for column in stored.columns}
    for column in current.columns:
        if (was := known.get(column.number)) is None:
            # A constant default is kept in the catalogue; a volatile one rewrites the table.
            has_changed = column.name in now["prefilled_columns"] or is_rewritten
        else:
            was_altered = before["column_versions"].get(was.name) != now["column_versions"][column.name]
            # Even a widening may have had a USING clause, of which the catalogue keeps no trace.
            has_changed = (is_rewritten and was_altered) or _type_of(was) != _type_of(column)
        if has_changed:
            message = f"Column {column.name} was altered and the table rewritten, which may have changed its values."
            yield Change("column_rewritten", message, Effect.VALUES_CHANGED, column.number)
    for oid, label in before["enum_labels"].items():
        if (new := now["enum_labels"].get(oid, label)) != label:
            yield Change("enum_value_renamed", f"Enum value {label} was renamed to {new}.", Effect.ROWS_CHANGED)


def file_changes(stored: TableSchema, current: TableSchema) -> Iterator[Change]:
    if _has_new_files(stored, current):
        yield Change("table_truncated", "The table was truncated or rewritten.", Effect.ROWS_TRUNCATED, is_ddl=False)


def _has_new_files(stored: TableSchema, current: TableSchema) -> bool:
    return any(current.native["filenodes"].get(oid, node) != node for oid, node in stored.native["filenodes"].items())


def _type_of(column: Column) -> str:
    """Without its length or precision, whose change rewrites the table if it can change a value."""
    return column.value_type.partition("(")[0]
