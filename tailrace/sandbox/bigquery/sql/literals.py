"""Typed literals and query parameters, as exact DuckDB expressions."""

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tailrace.sandbox.bigquery import documents, values
from tailrace.sandbox.bigquery.column_types import duckdb_type, interval_text, quote_name, quote_text
from tailrace.sandbox.bigquery.errors import InvalidQuery, Unimplemented
from tailrace.sandbox.bigquery.schema import Field, canonical_type

# Every other type is cast from its text.
_FROM_TEXT = {
    "BIGNUMERIC": "row(split_part({0}, ' ', 1), split_part({0}, ' ', 2))",
    "BYTES": "unhex({0})",
    "GEOGRAPHY": "row({0})",
    "DATE": "DATE '1970-01-01' + CAST({0} AS INTEGER)",
    "TIME": "make_timestamp(CAST({0} AS BIGINT))",
    "DATETIME": "make_timestamp(CAST({0} AS BIGINT))",
    "TIMESTAMP": "make_timestamptz(CAST({0} AS BIGINT))",
}


def literal_sql(text: str, type_name: str) -> str:
    field = Field("", type_name)
    return _from_text_sql(quote_text(_checked_text(text, field)), field)


def parameter_sql(parameter: Mapping[str, Any]) -> str:
    return _value_sql(parameter.get("parameterValue"), _parameter_field("", parameter["parameterType"]))


def _parameter_field(name: str, declared: Mapping[str, Any]) -> Field:
    kind = canonical_type(declared["type"])
    if kind == "ARRAY":
        return replace(_parameter_field(name, declared["arrayType"]), mode="REPEATED")
    if kind == "RANGE":
        raise Unimplemented("RANGE parameters")
    members = (_parameter_field(member["name"], member["type"]) for member in declared.get("structTypes", ()))
    return Field(name, kind, fields=tuple(members))


def _value_sql(value: Mapping[str, Any] | None, field: Field) -> str:
    value = value or {}
    if field.mode == "REPEATED":
        element, items = replace(field, mode="NULLABLE"), value.get("arrayValues") or ()
        if not field.fields:
            return _array_sql(items, element)
        sql = f"[{', '.join(_value_sql(item, element) for item in items)}]"
    elif members := value.get("structValues"):
        pairs = (f"{quote_name(m.name)}: {_value_sql(members.get(m.name), m)}" for m in field.fields)
        sql = f"{{{', '.join(pairs)}}}"
    elif value.get("value") is not None:
        return literal_sql(str(value["value"]), field.type)
    else:
        sql = "NULL"
    return f"CAST({sql} AS {duckdb_type(field)})"


def _array_sql(items: Sequence[Mapping[str, Any] | None], element: Field) -> str:
    """One JSON literal, since DuckDB takes seconds to bind thousands of expressions."""
    texts = ((item or {}).get("value") for item in items)
    canonical = json.dumps([None if text is None else _checked_text(str(text), element) for text in texts])
    value = f"CASE WHEN item IS NOT NULL THEN {_from_text_sql('item', element)} END"
    return f"""list_transform(from_json({quote_text(canonical)}, '["VARCHAR"]'), lambda item: {value})"""


def _from_text_sql(text_sql: str, field: Field) -> str:
    return f"CAST({_FROM_TEXT.get(field.type, '{0}').format(text_sql)} AS {duckdb_type(field)})"


def _checked_text(text: str, field: Field) -> str:
    try:
        return _canonical_text(text, field)
    except ValueError as error:
        raise InvalidQuery(f"Invalid {field.type} value: {error}") from None


def _canonical_text(text: str, field: Field) -> str:
    """The form that `_FROM_TEXT` reads."""
    match field.type:
        case "BOOLEAN" if text.lower() in ("true", "false"):
            return text
        case "INTEGER":
            return str(int(text, 16 if "x" in text.lower() else 10))
        case "FLOAT":
            return repr(float(text))
        case "NUMERIC":
            return values.fit_decimal(values.parse_decimal(text), field)
        case "BIGNUMERIC":
            number = values.fit_decimal(values.parse_decimal(text), field)
            return f"{values.bignumeric_order(number)} {number}"
        case "STRING":
            return text
        case "BYTES":
            return base64.b64decode(text, validate=True).hex()
        case "JSON":
            return documents.normalize_json(text)
        case "GEOGRAPHY":
            return documents.check_geography(text)
        case "DATE":
            return str(values.parse_date(text))
        case "TIME":
            return str(values.parse_time(text))
        case "DATETIME":
            return str(values.parse_datetime(text))
        case "TIMESTAMP":
            return str(values.parse_timestamp(text))
        case "INTERVAL":
            return interval_text(values.parse_interval(text))
    raise ValueError(f"cannot parse {text[:100]!r}")
