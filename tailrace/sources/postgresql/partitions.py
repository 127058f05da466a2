"""Partition DDL. It adds rows to the root table or takes them away, and logs none of them."""

from typing import Any

import psycopg
from psycopg import sql

from tailrace.core.errors import COPY_AGAIN, Problem
from tailrace.core.schema import TableSchema
from tailrace.sources.postgresql.connection import Connection, one_row, one_value

# ATTACH rewrites the partition's columns in the command that links it. CREATE ... PARTITION OF has made them before.
_LINK = """
SELECT i.inhrelid::regclass::text AS quoted, i.xmin::text AS transaction, i.cmin::text::bigint AS command,
       CASE WHEN t.xmin = i.xmin THEN t.cmin::text::bigint END AS creating_command,
       EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = i.inhrelid AND a.attnum > 0 AND NOT a.attisdropped
               AND a.xmin = i.xmin AND a.cmin::text::bigint < i.cmin::text::bigint) AS born_attached
FROM pg_inherits i JOIN pg_type t ON t.typrelid = i.inhrelid WHERE i.inhrelid = %s::oid
"""
_CHANGED = Problem(
    code="partitions_changed",
    message="A partition was dropped, detached, truncated or rewritten, which logs no rows.",
    fix=COPY_AGAIN,
)


def partition_change(connection: Connection, stored: TableSchema, current: TableSchema) -> Problem | None:
    before, now = stored.native, current.native
    if not before["attachments"].items() <= now["attachments"].items():
        return _CHANGED
    # A table's first file is numbered like the table itself.
    if any(before["filenodes"].get(oid, int(oid)) != filenode for oid, filenode in now["filenodes"].items()):
        return _CHANGED
    for oid in now["attachments"].keys() - before["attachments"].keys():
        link = one_row(connection, _LINK, [int(oid)])
        if link and not link.born_attached and _may_have_brought_rows(connection, link):
            message = f"Partition {link.quoted} was attached, and has rows that may have come with it."
            return _CHANGED.model_copy(update={"message": message})
    return None


def unknown_partition(table: TableSchema, oid: int) -> Problem | None:
    """For a partition that the log names. One that came and went between two catalogue reads is in neither."""
    return None if str(oid) in table.native["filenodes"] else _CHANGED


def _may_have_brought_rows(connection: Connection, link: Any) -> bool:
    """Transaction ids are in the order of first writes, not of commits, so where they cannot tell, any row counts."""
    if link.creating_command is not None:
        # Only the attaching transaction could see the table. Its savepoints have other ids, but share its commands.
        suspects = sql.SQL("GROUP BY xmin::text HAVING min(cmin::text::bigint) BETWEEN {} AND {}").format(
            link.creating_command + 1, link.command - 1
        )
    elif link.command == 0:
        suspects = sql.SQL("WHERE age(xmin) > age({}::xid)").format(link.transaction)
    else:
        suspects = sql.SQL("").format()
    query = sql.SQL("SELECT EXISTS (SELECT FROM {} {})").format(sql.SQL(link.quoted), suspects)
    try:
        return bool(one_value(connection, query))
    except psycopg.errors.InsufficientPrivilege:
        # Grants on a parent do not reach its partitions.
        size = "SELECT sum(pg_relation_size(relid)) > 0 FROM pg_partition_tree(%s::regclass)"
        return bool(one_value(connection, size, [link.quoted]))
