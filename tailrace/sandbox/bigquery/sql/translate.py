"""Translates a query or a DML statement for DuckDB.

sqlglot does the dialect. This module points names at stored tables, binds parameters, and replaces the
expressions whose translation would quietly give another answer than BigQuery's.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlglot import ErrorLevel, exp
from sqlglot.errors import SqlglotError

from tailrace.sandbox.bigquery.column_types import duckdb_type, quote_text
from tailrace.sandbox.bigquery.errors import InvalidQuery, Unimplemented
from tailrace.sandbox.bigquery.schema import Field
from tailrace.sandbox.bigquery.sql.literals import literal_sql, parameter_sql
from tailrace.sandbox.bigquery.sql.syntax import refuse_clauses, type_name

_STRINGS = (exp.Literal, exp.RawString)
# An integer under one of these becomes a value of the query. Elsewhere it may be a position, as in ORDER BY 1,
# or an argument that DuckDB takes only in 32 bits, as in ROUND(x, 2).
_CARRY_INTEGERS = (
    *(exp.Select, exp.Alias, exp.Array, exp.Struct, exp.PropertyEQ, exp.Tuple),
    *(exp.If, exp.Case, exp.Coalesce, exp.Nullif, exp.Greatest, exp.Least, exp.Abs, exp.Min, exp.Max, exp.AnyValue),
    *(exp.Mul, exp.Mod, exp.IntDiv, exp.BitwiseLeftShift, exp.BitwiseRightShift, exp.BitwiseNot),
    *(exp.BitwiseAnd, exp.BitwiseOr, exp.BitwiseXor),
)


def translate(
    statement: Any,
    parameters: Sequence[Mapping[str, Any]],
    rows_sql: Callable[[exp.Table], str],
    target: exp.Table | None = None,
) -> str:
    """`rows_sql` gives the SQL for a table's rows. `target` is the table that DML writes, already resolved."""
    _name_anonymous_columns(statement)
    _name_selected_fields(statement)
    _widen_integers(statement)
    _bind_parameters(statement, parameters)
    for node in reversed(list(statement.dfs())):  # children before their parents
        if isinstance(node, exp.Table):
            if node is not target and not _is_common_table(node):
                refuse_clauses(node, "this", "db", "catalog", "alias", "joins")
                alias = node.args.get("alias") or exp.TableAlias(this=exp.to_identifier(node.name, quoted=True))
                node.replace(exp.Subquery(this=_raw(rows_sql(node)), alias=alias, joins=node.args.get("joins")))
        elif (replacement := _rewrite(node)) is not None:
            node.replace(replacement)
    try:
        sql: str = statement.sql("duckdb", identify=True, comments=False, unsupported_level=ErrorLevel.RAISE)
    except SqlglotError as error:
        raise Unimplemented(f"this query: {error}") from None
    return sql


def _raw(sql: str) -> exp.Var:
    return exp.Var(this=sql)


def _is_common_table(table: exp.Table) -> bool:
    ancestor = None if table.db else table.parent
    while ancestor is not None:
        if any(common.alias.lower() == table.name.lower() for common in getattr(ancestor, "ctes", ())):
            return True
        ancestor = ancestor.parent
    return False


def _name_anonymous_columns(statement: Any) -> None:
    while isinstance(statement, exp.SetOperation | exp.Subquery):
        statement = statement.this
    if not isinstance(statement, exp.Select):
        return
    named = exp.Alias | exp.Column | exp.Dot | exp.Star
    for number, column in enumerate([c for c in statement.expressions if not isinstance(c, named)]):
        column.replace(exp.alias_(column.copy(), f"f{number}_"))


def _name_selected_fields(statement: Any) -> None:
    """`SELECT a.b.c` implies `AS c`, which ORDER BY, GROUP BY and outer queries may use. DuckDB implies none."""
    for select in list(statement.find_all(exp.Select)):
        for column in list(select.expressions):
            is_path = isinstance(column, exp.Dot) or (isinstance(column, exp.Column) and column.table)
            if is_path and not column.is_star:
                alias = column.replace(exp.Alias(alias=exp.to_identifier(column.name)))
                alias.set("this", column)


def _widen_integers(statement: Any) -> None:
    """To DuckDB, a small integer literal has 32 bits, and so has whatever is computed from it."""
    for literal in list(statement.find_all(exp.Literal)):
        if literal.is_string or not literal.name.isdigit():
            continue
        number = literal.parent if isinstance(literal.parent, exp.Neg) else literal
        operand = number
        while isinstance(operand.parent, exp.Paren | exp.Neg):
            operand = operand.parent
        user = operand.parent
        # Beside anything but a number, it takes that operand's width, or is the 32 bits that `date + 1` needs.
        is_sum = isinstance(user, exp.Add | exp.Sub) and user.left.unnest().is_number and user.right.unnest().is_number
        if is_sum or isinstance(user, _CARRY_INTEGERS):
            number.replace(_raw(literal_sql(number.sql(), "INTEGER")))


