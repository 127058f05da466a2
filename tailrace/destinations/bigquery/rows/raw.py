"""Whole rows as JSON text, a column at a time."""

import json
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from tailrace.core.batch import Values
from tailrace.core.json_columns import quoted
from tailrace.core.schema import Column, Kind, TableSchema
from tailrace.core.texts import as_text
from tailrace.destinations.bigquery.rows.fitting import fitter_for


def documents(
    table: TableSchema, names: Mapping[str, str], columns: Mapping[str, Values], *, is_parsed: bool
) -> pa.Array:
    """What JSON cannot hold exactly is a string. `is_parsed`: BigQuery will read its numbers, and could round them."""
    parts: list[pa.Array | str] = []
    for column in table.columns:
        name = json.dumps(names[column.name], ensure_ascii=False)
        parts += [
            f"{',' if parts else '{'}{name}:",
            _members(column, columns[column.name], is_parsed).fill_null("null"),
        ]
    return pc.binary_join_element_wise(*parts, "}", "")


def _members(column: Column, values: Values, is_parsed: bool) -> pa.Array:
    kind = column.masked_kind
    if kind is Kind.JSON and is_parsed:
        values = fitter_for(column)(values)
    texts = as_text(kind, values)
    if kind is Kind.FLOAT64:
        return pc.if_else(pc.is_finite(values.array), texts, quoted(texts))
    if kind not in (Kind.BOOL, Kind.INT64, Kind.JSON):
        return quoted(texts)
    return texts if values.unconverted is None else pc.coalesce(quoted(values.unconverted), texts)
