"""One column's values as a field of each row, for whatever type the table has there."""

from collections.abc import Callable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from tailrace.core.batch import Values
from tailrace.core.datastream.conversions import converted
from tailrace.core.schema import CONVERTED_KINDS, Column, Kind
from tailrace.core.texts import arrow_type, as_key_text, as_text, in_shortest_form
from tailrace.destinations.bigquery.rows import one_by_one, protobuf
from tailrace.destinations.bigquery.rows.fitting import fitter_for
from tailrace.destinations.bigquery.rows.protobuf import Field
from tailrace.destinations.bigquery.types import DECIMALS, FieldType, field_type

ColumnEncoder = Callable[[Values], tuple[Field, pa.Array | None]]
"""Also gives the text of each value that does not fit, and is left out."""

_TIMES = (Kind.DATE, Kind.DATETIME, Kind.TIMESTAMP)


def _as_literal(number: int, array: pa.Array) -> Field:
    return protobuf.strings(number, array.cast(pa.string()))


WIRE: dict[str, Callable[[int, pa.Array], Field]] = {
    **dict.fromkeys(("BOOL", "INT64", "TIMESTAMP"), protobuf.integers),
    **dict.fromkeys(("STRING", "BYTES", "INTERVAL", "JSON", *DECIMALS), protobuf.strings),
    **dict.fromkeys(("TIME", "DATETIME"), _as_literal),
    "FLOAT64": protobuf.doubles,
    "DATE": lambda number, array: protobuf.integers(number, array.view(pa.int32())),
}


def column_encoder(number: int, column: Column, field: FieldType, *, in_key: bool = False) -> ColumnEncoder:
    if (fit := whole_column_fitter(column, field, in_key)) is None:
        return partial(_encode_one_by_one, number, column.masked_kind, field)

    def encode(values: Values) -> tuple[Field, pa.Array | None]:
        fitted = fit(values)
        return WIRE[field.name](number, fitted.array), fitted.unconverted

    return encode


def whole_column_fitter(column: Column, field: FieldType, in_key: bool) -> Callable[[Values], Values] | None:
    kind, name = column.masked_kind, field.scalar
    if conversion := column.conversion:
        result = CONVERTED_KINDS[conversion]
        if name != result.name:
            return whole_column_fitter(column.model_copy(update={"conversion": None}), field, in_key)
        fit = whole_column_fitter(Column(name=column.name, kind=result), field, in_key)
        return fit and (lambda values: fit(converted(conversion, kind, values, in_key=in_key)))
    if field == field_type(column.model_copy(update={"output_type": None})):
        return fitter_for(column.model_copy(update={"kind": kind}))
    if name == "STRING" or (name == "BYTES" and kind in (Kind.STRING, Kind.JSON, Kind.BYTES)):
        return partial(_as_characters, kind, field, in_key)
    if name in DECIMALS and kind in (Kind.INT64, Kind.DECIMAL) and field.digits:
        return partial(_as_decimal, *field.digits)
    if (name in ("DATETIME", "TIMESTAMP") and kind in _TIMES) or (name == "INT64" and kind is Kind.BOOL):
        return lambda values: Values(values.array.cast(arrow_type(Kind[name])), values.unconverted)
    return None


def _as_characters(kind: Kind, field: FieldType, in_key: bool, values: Values) -> Values:
    is_binary = field.name == "BYTES" and kind is Kind.BYTES
    array = values.array if is_binary else (as_key_text if in_key else as_text)(kind, values)
    if not field.sizes:
        return Values(array)
    length = pc.binary_length if field.name == "BYTES" else pc.utf8_length
    if not (too_long := pc.greater(length(array), field.sizes[0])).true_count:
        return Values(array)
    return Values(pc.if_else(too_long, None, array), pc.if_else(too_long, as_text(kind, values), None))


def _as_decimal(whole: int, part: int, values: Values) -> Values:
    texts = values.array.cast(pa.string())
    short = in_shortest_form(texts)
    fits = pc.match_substring_regex(short, rf"^-?0?\d{{0,{whole}}}(\.\d{{0,{part}}})?$").fill_null(True)
    kept = Values(short, values.unconverted)
    return (
        kept.replaced(pc.invert(fits), Values(pa.nulls(len(texts), pa.string()), texts)) if fits.false_count else kept
    )


def _encode_one_by_one(number: int, kind: Kind, field: FieldType, values: Values) -> tuple[Field, pa.Array | None]:
    is_document = kind is Kind.JSON or field.scalar is None
    fields: list[bytes] = []
    unfit: list[str | None] = [None] * len(values.array)
    for row, text in enumerate(as_text(kind, values).to_pylist()):
        try:
            if text is None or is_document:
                fields.append(one_by_one.encoded(number, field, text and one_by_one.parsed(text)))
            else:
                fields.append(one_by_one.scalar(number, field, text))
        except (ValueError, OverflowError, RecursionError):
            fields.append(b"")
            unfit[row] = "NULL" if text is None else text
    unconverted = pa.array(unfit, pa.string())
    return protobuf.verbatim(fields), unconverted if unconverted.null_count < len(unfit) else None
