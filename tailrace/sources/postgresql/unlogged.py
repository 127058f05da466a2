"""DDL that changes what a table holds, yet puts no row in the log."""

import psycopg
from psycopg import sql

from tailrace.core.errors import COPY_AGAIN, Problem
from tailrace.core.schema import TableSchema
from tailrace.sources.postgresql.connection import Connection, one_row, one_value

_PARTITION = """
SELECT i.inhrelid::regclass::text AS quoted, i.xmin::text AS attached_by, t.xmin::text AS created_by
FROM pg_inherits i JOIN pg_type t ON t.typrelid = i.inhrelid WHERE i.inhrelid = %s::oid
"""


def unlogged_change(connection: Connection, stored: TableSchema, current: TableSchema) -> Problem | None:
    found = _table_change(stored, current) or _column_change(stored, current)
    if found is None and stored.native["partitioned"]:
        found = _partition_change(connection, stored, current)
    return found and Problem(code=found[0], message=found[1], fix=COPY_AGAIN)


def _table_change(stored: TableSchema, current: TableSchema) -> tuple[str, str] | None:
    if stored.native["oid"] != current.native["oid"]:
        return "table_replaced", "The table was dropped or renamed, and another now has its name."
    before, now = stored.native["published"], current.native["published"]
    if not now or any(now.get(publication, entry) != entry for publication, entry in before.items()):
        return "table_unpublished", "The table was taken out of the publication, so changes may be missing."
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


def _partition_change(connection: Connection, stored: TableSchema, current: TableSchema) -> tuple[str, str] | None:
    before, now = stored.native["filenodes"], current.native["filenodes"]
    if any(now.get(oid) != filenode for oid, filenode in before.items()):
        message = "A partition was dropped, detached, truncated or rewritten, which logs no rows."
        return "partitions_changed", message
    for oid in now.keys() - before.keys():
        partition = one_row(connection, _PARTITION, [int(oid)])
        if partition and _brought_rows(connection, partition.quoted, partition.attached_by, partition.created_by):
            return "partitions_changed", f"Partition {partition.quoted} was attached with rows in it."
    return None


def _brought_rows(connection: Connection, quoted: str, attached_by: str, created_by: str) -> bool:
    query = sql.SQL("SELECT EXISTS (SELECT FROM {} WHERE age(xmin) >= age({}::xid))")
    try:
        return bool(one_value(connection, query.format(sql.SQL(quoted), attached_by)))
    except psycopg.errors.InsufficientPrivilege:
        # Grants on a parent do not reach its partitions. One that was born attached began empty.
        return attached_by != created_by
