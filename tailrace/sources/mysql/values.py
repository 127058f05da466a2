"""From a query's bytes to typed columns. The log's values end in the same functions, so the two agree."""

import json
from collections.abc import Callable
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tailrace.core.batch import Mask, Values
from tailrace.core.json_text import checked_json
from tailrace.core.schema import Kind
from tailrace.core.texts import arrow_type, one_by_one
from tailrace.network.mysql.connection import quoted
from tailrace.sources.mysql.charsets import Charsets
from tailrace.sources.mysql.geometry import well_known_text
from tailrace.sources.mysql.shape import ShapeColumn
from tailrace.sources.mysql.types import ColumnType

# A FLOAT's own text has six digits, a BIT's is binary, and ZEROFILL pads a decimal.
_EXPRESSIONS = {"float": "{} * 1e0", "double": "{} * 1e0", "bit": "{} + 0", "decimal": "{} + 0"}


def selected(column: ShapeColumn) -> str:
    return _EXPRESSIONS.get(column.type.family, "{}").format(quoted(column.name))


def gathered(data: bytes, starts: NDArray[Any], lengths: NDArray[Any], is_valid: Mask) -> pa.Array:
    """Stretches of `data`, which are in order and do not overlap, as a binary array."""
    offsets = np.zeros(2 * len(starts) + 1, np.int32)
    offsets[0:-1:2], offsets[1::2] = starts, starts + lengths * is_valid
    offsets[-1] = offsets[-2] if len(starts) else 0
    with_gaps = pa.Array.from_buffers(pa.binary(), 2 * len(starts), [None, pa.py_buffer(offsets), pa.py_buffer(data)])
    return with_gaps.take(nullable(np.arange(0, 2 * len(starts), 2, dtype=np.int32), is_valid))


def nullable(numbers: NDArray[Any], is_valid: Mask, as_type: pa.DataType | None = None) -> pa.Array:
    bitmap = None if is_valid.all() else pa.py_buffer(np.packbits(is_valid, bitorder="little"))
    buffers = [bitmap, pa.py_buffer(np.ascontiguousarray(numbers))]
    return pa.Array.from_buffers(as_type or pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def from_query(raw: pa.Array, column_type: ColumnType, kind: Kind, charsets: Charsets) -> Values:
    family, texts = column_type.family, raw.view(pa.string())
    if column_type.charset or family in ("bytes", "geometry", "vector"):
        return from_stored_bytes(raw, column_type, kind, charsets)
    if family in ("float", "double"):
        return from_floats(texts.cast(pa.float64()).cast(pa.float32() if family == "float" else pa.float64()), kind)
    if family == "time":
        return from_times(texts, kind)
    if kind in (Kind.DATE, Kind.DATETIME, Kind.TIMESTAMP):
        return _moments(texts, kind)
    if family == "json":
        # MySQL 5.7 breaks the base64 of a blob in a document into lines, and does not escape the breaks.
        return from_documents(pc.replace_substring(raw, "\n", "\\n"), charsets)
    return Values(texts.cast(arrow_type(kind)))


def from_stored_bytes(raw: pa.Array, column_type: ColumnType, kind: Kind, charsets: Charsets) -> Values:
    """For the types whose bytes are the same in a query and in the log."""
    if column_type.family in ("geometry", "vector"):
        return each_or_hex(well_known_text if column_type.family == "geometry" else _vector, raw)
    if not column_type.charset:
        return Values(raw)
    texts = charsets.decoded(raw, column_type.charset)
    if kind is not Kind.JSON:
        return texts
    # MariaDB stores JSON as it was typed, and its check can be turned off.
    checked = one_by_one(checked_json, texts.array)
    if texts.unconverted is None or checked.unconverted is None:
        return Values(checked.array, texts.unconverted or checked.unconverted)
    return Values(checked.array, pc.coalesce(texts.unconverted, checked.unconverted))


def from_documents(raw: pa.Array, charsets: Charsets) -> Values:
    return charsets.decoded(raw, "utf8mb4")


def from_floats(numbers: pa.Array, kind: Kind) -> Values:
    """A FLOAT becomes the shortest number that stands for it: 0.1, not 0.10000000149011612."""
    if numbers.type == pa.float32():
        numbers = numbers.cast(pa.string()).cast(pa.float64())
    return Values(numbers.cast(arrow_type(kind)))


def from_times(texts: pa.Array, kind: Kind) -> Values:
    return Values(pc.binary_join_element_wise("0-0 0", texts, " ") if kind is Kind.INTERVAL else texts)


def each_or_hex(read: Callable[[bytes], str], raw: pa.Array) -> Values:
    in_hex = pa.array([None if value is None else f"0x{value.hex()}" for value in raw.to_pylist()], pa.string())
    return one_by_one(lambda text: read(bytes.fromhex(text[2:])), in_hex)


def _moments(texts: pa.Array, kind: Kind) -> Values:
    unzoned = pa.date32() if kind is Kind.DATE else pa.timestamp("us")
    # Arrow takes the year 0, which the destination does not.
    if not pc.starts_with(texts, "0000").true_count:
        try:
            return Values(texts.cast(unzoned).view(arrow_type(kind)))
        except pa.ArrowInvalid:
            pass
    real = one_by_one(_real_moment, texts)
    return Values(real.array.cast(unzoned).view(arrow_type(kind)), real.unconverted)


def _real_moment(text: str) -> str:
    datetime.fromisoformat(text)
    return text


def _vector(stored: bytes) -> str:
    return json.dumps([float(str(each)) for each in np.frombuffer(stored, "<f4")], allow_nan=False)
