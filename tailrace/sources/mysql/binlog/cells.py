"""From the bytes of one column in row events to its typed values. Damaged ones raise ValueError or IndexError."""

from dataclasses import dataclass, replace
from ipaddress import IPv4Address
from itertools import dropwhile, groupby
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tailrace.core.arrays import cast, from_numbers, gathered, numbers_at
from tailrace.core.batch import Mask, Values
from tailrace.core.schema import Kind
from tailrace.core.texts import arrow_type
from tailrace.sources.mysql import values
from tailrace.sources.mysql.binlog import times
from tailrace.sources.mysql.binlog.events import inflated
from tailrace.sources.mysql.binlog.table_map import INTEGERS, Code, LoggedColumn
from tailrace.sources.mysql.charsets import Charsets
from tailrace.sources.mysql.loops.texts import TextWriter
from tailrace.sources.mysql.types import ColumnType

_FIXED_TEXTS = ("uuid", "inet4", "inet6")
# A control character takes six bytes as text, and nothing in a document grows more.
_USUAL_JSON_GROWTH, _MOST_JSON_GROWTH = 2, 6
_SPARE_BYTES = 16


@dataclass(frozen=True)
class Cells:
    data: bytes
    starts: NDArray[np.int32]
    lengths: NDArray[np.int32]
    is_valid: Mask

    def raw(self) -> pa.Array:
        return gathered(self.data, self.starts, self.lengths, self.is_valid, pa.binary())

    def numbers(self, width: int, order: str, skipping: int = 0) -> NDArray[np.uint64]:
        return numbers_at(self.data, self.starts, self.is_valid, width, order, skipping)


def from_log(cells: Cells, logged: LoggedColumn, column_type: ColumnType, kind: Kind, charsets: Charsets) -> Values:
    code, family = logged.code, column_type.family
    if code in INTEGERS or code in (Code.BIT, Code.YEAR):
        return Values(cast(from_numbers(_integers(cells, logged, column_type), cells.is_valid), arrow_type(kind)))
    if code in (Code.FLOAT, Code.DOUBLE):
        bits = cells.numbers(logged.width, "<")
        floats = bits.view(np.float64) if code is Code.DOUBLE else bits.astype(np.uint32).view(np.float32)
        return values.from_floats(from_numbers(floats, cells.is_valid), kind)
    if code is Code.DECIMAL:
        return Values(_decimals(cells, logged))
    if family == "time":
        return values.from_times(times.durations(cells.numbers, logged, cells.is_valid), kind)
    if family in ("date", "datetime", "timestamp"):
        return times.moments(cells.numbers, logged, cells.is_valid, arrow_type(kind))
    if code in (Code.ENUM, Code.SET):
        return _labels(cells, logged, column_type, charsets)
    if code is Code.JSON:
        texts, is_plain = _written_documents(cells, charsets.whole_float_ending)
        return replace(values.from_documents(texts, charsets), is_plain_json=is_plain)
    raw = cells.raw()
    if code in (Code.COMPRESSED_BLOB, Code.COMPRESSED_VARCHAR):
        raw = pa.array([each and (inflated(each) if each[0] else each[1:]) for each in raw.to_pylist()], pa.binary())
    if code is Code.STRING and not column_type.charset:
        raw = _padded(raw, logged.length)
    if family in _FIXED_TEXTS:
        return values.each_or_hex({"uuid": _uuid, "inet4": _inet4, "inet6": _inet6}[family], raw)
    return values.from_stored_bytes(raw, column_type, kind, charsets)


def documents(cells: Cells) -> pa.Array:
    return _written_documents(cells, ".0")[0]


def _written_documents(cells: Cells, whole_float_ending: str) -> tuple[pa.Array, bool]:
    """Also returns whether their numbers are all short."""
    # The allocator keeps a smaller buffer for the next batch, and maps a large one anew each time.
    try:
        return _written_within(_USUAL_JSON_GROWTH, cells, whole_float_ending)
    except IndexError:
        return _written_within(_MOST_JSON_GROWTH, cells, whole_float_ending)


def _written_within(growth: int, cells: Cells, whole_float_ending: str) -> tuple[pa.Array, bool]:
    room = growth * int((cells.lengths * cells.is_valid).sum()) + _SPARE_BYTES * len(cells.starts)
    out, offsets = np.empty(min(room, 2**31 - 1), np.uint8), np.zeros(len(cells.starts) + 1, np.int32)
    writer = TextWriter(cells.data, out.data)
    writer.whole_float_ending = whole_float_ending
    writer.documents(cells.starts.data, cells.lengths.data, _flags(cells), offsets.data)
    return _texts(out, offsets, cells.is_valid).view(pa.binary()), not writer.has_long_numbers


