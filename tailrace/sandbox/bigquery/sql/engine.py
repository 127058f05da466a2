"""Runs one GoogleSQL statement."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import duckdb
from sqlglot import exp

from tailrace.sandbox.bigquery.catalog import Table
from tailrace.sandbox.bigquery.column_types import quote_name
from tailrace.sandbox.bigquery.definitions import canonical_location
from tailrace.sandbox.bigquery.errors import (
    Invalid,
    InvalidQuery,
    NotFound,
    OverBytesBilled,
    ResponseTooLarge,
    Unimplemented,
)
from tailrace.sandbox.bigquery.names import DatasetId, TableId
from tailrace.sandbox.bigquery.schema import Schema, find_field
from tailrace.sandbox.bigquery.sql import dml
from tailrace.sandbox.bigquery.sql.ddl import run_ddl
from tailrace.sandbox.bigquery.sql.pseudocolumns import hide_from_stars, named_pseudocolumns
from tailrace.sandbox.bigquery.sql.results import MACROS, Rows, fetch_rows
from tailrace.sandbox.bigquery.sql.syntax import Scope, parse_statement
from tailrace.sandbox.bigquery.sql.translate import translate
from tailrace.sandbox.bigquery.warehouse import Warehouse

JOB_PERMISSION = "bigquery.jobs.create"
_MAX_NESTED_VIEWS = 16


@dataclass(frozen=True)
class Query:
    sql: str
    scope: Scope
    parameters: Sequence[Mapping[str, Any]]
    location: str | None
    dry_run: bool
    most_bytes_billed: int | None


@dataclass(frozen=True)
class Outcome:
    statement_type: str
    rows: Rows | None = None
    affected_rows: int | None = None
    read: Collection[TableId] = ()
    location: str | None = None  # of what was read


@dataclass(frozen=True)
class _Reading:
    """What one statement has read, and the views that it is inside."""

    tables: set[TableId] = field(default_factory=set)  # views too
    stale: set[TableId] = field(default_factory=set)
    views: tuple[TableId, ...] = ()


class Engine:
    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse
        for macro in MACROS:
            warehouse.database.cursor.execute(f"CREATE OR REPLACE MACRO {macro}")

    def run(self, query: Query) -> Outcome:
        statement = parse_statement(query.sql)
        self._require_job_permission(statement, query.scope)
        with self._warehouse.lock, _as_query_errors():
            if isinstance(statement, exp.Query):
                return self._select(statement, query)
            if query.dry_run:
                raise Unimplemented("dry runs of anything but SELECT")
            if type(statement) in dml.STATEMENT_TYPES:
                affected = self._run_dml(dml.normalize(statement), query)
                return Outcome(dml.STATEMENT_TYPES[type(statement)], affected_rows=affected)
            if isinstance(statement, exp.Create | exp.Alter | exp.Drop):
                return Outcome(run_ddl(self._warehouse, statement, query.scope))
        if isinstance(statement, exp.Condition | exp.Alias):
            raise InvalidQuery(f"Syntax error: Expected a statement, but got {query.sql[:100]}")
        raise Unimplemented(f"the statement {query.sql[:100]}")

    def read_table(self, table: Table, selected: Sequence[str]) -> Rows:
        """The selected top-level columns, in the table's order; all of them if none is selected."""
        if table.definition.view_query:
            raise Invalid(f"Cannot list a table of type VIEW: {table.id}")
        schema = table.definition.schema
        if unknown := [name for name in selected if not find_field(schema, name)]:
            raise Invalid(f"Selected field {unknown[0]} is not a top-level column of {table.id}")
        wanted = {name.lower() for name in selected}
        columns = ", ".join(quote_name(column.name) for column in schema if column.name.lower() in wanted) or "*"
        with self._warehouse.lock:
            self._warehouse.apply_changes(table)
            sql = f"SELECT {columns} FROM ({self._warehouse.rows_sql(table, {})})"
            return self._fetch(sql)

    def view_schema(self, view_id: TableId, sql: str) -> Schema:
        """Checks the query of a view that is being created or changed."""
        query = Query(sql, Scope(view_id.project, None), (), self._warehouse.location(view_id), True, None)
        with self._warehouse.lock, _as_query_errors():
            translated = self._view_sql(view_id, sql, query, _Reading())
            names = [name.lower() for name in self._warehouse.database.cursor.sql(translated).columns]
            if len(set(names)) < len(names):
                raise InvalidQuery("The columns of a view must have different names")
            return self._fetch(translated, dry_run=True).schema

    def _require_job_permission(self, statement: Any, scope: Scope) -> None:
        """It belongs to the project; confined to a dataset, it is needed by the statements that name that."""
        faults = self._warehouse.faults
        faults.require(JOB_PERMISSION, None)
        for name in statement.find_all(exp.Table):
            dataset_id = DatasetId(name.catalog or scope.project, name.db) if name.db else scope.default_dataset
            faults.require(JOB_PERMISSION, dataset_id)

    def _fetch(self, sql: str, *, dry_run: bool = False) -> Rows:
        return fetch_rows(self._warehouse.database.cursor, sql, self._warehouse.folder, dry_run=dry_run)

    def _select(self, statement: Any, query: Query) -> Outcome:
        reading = _Reading()
        rows = self._fetch(self._translate(statement, query, reading), dry_run=query.dry_run)
        if not query.dry_run:
            self._count(reading)
        for dataset in (None, *(table_id.dataset for table_id in reading.tables)):
            limit = self._warehouse.faults.for_dataset(dataset).max_response_bytes
            if limit is not None and rows.size > limit:
                self._warehouse.stats.count_fault("max_response_bytes")
                raise ResponseTooLarge
        location = next(map(self._warehouse.location, reading.tables), None)
        return Outcome("SELECT", rows, read=reading.tables, location=location)

    def _count(self, reading: _Reading) -> None:
        for table_id in reading.tables:
            self._warehouse.stats.count_call(table_id, "scans")
        if reading.stale:
            self._warehouse.stats.count_fault("stale_reads")

    def _run_dml(self, statement: Any, query: Query) -> int:
        target = dml.target_of(statement)
        table = self._table(target, query, "bigquery.tables.updateData")
        reading = _Reading()
        if not isinstance(statement, exp.Insert):
            reading.tables.add(table.id)
            self._warehouse.faults.require("bigquery.tables.getData", table.id)
        with table.lock:
            dml.point_at(statement, table)
            sql = self._translate(statement, query, reading, target)
            affected = int(self._warehouse.database.cursor.execute(sql).fetchall()[0][0])
        self._count(reading)
        return affected

    def _translate(self, statement: Any, query: Query, reading: _Reading, target: exp.Table | None = None) -> str:
        def rows_sql(name: exp.Table) -> str:
            table = self._table(name, query, "bigquery.tables.getData")
            is_first_reference = table.id not in reading.tables
            reading.tables.add(table.id)
            if table.definition.view_query:
                return self._view_sql(table.id, table.definition.view_query, query, reading)
            # A second apply within one query could remove rows that the first reference reads.
            if is_first_reference and self._warehouse.apply_changes(table):
                reading.stale.add(table.id)
            pseudocolumns = named_pseudocolumns(query.sql, table.definition.partitioning)
            hide_from_stars(name, list(pseudocolumns))
            return self._warehouse.rows_sql(table, pseudocolumns)

        return translate(statement, query.parameters, rows_sql, target)

    def _view_sql(self, view_id: TableId, sql: str, outer: Query, reading: _Reading) -> str:
        if view_id in reading.views or len(reading.views) >= _MAX_NESTED_VIEWS:
            raise InvalidQuery(f"The view {view_id} refers to itself, or is inside {_MAX_NESTED_VIEWS} others")
        statement = parse_statement(sql)
        if not isinstance(statement, exp.Query):
            raise InvalidQuery("A view must be a SELECT statement")
        query = replace(outer, sql=sql, scope=Scope(view_id.project, None), parameters=())
        return self._translate(statement, query, replace(reading, views=(*reading.views, view_id)))

    def _table(self, name: exp.Table, query: Query, permission: str) -> Table:
        table_id = query.scope.table_id(name)
        self._warehouse.faults.require(permission, table_id)
        if query.location and canonical_location(query.location) != self._warehouse.location(table_id):
            raise NotFound(f"Dataset {table_id.parent} was not found in location {query.location}")
        billed, most = self._warehouse.faults.for_dataset(table_id.dataset).query_bytes, query.most_bytes_billed
        if most is not None and billed > most:
            raise OverBytesBilled(f"Query exceeded limit for bytes billed: {most}. {billed} or higher required.")
        return self._warehouse.table(table_id)


@contextmanager
def _as_query_errors() -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, OSError) as error:  # Arrow reports an error in the middle of a result as OSError
        # What follows points into the translation, which the client never saw.
        raise InvalidQuery(re.split(r"\n+LINE \d+:", str(error))[0]) from None
