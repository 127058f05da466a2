"""The rows of a partial backfill, as a condition on `t`."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg import sql

from tailrace.core.conditions import Condition
from tailrace.core.errors import NeedsPersonError, Problem
from tailrace.core.healing import Scope
from tailrace.core.schema import Json, TableSchema
from tailrace.network.postgresql.connection import Connection
from tailrace.sources.postgresql.connection import one_row

_PARTITION = """
SELECT pg_get_partition_constraintdef(relid) AS condition FROM pg_partition_tree(%s::oid) WHERE relid = %s::oid
"""
_IS = {"null": "IS NULL", "true": "IS TRUE", "false": "IS FALSE"}


def conditions_of(connection: Connection, table: TableSchema, bounds: Json) -> list[sql.Composable]:
    scope = Scope.model_validate(bounds.get("scope", {}))
    conditions = [_as_sql(scope.where)] if scope.where else []
    if scope.part:
        # Through the root, since grants on it do not reach its partitions. A lone default one has no condition.
        found = one_row(connection, _PARTITION, [table.native["oid"], scope.part["oid"]])
        conditions.append(sql.SQL("false" if found is None else f"({found.condition or 'true'})"))
    return conditions


@contextmanager
def blaming_condition(scope: Scope | None) -> Iterator[None]:
    """For a statement that reads no rows, so that its errors quote none."""
    try:
        yield
    except (psycopg.DataError, psycopg.errors.UndefinedFunction, psycopg.errors.DatatypeMismatch) as error:
        if not (scope and scope.where):
            raise
        message = f"The source refuses the backfill's condition: {error.diag.message_primary}."
        fix = "Start its backfill with another condition, or stop it."
        raise NeedsPersonError(Problem(code="condition_refused", message=message, fix=fix)) from None


def _as_sql(condition: Condition) -> sql.Composable:
    operator, column = condition.operator, sql.Identifier("t", condition.column)
    if condition.parts:
        joined = sql.SQL(f" {operator.upper()} ").join(map(_as_sql, condition.parts))
        return sql.SQL("(NOT {})" if operator == "not" else "({})").format(joined)
    if operator in _IS:
        return sql.SQL("({} {})").format(column, sql.SQL(_IS[operator]))
    values = sql.SQL(", ").join(map(sql.Literal, condition.values))
    if operator in ("like", "ilike"):
        return sql.SQL("({}::text {} {})").format(column, sql.SQL(operator.upper()), values)
    return sql.SQL("({} {} ({}))").format(column, sql.SQL("IN" if operator == "=" else operator), values)
