"""An event a line, written a column at a time."""

import gzip
import json
import shutil
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta, timezone
from typing import IO, Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from tailrace.core.batch import Values
from tailrace.core.datastream.conversions import each_or_unconverted, zoned_time
from tailrace.core.datastream.dialect import Unified
from tailrace.core.json_columns import quoted
from tailrace.core.packing import joined_rows
from tailrace.core.schema import Kind
from tailrace.core.texts import as_text
from tailrace.destinations.files.cells import iso_interval, typed
from tailrace.destinations.files.formats.base import Choice, Events, Rows
from tailrace.destinations.files.formats.scratch import scratch_file
from tailrace.destinations.files.shape import REMARKS, Field

Part: TypeAlias = pa.Array | str

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_GZIP_LEVEL = 3
_PIECE_BYTES = 1 << 20


class JsonLines:
    always_has_remarks = False

    def __init__(self, *, is_compressed: bool) -> None:
        self._is_compressed = is_compressed
        self.suffix = ".jsonl.gz" if is_compressed else ".jsonl"
        self.media_type = "application/gzip" if is_compressed else "application/jsonl"

    def cells(self, field: Field, values: Values) -> Values:
        unified = field.type.unified
        if unified is Unified.JSON or field.type.is_array:
            return Values(_on_one_line(values.array), values.unconverted)
        if unified is Unified.DECIMAL:
            return values
        if unified in _SPELLINGS:
            found = each_or_unconverted(_SPELLINGS[unified], values, pa.string())
        else:
            found = typed(field, values)
        return Values(_texts(found.array), found.unconverted)

    def rows(self, events: Events) -> Rows:
        stamps = events.stamps
        members = {
            "uuid": _parts(stamps.uuids),
            "read_timestamp": _moment(events.read_millis),
            "source_timestamp": _moment(stamps.source_millis),
            **{name: _parts(text) for name, text in events.texts.items()},
            "sort_keys": ["[", *[part for key in stamps.sort_keys for part in (",", *_parts(key))][1:], "]"],
            "source_metadata": list(_object({name: _parts(value) for name, value in events.metadata.items()})),
            "payload": list(_object({name: [texts.fill_null("null")] for name, texts in events.cells.items()})),
        }
        *parts, closing = _object(members)
        if events.remarks is not None:
            parts.append(pc.binary_join_element_wise(f',"{REMARKS}":', events.remarks, ""))
        binary = [each.encode() if isinstance(each, str) else each.view(pa.binary()) for each in (*parts, closing)]
        return Rows(*joined_rows([*binary, b"\n"], events.count))

    def spool(self, *, has_remarks: bool) -> "_Lines":
        return _Lines(self._is_compressed)


class _Lines:
    def __init__(self, is_compressed: bool) -> None:
        self._file, self._is_compressed = scratch_file(), is_compressed

    def append(self, rows: Rows, first: int, end: int) -> None:
        self._file.write(rows.data[rows.offsets[first] : rows.offsets[end]])

    def finish(self) -> IO[bytes]:
        if not self._is_compressed:
            return self._file
        packed = scratch_file()
        with self._file, gzip.GzipFile("", "wb", _GZIP_LEVEL, packed) as packing:
            self._file.seek(0)
            shutil.copyfileobj(self._file, packing, _PIECE_BYTES)
        return packed

    def discard(self) -> None:
        self._file.close()


def _object(members: Mapping[str, list[Part]]) -> Iterator[Part]:
    yield "{"
    for place, (name, parts) in enumerate(members.items()):
        yield f'{"," if place else ""}"{name}":'
        yield from parts
    yield "}"


def _parts(value: Any) -> list[Part]:
    if isinstance(value, Choice):
        return [pa.array(map(json.dumps, value.options), pa.string()).take(value.picks)]
    if isinstance(value, pa.Array):
        return [_texts(value).fill_null("null")]
    return [json.dumps(value, ensure_ascii=False, separators=(",", ":"))]


def _moment(millis: pa.Array | int) -> list[Part]:
    if isinstance(millis, int):
        return [f'"{_EPOCH + timedelta(milliseconds=millis):%Y-%m-%dT%H:%M:%S.%f}Z"']
    return [_texts(millis.view(pa.timestamp("ms")).cast(pa.timestamp("us")))]


def _texts(array: pa.Array) -> pa.Array:
    kind = array.type
    if pa.types.is_string(kind):
        return quoted(array)
    if pa.types.is_binary(kind):
        return _between('"', as_text(Kind.BYTES, Values(array)), '"')
    if pa.types.is_timestamp(kind):
        texts = array.view(pa.timestamp("us")).cast(pa.string())
        return _between('"', pc.binary_replace_slice(texts, 10, 11, "T"), 'Z"')
    texts = array.cast(pa.string())
    if pa.types.is_temporal(kind):
        return _between('"', texts, '"')
    if pa.types.is_floating(kind) and pc.is_finite(array).false_count:
        words = pc.if_else(pc.is_nan(array), '"NaN"', pc.if_else(pc.less(array, 0), '"-Infinity"', '"Infinity"'))
        return pc.if_else(pc.is_finite(array), texts, words)
    return texts


def _between(before: str, texts: pa.Array, after: str) -> pa.Array:
    return pc.binary_join_element_wise(before, texts, after, "")


def _on_one_line(documents: pa.Array) -> pa.Array:
    """In JSON, a bare line break is only ever white space."""
    data = bytes(documents.buffers()[2] or b"")
    has_breaks = b"\n" in data or b"\r" in data
    return pc.replace_substring_regex(documents, r"[\r\n]", " ") if has_breaks else documents


def _iso_zoned_time(text: str) -> str:
    micros, offset = zoned_time(text)
    moment = (_EPOCH + timedelta(microseconds=micros)).replace(tzinfo=timezone(timedelta(milliseconds=offset)))
    return moment.timetz().isoformat("microseconds")


_SPELLINGS = {Unified.INTERVAL: iso_interval, Unified.ZONED_TIME: _iso_zoned_time}
