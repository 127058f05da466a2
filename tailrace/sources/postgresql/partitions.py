"""Partition DDL. It adds rows to the root table or takes them away, and logs none of them."""

from collections.abc import Iterator
from typing import Any

import psycopg
from psycopg import sql

from tailrace.core.healing import Change, Effect, Scope
from tailrace.core.phrases import some_of
from tailrace.core.schema import TableSchema
from tailrace.network.postgresql.connection import Connection
from tailrace.sources.postgresql.connection import one_row, one_value

# ATTACH rewrites the partition's columns in the command that links it. CREATE ... PARTITION OF has made them before.
_LINK = """
SELECT i.inhrelid::regclass::text AS quoted, i.xmin::text AS transaction, i.cmin::text::bigint AS command,
       CASE WHEN t.xmin = i.xmin THEN t.cmin::text::bigint END AS creating_command,
       EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = i.inhrelid AND a.attnum > 0 AND NOT a.attisdropped
               AND a.xmin = i.xmin AND a.cmin::text::bigint < i.cmin::text::bigint) AS born_attached,
       c.xmin = i.xmin AS is_as_attached, ARRAY(SELECT relid::oid::text FROM pg_partition_ancestors(c.oid)) AS lineage
FROM pg_inherits i JOIN pg_type t ON t.typrelid = i.inhrelid JOIN pg_class c ON c.oid = i.inhrelid
WHERE i.inhrelid = %s::oid
"""
CAME_AND_WENT = Change("partition_dropped", "A partition was made, filled, and then taken away.", Effect.ROWS_DROPPED)


def partition_changes(connection: Connection, stored: TableSchema, current: TableSchema) -> Iterator[Change]:
    before, now = stored.native, current.native
    names = before.get("partition_names", {}) | now["partition_names"]

    def named(oids: list[str]) -> str:
        return some_of([names.get(oid, oid) for oid in oids], 5)

    if gone := [oid for oid in before["attachments"] if oid not in now["attachments"]]:
        yield Change("partition_dropped", f"Partitions were dropped or detached: {named(gone)}.", Effect.ROWS_DROPPED)
    if back := [oid for oid, by in before["attachments"].items() if now["attachments"].get(oid, by) != by]:
        message = f"Partitions were detached and attached again: {named(back)}."
        yield Change("partition_reattached", message, Effect.CHANGES_MISSED)
    emptied = [oid for oid, file in before["filenodes"].items() if now["filenodes"].get(oid, file) != file]
    filled: set[str] = set()
    # Parents come first.
    for oid in (oid for oid in now["attachments"] if oid not in before["attachments"]):
        if (link := one_row(connection, _LINK, [int(oid)])) is None:
            continue
        # A table's first file is numbered like the table itself.
        if now["filenodes"].get(oid, int(oid)) != int(oid) and (link.born_attached or not link.is_as_attached):
            emptied.append(oid)
        if not link.born_attached and filled.isdisjoint(link.lineage) and _may_have_brought_rows(connection, link):
            filled.add(oid)
            message = f"Partition {link.quoted} was attached with rows."
            yield Change("partition_attached", message, Effect.ROWS_ADDED, scope=Scope(part={"oid": int(oid)}))
    if emptied:
        message = f"Partitions were truncated or rewritten: {named(emptied)}."
        yield Change("partition_truncated", message, Effect.ROWS_TRUNCATED, is_ddl=False)


def is_unknown_partition(table: TableSchema, oid: int) -> bool:
    """For a partition that the log names. One that came and went between two catalogue reads is in neither."""
    return all(str(oid) not in reading.native["filenodes"] for reading in (*table.earlier, table))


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
