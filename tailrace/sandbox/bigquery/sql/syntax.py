"""Parses GoogleSQL, and reads names and types out of the tree."""

import logging
from dataclasses import dataclass
from typing import Any

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.dialects.bigquery import BigQuery

from tailrace.sandbox.bigquery.errors import InvalidQuery, Unimplemented
from tailrace.sandbox.bigquery.names import DatasetId, TableId

# sqlglot logs what it cannot parse or translate; here the client gets that as an error.
logging.getLogger("sqlglot").setLevel(logging.ERROR)

_TYPE_NAMES = {
    **dict.fromkeys(("BIGINT", "INT", "SMALLINT", "TINYINT"), "INTEGER"),
    **{name: name for name in ("BOOLEAN", "DATE", "TIME", "INTERVAL", "JSON", "GEOGRAPHY", "RANGE", "ARRAY")},
    "DOUBLE": "FLOAT",
    "DECIMAL": "NUMERIC",
    "BIGDECIMAL": "BIGNUMERIC",
    "TEXT": "STRING",
    "BINARY": "BYTES",
    "TIMESTAMP": "DATETIME",
    "TIMESTAMPTZ": "TIMESTAMP",
    "STRUCT": "RECORD",
}


@dataclass(frozen=True)
class Scope:
    """What a name that leaves out its project or dataset refers to."""

    project: str
    default_dataset: DatasetId | None

    def table_id(self, table: exp.Table) -> TableId:
        if not isinstance(table.this, exp.Identifier):
            raise Unimplemented(f"reading from {table.sql('bigquery')}")
        if "INFORMATION_SCHEMA" in table.sql("bigquery").upper() or table.name.endswith("*"):
            raise Unimplemented("INFORMATION_SCHEMA or wildcard tables")
        if table.db:
            return TableId(table.catalog or self.project, table.db, table.name)
        if self.default_dataset is None:
            raise InvalidQuery(f'Table "{table.name}" must be qualified with a dataset (e.g. dataset.table).')
        return TableId(*self.default_dataset, table.name)

    def dataset_id(self, name: exp.Table) -> DatasetId:
        *project, dataset = ".".join(part.name for part in name.parts).rsplit(".", 1)
        return DatasetId(project[0] if project else self.project, dataset)


class _Parser(BigQuery.parser_class):  # type: ignore[valid-type,misc]
    """sqlglot reads only one RENAME COLUMN in a statement."""

    def _parse_alter_table_rename(self) -> Any:
        renames = [super()._parse_alter_table_rename()]
        while self._match_pair(TokenType.COMMA, TokenType.RENAME):
            renames.append(super()._parse_alter_table_rename())
        return renames if all(renames) else None


def parse_statement(sql: str) -> Any:
    """Positional parameters come out named by their position, from `@_0`."""
    try:
        marks = [token for token in sqlglot.tokenize(sql, "bigquery") if token.token_type == TokenType.PLACEHOLDER]
        for position, mark in reversed(list(enumerate(marks))):
            sql = f"{sql[: mark.start]}@_{position} {sql[mark.end + 1 :]}"
        parsed = _Parser(dialect="bigquery").parse(sqlglot.tokenize(sql, "bigquery"), sql)
        statements = [s for s in parsed if s and not isinstance(s, exp.Semicolon)]
    except sqlglot.errors.SqlglotError as error:
        raise InvalidQuery(f"Syntax error: {str(error).splitlines()[0]}") from None
    if not statements:
        raise InvalidQuery("Syntax error: Unexpected end of script")
    if len(statements) > 1:
        raise Unimplemented("multi-statement queries")
    return statements[0]


def type_name(data_type: Any) -> str:
    name = _TYPE_NAMES.get(getattr(data_type.this, "name", ""))
    if name is None:
        raise InvalidQuery(f"Type not found: {data_type.sql()}")
    return name


def refuse_clauses(node: Any, *known: str) -> None:
    for clause, value in node.args.items():
        if value and clause not in known:
            raise Unimplemented(f"{clause!r} in {node.sql('bigquery')[:200]}")