def doubtful_rows(cells: Cells, logged: LoggedColumn, column_type: ColumnType) -> Mask | None:
    """Those with a label that neither the catalogue nor the log spells out."""
    if logged.labels or not (doubtful := column_type.doubtful_labels):
        return None
    numbers = cells.numbers(logged.width, "<")
    if logged.code is Code.ENUM:
        return np.isin(numbers, [index + 1 for index in doubtful])
    return (numbers & np.uint64(sum(1 << index for index in doubtful))).astype(np.bool_)


def _integers(cells: Cells, logged: LoggedColumn, column_type: ColumnType) -> NDArray[Any]:
    numbers = cells.numbers(logged.width, ">" if logged.code is Code.BIT else "<")
    if logged.code is Code.YEAR:
        return np.where(numbers, numbers + np.uint64(1900), numbers)
    if column_type.unsigned or logged.code is Code.BIT:
        return numbers
    spare = 64 - 8 * logged.width
    return (numbers << np.uint64(spare)).view(np.int64) >> spare


def _decimals(cells: Cells, logged: LoggedColumn) -> pa.Array:
    rows = len(cells.starts)
    out, offsets = np.empty(rows * (logged.length + _SPARE_BYTES), np.uint8), np.zeros(rows + 1, np.int32)
    writer = TextWriter(cells.data, out.data)
    writer.decimals(cells.starts.data, _flags(cells), logged.length, logged.scale, offsets.data)
    return _texts(out, offsets, cells.is_valid)


def _flags(cells: Cells) -> memoryview:
    return cells.is_valid.view(np.uint8).data


def _texts(out: NDArray[np.uint8], offsets: NDArray[np.int32], is_valid: Mask) -> pa.Array:
    buffers = [np.packbits(is_valid, bitorder="little"), offsets, out[: offsets[-1]].copy()]
    return pa.Array.from_buffers(pa.string(), len(is_valid), list(map(pa.py_buffer, buffers)))


def _labels(cells: Cells, logged: LoggedColumn, column_type: ColumnType, charsets: Charsets) -> Values:
    charset = (column_type.charset if logged.labels else None) or "utf8mb4"
    labels = logged.labels or [label.encode() for label in column_type.labels]
    comma = {"ucs2": b"\0,", "utf16": b"\0,", "utf16le": b",\0", "utf32": b"\0\0\0,"}.get(charset, b",")

    def spelled(number: int) -> bytes:
        if number > len(labels) if logged.code is Code.ENUM else number >> len(labels):
            raise ValueError("a value has a label that its column lacks")
        if logged.code is Code.ENUM:
            return labels[number - 1] if number else b""
        chosen = [label for index, label in enumerate(labels) if number >> index & 1]
        # The server puts no comma after an empty label at the start.
        return comma.join(dropwhile(lambda label: not label, chosen))

    distinct, places = np.unique(cells.numbers(logged.width, "<"), return_inverse=True)
    texts = charsets.decoded(pa.array(list(map(spelled, distinct.tolist())), pa.binary()), charset)
    rows = from_numbers(places, cells.is_valid)
    return Values(texts.array.take(rows), texts.unconverted and texts.unconverted.take(rows))


def _padded(raw: pa.Array, length: int) -> pa.Array:
    """The log leaves out the zeros at a BINARY's end."""
    missing = pc.subtract(length, pc.binary_length(raw))
    if pc.less(missing, 0).true_count:
        raise ValueError("a value is longer than its column")
    return pc.binary_join_element_wise(raw, pc.binary_repeat(b"\0", missing), b"")


def _uuid(raw: bytes) -> str:
    return str(UUID(bytes=raw))


def _inet4(raw: bytes) -> str:
    return str(IPv4Address(raw))


def _inet6(raw: bytes) -> str:
    """As MariaDB prints it, which shortens even a single zero."""
    words = [f"{word:x}" for word in np.frombuffer(raw, ">u2").tolist()]
    runs = [list(run) for is_zero, run in groupby(range(8), lambda index: words[index] == "0") if is_zero]
    if not (gap := max(runs, key=len, default=None)):
        return ":".join(words)
    if gap[0] == 0 and (len(gap) == 6 or (len(gap) == 5 and words[5] == "ffff")):
        words[6:] = [_inet4(raw[12:])]
    return f"{':'.join(words[: gap[0]])}::{':'.join(words[gap[-1] + 1 :])}"
