"""DDL that changes what a table holds, yet puts no row in the log."""

from tailrace.core.errors import COPY_AGAIN, Problem
from tailrace.core.schema import TableSchema


def unlogged_change(stored: TableSchema, current: TableSchema) -> Problem | None:
    found = _table_change(stored, current) or _column_change(stored, current)
    return found and Problem(code=found[0], message=found[1], fix=COPY_AGAIN)


def _table_change(stored: TableSchema, current: TableSchema) -> tuple[str, str] | None:
    if stored.native["oid"] != current.native["oid"]:
        return "table_replaced", "The table was dropped or renamed, and another now has its name."
    before, now = stored.native["published"], current.native["published"]
    if not now or any(now.get(publication, entry) != entry for publication, entry in before.items()):
        return "table_unpublished", "The table was taken out of the publication, so changes may be missing."
    before, now = stored.native["publication"], current.native["publication"]
    if before and now and before["version"] != now["version"] and before["settings"] == now["settings"]:
        return "table_unpublished", "The publication was changed and then put back, so changes may be missing."
    before, now = stored.native["key_constraint"], current.native["key_constraint"]
    # Lengthening a key column makes the constraint anew, too.
    same_types = [c.source_type for c in stored.key_columns] == [c.source_type for c in current.key_columns]
    if before and now and before != now and same_types:
        return "schema_changed", "The primary key was dropped and added again, so rows may have shared a key."
    return None


def _column_change(stored: TableSchema, current: TableSchema) -> tuple[str, str] | None:
    before, now = stored.native, current.native
    rewritten = any(now["filenodes"].get(oid, node) != node for oid, node in before["filenodes"].items())
    declared = {column.name: column.source_type for column in stored.columns}
    for column in current.columns:
        name = column.name
        if name not in declared:
            # A constant default is kept in the catalogue; a volatile one rewrites the table.
            if name in now["prefilled_columns"] or rewritten:
                return "schema_changed", f"Column {name} was added with values that are not in the log."
            continue
        was_altered = before["column_versions"][name] != now["column_versions"][name]
        # Even a widening may have had a USING clause, of which the catalogue keeps no trace.
        if rewritten and was_altered:
            change = f"from {declared[name]} to {column.source_type}"
            return "schema_changed", f"Column {name} was altered ({change}) and the table rewritten."
    for oid, label in before["enum_labels"].items():
        if now["enum_labels"].get(oid, label) != label:
            return "schema_changed", f"Enum value {label} was renamed, which changes rows without logging them."
    return None
