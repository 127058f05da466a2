"""Values as BigQuery holds them: from a query's result, and from a batch that would be written."""

import base64
import json
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tailrace.core.batch import Values
from tailrace.core.comparable import plain_interval
from tailrace.core.schema import Column, Kind
from tailrace.core.texts import arrow_type, as_text, from_text
from tailrace.destinations.bigquery.rows import one_by_one
from tailrace.destinations.bigquery.rows.columns import whole_column_fitter
from tailrace.destinations.bigquery.types import DECIMALS, FieldType

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# BigQuery gives a shape back with other points and digits than it was sent.
_SOME_SHAPE = "POINT(0 0)"


def _moment(micros: int) -> str:
    return (_EPOCH + timedelta(microseconds=micros)).isoformat()


_SPELLINGS: dict[str, Callable[[Any], str]] = {
    "BOOL": lambda number: "true" if number else "false",
    "FLOAT64": lambda number: repr(number + 0.0),
    "BYTES": lambda data: base64.b64encode(data).decode(),
    "DATE": lambda days: (_EPOCH.date() + timedelta(days)).isoformat(),
    "TIMESTAMP": _moment,
    "INTERVAL": plain_interval,
}


def kind_of(field: FieldType) -> Kind:
    if field.scalar is None:
        return Kind.JSON
    return Kind.DECIMAL if field.name in DECIMALS else Kind.__members__.get(field.name, Kind.STRING)


def from_texts(field: FieldType, texts: pa.Array, *, blurs_shapes: bool) -> pa.Array:
    """For a type with no parts, as the REST API spells it."""
    kind = kind_of(field)
    if field.name == "GEOGRAPHY" and blurs_shapes:
        return pc.if_else(texts.is_valid(), _SOME_SHAPE, None)
    if kind is Kind.TIMESTAMP:
        return texts.cast(pa.int64()).cast(arrow_type(kind))
    if kind is Kind.DECIMAL and pc.match_substring(texts, "e", ignore_case=True).true_count:
        return pa.array([text and format(Decimal(text), "f") for text in texts.to_pylist()], pa.string())
    return from_text(kind, texts.to_pylist()) if kind in (Kind.BYTES, Kind.TIME) else texts.cast(arrow_type(kind))


def from_cells(field: FieldType, cells: list[Any], *, blurs_shapes: bool) -> pa.Array:
    if field.scalar:
        return from_texts(field, pa.array(cells, pa.string()), blurs_shapes=blurs_shapes)
    documents = (_document(field, _unwrapped(field, cell), blurs_shapes) for cell in cells)
    return pa.array([None if each is None else one_by_one.as_json(each) for each in documents], pa.string())


def from_values(column: Column, field: FieldType, values: Values, *, in_key: bool) -> pa.Array:
    """What does not fit is NULL, as it is written."""
    kind = kind_of(field)
    if fit := whole_column_fitter(column, field, in_key):
        return fit(values).array.cast(arrow_type(kind))
    is_document = column.masked_kind is Kind.JSON or field.scalar is None

    def held(text: str | None) -> str | None:
        try:
            value = one_by_one.parsed(text) if text and is_document else text
            one_by_one.encoded(1, field, value) if is_document or text is None else one_by_one.scalar(1, field, text)
        except (ValueError, OverflowError, RecursionError):
            value = None
        if field.scalar == "JSON":
            return None if value is None else text
        document = _document(field, value, blurs_shapes=True)
        return document if field.scalar or document is None else one_by_one.as_json(document)

    return from_text(kind, list(map(held, as_text(column.masked_kind, values).to_pylist())))


def without_absent_members(documents: pa.Array, members: set[str]) -> pa.Array:
    """In a raw row, a column that came later is no member, and one that was dropped still is."""

    def trimmed(text: str | bytes) -> str:
        try:
            found = one_by_one.parsed(text if isinstance(text, str) else text.decode()).items()
        except (ValueError, AttributeError):
            return json.dumps(repr(text))
        return one_by_one.as_json({name: value for name, value in found if value is not None and name in members})

    return pa.array([None if text is None else trimmed(text) for text in documents.to_pylist()], pa.string())


def _unwrapped(field: FieldType, cell: Any, *, is_element: bool = False) -> Any:
    """A cell as the JSON that would be written to it."""
    if cell is None:
        return None
    if field.is_repeated and not is_element:
        return [_unwrapped(field, each["v"], is_element=True) for each in cell]
    if field.members:
        return {
            name: _unwrapped(inner, each["v"]) for (name, inner), each in zip(field.members, cell["f"], strict=True)
        }
    if field.name == "JSON":
        return one_by_one.parsed(cell)
    return _moment(int(cell)) if field.name == "TIMESTAMP" else cell


def _document(field: FieldType, value: Any, blurs_shapes: bool, *, is_element: bool = False) -> Any:
    """Each scalar in one spelling, as text. BigQuery has no NULL array."""
    if field.is_repeated and not is_element:
        return [_document(field, each, blurs_shapes, is_element=True) for each in value or ()]
    if value is None or field.name == "JSON":
        return value
    if field.members:
        given = {name.casefold(): inner for name, inner in value.items()}
        return {name: _document(inner, given.get(name.casefold()), blurs_shapes) for name, inner in field.members}
    if field.name == "GEOGRAPHY":
        return _SOME_SHAPE if blurs_shapes else value
    read = one_by_one.read_scalar(field, str(value).lower() if isinstance(value, bool) else str(value))
    return _SPELLINGS.get(field.name, str)(read)