def _bind_parameters(statement: Any, parameters: Sequence[Mapping[str, Any]]) -> None:
    by_name = {(p.get("name") or f"_{position}").lower(): p for position, p in enumerate(parameters)}
    for node in list(statement.find_all(exp.Parameter, exp.Placeholder)):
        if node.name.lower() not in by_name:
            raise InvalidQuery(f"Query parameter '{node.name}' not found")
        node.replace(_raw(parameter_sql(by_name[node.name.lower()])))


def _rewrite(node: Any) -> Any:
    if isinstance(node, exp.Anonymous):
        raise Unimplemented(f"the function {node.name}")
    if isinstance(node, exp.Cast):
        return _rewrite_cast(node)
    if isinstance(node, exp.Column | exp.Dot) and node.is_star:
        return _rewrite_star(node)
    if isinstance(node, exp.DateAdd | exp.DateSub | exp.DateTrunc):
        # These keep their argument's type. DuckDB would turn a DATE into a DATETIME.
        argument = _raw("CAST(NULL AS DATE)") if node.this.is_string else node.this.copy()
        return exp.Anonymous(this=_raw("cast_to_type"), expressions=[node.copy(), argument])
    if isinstance(node, exp.ParseJSON):
        if not isinstance(node.this, _STRINGS) or node.args.get("expression"):
            raise Unimplemented("PARSE_JSON of anything but a lone literal")
        return _raw(literal_sql(node.this.name, "JSON"))
    if isinstance(node, exp.Interval) and isinstance(node.unit, exp.IntervalSpan):
        if node.unit.sql().upper() != "YEAR TO SECOND":
            raise Unimplemented(f"INTERVAL literals from {node.unit.sql()}")
        return _raw(literal_sql(node.this.name, "INTERVAL"))
    if isinstance(node, exp.In) and (unnest := node.args.get("unnest")):
        # As a subquery it is a hash join, where sqlglot's translation searches the array for each row.
        elements = exp.select(exp.Anonymous(this=_raw("unnest"), expressions=unnest.expressions))
        return exp.In(this=node.this, query=elements.subquery(copy=False))
    if isinstance(node, exp.CountIf):
        return exp.Count(this=exp.case().when(node.this, "1"))  # DuckDB's own gives NULL for no rows
    if isinstance(node, exp.Div):
        zero = node.expression.copy().eq(0)
        return exp.case().when(zero, _raw("error('division by zero')")).else_(node.copy())
    if isinstance(node, _STRINGS) and not isinstance(node.parent, exp.Cast | exp.ParseJSON):
        return _rewrite_literal(node)
    return None


def _rewrite_star(node: exp.Column | exp.Dot) -> Any:
    """DuckDB takes only one name before `.*`; its `unnest` spreads any other struct."""
    if isinstance(node, exp.Dot):
        struct, star = node.this, node.expression
    elif node.db:
        *path, star = node.parts
        struct = exp.Dot.build([part.copy() for part in path])
    else:
        return None
    if any(star.args.values()):
        raise Unimplemented("EXCEPT or REPLACE on the fields of a nested struct")
    return exp.Anonymous(this=_raw("unnest"), expressions=[struct])


def _rewrite_literal(node: Any) -> Any:
    if not node.is_number:
        return _raw(quote_text(node.name)) if "\0" in node.name else None
    # To DuckDB, 1.5 is a decimal.
    return None if node.name.isdigit() else _raw(literal_sql(node.name, "FLOAT"))


def _rewrite_cast(node: exp.Cast) -> Any:
    target = type_name(node.to)
    if target in ("ARRAY", "RECORD"):
        for element in list(node.to.find_all(exp.DataType)):
            if (name := type_name(element)) in ("NUMERIC", "BIGNUMERIC"):
                element.replace(_raw(duckdb_type(Field("", name))))
        return None
    if target == "RANGE" or node.args.get("format") or node.to.expressions:
        raise Unimplemented("casts to RANGE, to a parameterized type or with a format")
    stored_type = duckdb_type(Field("", target))
    if isinstance(node.this, exp.Null):
        return _raw(f"CAST(NULL AS {stored_type})")
    if isinstance(node.this, _STRINGS) and target != "BYTES" and not node.this.is_number:
        try:
            return _raw(literal_sql(node.this.name, target))
        except InvalidQuery:
            if not isinstance(node, exp.TryCast):
                raise
            return _raw(f"CAST(NULL AS {stored_type})")
    if target == "BIGNUMERIC" and node.this.is_number:
        return _raw(literal_sql(node.this.sql(), target))
    if target in ("BIGNUMERIC", "GEOGRAPHY", "JSON", "INTERVAL"):
        raise Unimplemented(f"casting anything but a literal to {target}")
    if target in ("STRING", "BYTES"):
        text = exp.Anonymous(this=_raw("cast_as_string"), expressions=[node.this])
        return text if target == "STRING" else exp.Anonymous(this=_raw("encode"), expressions=[text])
    if target == "NUMERIC":
        node.set("to", exp.DataType.build(stored_type))
    return None
