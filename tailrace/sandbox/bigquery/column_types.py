"""How each BigQuery type is held in DuckDB, and handed to it through Arrow.

Types that DuckDB lacks are structs whose member names no column can have. A query's result therefore
describes itself, such values compare and sort correctly, and arithmetic on them is an error, never a guess.
"""

from typing import Any

import pyarrow as pa

from tailrace.sandbox.bigquery import values
from tailrace.sandbox.bigquery.errors import InvalidQuery, Unimplemented
from tailrace.sandbox.bigquery.schema import Field

BIGNUMERIC_ORDER, BIGNUMERIC_TEXT = "$order", "$bignumeric"
GEOGRAPHY_TEXT = "$geography"
RANGE_START, RANGE_END = "$start", "$end"

_SCALARS = {
    "BOOLEAN": ("BOOLEAN", pa.bool_()),
    "INTEGER": ("BIGINT", pa.int64()),
    "FLOAT": ("DOUBLE", pa.float64()),
    "NUMERIC": ("DECIMAL(38,9)", pa.large_string()),
    "STRING": ("VARCHAR", pa.large_string()),
    "BYTES": ("BLOB", pa.large_binary()),
    "JSON": ("JSON", pa.large_string()),
    "DATE": ("DATE", pa.date32()),
    "TIME": ("TIME", pa.time64("us")),
    "DATETIME": ("TIMESTAMP", pa.timestamp("us")),
    "TIMESTAMP": ("TIMESTAMPTZ", pa.timestamp("us", "UTC")),
    # Arrow's own interval counts nanoseconds, and so stops at 292 years.
    "INTERVAL": ("INTERVAL", pa.large_string()),
}
_RESULT_TYPES = {
    **dict.fromkeys(("null", "tinyint", "smallint", "integer", "bigint", "hugeint"), "INTEGER"),
    **dict.fromkeys(("utinyint", "usmallint", "uinteger", "ubigint"), "INTEGER"),
    **dict.fromkeys(("float", "double"), "FLOAT"),
    **dict.fromkeys(("varchar", "uuid"), "STRING"),
    "boolean": "BOOLEAN",
    "decimal": "NUMERIC",
    "blob": "BYTES",
    "date": "DATE",
    "time": "TIME",
    "timestamp": "DATETIME",
    "timestamp with time zone": "TIMESTAMP",
    "interval": "INTERVAL",
}


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_text(text: str) -> str:
    if "\0" in text:
        return f"decode(unhex('{text.encode().hex()}'))"
    return "'" + text.replace("'", "''") + "'"


def members(field: Field) -> tuple[Field, ...]:
    """The members of the struct that holds the field's values; none for a type that DuckDB has."""
    if field.type == "BIGNUMERIC":
        return Field(BIGNUMERIC_ORDER, "STRING"), Field(BIGNUMERIC_TEXT, "STRING")
    if field.type == "GEOGRAPHY":
        return (Field(GEOGRAPHY_TEXT, "STRING"),)
    if field.range_element:
        return Field(RANGE_START, field.range_element), Field(RANGE_END, field.range_element)
    return field.fields


def duckdb_type(field: Field) -> str:
    if parts := members(field):
        element = f"STRUCT({', '.join(f'{quote_name(part.name)} {duckdb_type(part)}' for part in parts)})"
    else:
        element = _SCALARS[field.type][0]
    return f"{element}[]" if field.mode == "REPEATED" else element


def scalar_array(field: Field, items: list[Any]) -> pa.Array:
    """An array of values as the parsers in `values` and `documents` return them."""
    if field.type == "BIGNUMERIC":
        items = [text and (values.bignumeric_order(text), text) for text in items]
    elif field.type == "GEOGRAPHY":
        items = [text and (text,) for text in items]
    else:
        if field.type == "INTERVAL":
            items = [interval and interval_text(interval) for interval in items]
        return pa.array(items, _SCALARS[field.type][1])
    return pa.array(items, pa.struct([(part.name, pa.large_string()) for part in members(field)]))


def interval_text(interval: values.Interval) -> str:
    return f"{interval.months} months {interval.days} days {interval.microseconds} microseconds"


def result_field(name: str, duckdb: Any) -> Field:
    """The BigQuery field for a result column of the given DuckDB type."""
    if duckdb.id == "list":
        element = result_field(name, duckdb.children[0][1])
        if element.mode == "REPEATED":
            raise InvalidQuery("Cannot construct array with element type ARRAY")
        return Field(name, element.type, "REPEATED", element.fields, range_element=element.range_element)
    if duckdb.id in ("struct", "tuple"):
        parts = tuple(
            result_field(part or f"_field_{position}", part_type)
            for position, (part, part_type) in enumerate(duckdb.children, 1)
        )
        if parts[0].name == RANGE_START:
            return Field(name, "RANGE", range_element=parts[0].type)
        if wrapped := {BIGNUMERIC_ORDER: "BIGNUMERIC", GEOGRAPHY_TEXT: "GEOGRAPHY"}.get(parts[0].name):
            return Field(name, wrapped)
        return Field(name, "RECORD", fields=parts)
    if str(duckdb) == "JSON":
        return Field(name, "JSON")
    if duckdb.id not in _RESULT_TYPES:
        raise Unimplemented(f"the expression for {name}, which gives DuckDB's type {duckdb}")
    return Field(name, _RESULT_TYPES[duckdb.id])
