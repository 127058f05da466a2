"""A row filter: the part of SQL's WHERE that means the same for a row whenever and wherever it is read."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Comparison = Literal["=", "<", "<=", ">", ">="]

_COMPARISONS: dict[str, Comparison] = {"eq": "=", "lt": "<", "lte": "<=", "gt": ">", "gte": ">="}
_MIRRORED: dict[Comparison, Comparison] = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_DEEPEST = 20
_ALLOWED = "compare columns with constants by = <> < <= > >= IN BETWEEN LIKE ILIKE and IS NULL, joined by AND, OR, NOT"


class Condition(BaseModel):
    model_config = ConfigDict(frozen=True)

    operator: Comparison | Literal["and", "or", "not", "null", "true", "false", "like", "ilike"]
    parts: tuple["Condition", ...] = ()
    column: str = ""
    values: tuple[str, ...] = ()
    """Read as the column's type. `=` takes several, for IN."""
    is_quoted: bool = True

    def tests(self) -> Iterator["Condition"]:
        """Its leaves, each of which is about one column."""
        if not self.parts:
            yield self
        for part in self.parts:
            yield from part.tests()


@lru_cache(maxsize=1024)
def parse_condition(text: str) -> Condition:
    """Raises ValueError. It never quotes the text, whose constants may be private."""
    # It takes long to load, and few streams have a filter.
    from sqlglot import Dialect, errors, exp

    dialect = Dialect.get_or_raise("postgres")
    try:
        found = dialect.parse_into(exp.Condition, text)
    except (errors.SqlglotError, RecursionError):
        found = []
    if len(found) != 1 or found[0] is None:
        hint = "; put a name in double quotes, not backticks" if "`" in text else ""
        raise ValueError(f"must be a condition as it would follow WHERE, such as region = 'eu' AND amount > 0{hint}")
    return _condition(found[0], 0)


def _condition(node: Any, depth: int) -> Condition:
    if depth > _DEEPEST:
        raise ValueError(f"may be nested {_DEEPEST} deep at most")
    node = node.unnest()
    if node.key in ("and", "or"):
        return Condition(operator=node.key, parts=tuple(_condition(part, depth + 1) for part in node.flatten()))
    if node.key == "not":
        return _negated(_condition(node.this, depth + 1))
    test = _test(node)
    return _negated(test) if node.key == "neq" or node.args.get("negate") else test


def _negated(condition: Condition) -> Condition:
    return Condition(operator="not", parts=(condition,))


def _test(node: Any) -> Condition:
    match node.key:
        case "column":
            return Condition(operator="=", column=_column(node), values=("true",), is_quoted=False)
        case "is" if node.expression.key == "null":
            return Condition(operator="null", column=_column(node.this))
        case "is" if node.expression.key == "boolean":
            return Condition(operator="true" if node.expression.this else "false", column=_column(node.this))
        case "in" if node.expressions:
            return _compared("=", node.this, *node.expressions)
        case "between" if not node.args.get("symmetric"):
            ends = (_compared(">=", node.this, node.args["low"]), _compared("<=", node.this, node.args["high"]))
            return Condition(operator="and", parts=ends)
        case "like" | "ilike":
            return _compared(node.key, node.this, node.expression)
        case key if key in _COMPARISONS or key == "neq":
            operator = _COMPARISONS.get(key, "=")
            if node.this.unnest().key == "column":
                return _compared(operator, node.this, node.expression)
            return _compared(_MIRRORED[operator], node.expression, node.this)
    raise ValueError(f"may only {_ALLOWED}")


def _compared(operator: Any, column: Any, *constants: Any) -> Condition:
    name, values = _column(column), tuple(map(_constant, constants))
    return Condition(operator=operator, column=name, values=values, is_quoted=all(c.is_string for c in constants))


def _column(node: Any) -> str:
    node = node.unnest()
    if node.key != "column" or node.table:
        raise ValueError(f"may only {_ALLOWED}")
    return str(node.name)


def _constant(node: Any) -> str:
    match node.key:
        case "literal":
            return str(node.this)
        case "boolean":
            return str(node.this).lower()
        case "neg" if node.this.key == "literal" and not node.this.is_string:
            return f"-{node.this.this}"
        case "null":
            raise ValueError("compares with NULL, which is never true; write IS NULL")
        case "column":
            raise ValueError("compares two columns; text goes in single quotes")
    raise ValueError(f"may only {_ALLOWED}; write a time as plain text, such as '2025-01-31'")
