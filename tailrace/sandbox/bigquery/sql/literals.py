"""Typed literals and query parameters, as exact DuckDB expressions."""

import base64
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tailrace.sandbox.bigquery import documents, values
from tailrace.sandbox.bigquery.column_types import duckdb_type, interval_text, quote_name, quote_text
from tailrace.sandbox.bigquery.errors import InvalidQuery, Unimplemented
from tailrace.sandbox.bigquery.schema import Field, canonical_type


def literal_sql(text: str, type_name: str) -> str:
    field = Field("", type_name)
    try:
        return f"CAST({_untyped_sql(text, field)} AS {duckdb_type(field)})"
    except ValueError as error:
        raise InvalidQuery(f"Invalid {type_name} value: {error}") from None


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
        element = replace(field, mode="NULLABLE")
        sql = f"[{', '.join(_value_sql(item, element) for item in value.get('arrayValues') or ())}]"
    elif members := value.get("structValues"):
        pairs = (f"{quote_name(m.name)}: {_value_sql(members.get(m.name), m)}" for m in field.fields)
        sql = f"{{{', '.join(pairs)}}}"
    elif value.get("value") is not None:
        return literal_sql(str(value["value"]), field.type)
    else:
        sql = "NULL"
    return f"CAST({sql} AS {duckdb_type(field)})"


def _untyped_sql(text: str, field: Field) -> str:
    match field.type:
        case "BOOLEAN" if text.lower() in ("true", "false"):
            return text
        case "INTEGER":
            return str(int(text, 16 if "x" in text.lower() else 10))
        case "FLOAT":
            return f"'{float(text)!r}'"
        case "NUMERIC":
            return f"'{values.fit_decimal(values.parse_decimal(text), field)}'"
        case "BIGNUMERIC":
            number = values.fit_decimal(values.parse_decimal(text), field)
            return f"row('{values.bignumeric_order(number)}', '{number}')"
        case "STRING":
            return quote_text(text)
        case "BYTES":
            return f"unhex('{base64.b64decode(text, validate=True).hex()}')"
        case "JSON":
            return quote_text(documents.normalize_json(text))
        case "GEOGRAPHY":
            return f"row({quote_text(documents.check_geography(text))})"
        case "DATE":
            return f"DATE '1970-01-01' + {values.parse_date(text)}"
        case "TIME":
            return f"make_timestamp({values.parse_time(text)})"
        case "DATETIME":
            return f"make_timestamp({values.parse_datetime(text)})"
        case "TIMESTAMP":
            return f"make_timestamptz({values.parse_timestamp(text)})"
        case "INTERVAL":
            return f"'{interval_text(values.parse_interval(text))}'"
    raise ValueError(f"cannot parse {text[:100]!r}")
