"""Avro's binary encoding, a column at a time, in an uncompressed container."""

import secrets
from collections.abc import Iterator
from typing import IO, Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.core.batch import Values
from tailrace.core.datastream.conversions import each_or_unconverted
from tailrace.core.datastream.dialect import Unified
from tailrace.core.packing import Matrix, Sizes, from_matrix, joined_rows, prefixed_matrix, varint, varint_matrix
from tailrace.destinations.files.cells import typed
from tailrace.destinations.files.formats.avro_arrays import array_encoder
from tailrace.destinations.files.formats.base import Choice, Events, Rows
from tailrace.destinations.files.formats.scratch import scratch_file
from tailrace.destinations.files.shape import Field, Shape

Part: TypeAlias = pa.Array | bytes

_FIRST_BRANCH = _END = b"\x00"
_SECOND_BRANCH = b"\x02"
_BLOCK_BYTES = 1 << 20


class Avro:
    suffix, media_type, always_has_remarks = ".avro", "application/avro", False

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._arrays = {field.name: array_encoder(field) for field in shape.fields if field.type.is_array}
        self._is_optional = {name: isinstance(kind, list) for name, kind in shape.dialect.metadata_fields}

    def cells(self, field: Field, values: Values) -> Values:
        if field.type.is_array:
            return each_or_unconverted(self._arrays[field.name], values, pa.binary())
        return typed(field, values)

    def rows(self, events: Events) -> Rows:
        return Rows(*joined_rows(list(self._parts(events)), events.count))

    def spool(self, *, has_remarks: bool) -> "_Container":
        return _Container(self._shape.avro_schema(has_remarks=has_remarks))

    def _parts(self, events: Events) -> Iterator[Part]:
        stamps = events.stamps
        for value in (stamps.uuids, events.read_millis, stamps.source_millis, *events.texts.values()):
            yield from _encoded(value, b"")
        yield _long(len(stamps.sort_keys))
        for key in stamps.sort_keys:
            is_text = isinstance(key, str) or (isinstance(key, pa.Array) and pa.types.is_string(key.type))
            yield from _encoded(key, _FIRST_BRANCH if is_text else _SECOND_BRANCH)
        yield _END
        for name, value in events.metadata.items():
            yield from _encoded(value, _SECOND_BRANCH if self._is_optional[name] else b"")
        for field in self._shape.fields:
            yield from _of_field(field, events.cells[field.name])
        if events.remarks is not None:
            yield from _encoded(events.remarks, _SECOND_BRANCH)


class _Container:
    def __init__(self, schema: bytes) -> None:
        self._file, self._sync = scratch_file(), secrets.token_bytes(16)
        header = [_long(2), *map(_counted, (b"avro.schema", schema, b"avro.codec", b"null")), _END]
        self._file.write(b"".join([b"Obj\x01", *header, self._sync]))

    def append(self, rows: Rows, first: int, end: int) -> None:
        while first < end:
            start = int(rows.offsets[first])
            cut = min(end, int(np.searchsorted(rows.offsets, start + _BLOCK_BYTES)))
            block = rows.data[start : rows.offsets[cut]]
            for piece in (_long(cut - first) + _long(len(block)), block, self._sync):
                self._file.write(piece)
            first = cut

    def finish(self) -> IO[bytes]:
        return self._file

    def discard(self) -> None:
        self._file.close()


def _long(value: int) -> bytes:
    return varint((value << 1) ^ (value >> 63))


def _counted(data: bytes) -> bytes:
    return _long(len(data)) + data


def _constant(value: Any, branch: bytes) -> bytes:
    if value is None:
        return _FIRST_BRANCH
    if isinstance(value, list):
        return branch + (_long(len(value)) if value else b"") + b"".join(_constant(each, b"") for each in value) + _END
    if isinstance(value, bool):
        return branch + bytes([value])
    return branch + (_counted(value.encode()) if isinstance(value, str) else _long(value))


def _of_field(field: Field, array: pa.Array) -> list[Part]:
    if field.type.is_array:
        return [_branches(array), array]
    parts = _encoded(array, _SECOND_BRANCH)
    # Its offset: the source keeps none.
    is_zoned = field.type.unified is Unified.ZONED_TIMESTAMP
    return [*parts, pc.if_else(array.is_valid(), _long(0), None)] if is_zoned else parts


def _encoded(value: Any, branch: bytes) -> list[Part]:
    """With a branch, a NULL is the union's first. With none, it takes no bytes."""
    if isinstance(value, Choice):
        return [pa.array([_constant(each, branch) for each in value.options], pa.binary()).take(value.picks)]
    if not isinstance(value, pa.Array):
        return [_constant(value, branch)]
    kind = value.type
    if pa.types.is_struct(kind):
        return [_branches(value), *(part for member in value.flatten() for part in _encoded(member, b""))]
    is_sized = pa.types.is_string(kind) or pa.types.is_binary(kind)
    matrix, sizes = _matrix(pc.binary_length(value) if is_sized else value, branch)
    if value.null_count:
        is_null = np.asarray(value.is_null())
        matrix[is_null, 0], sizes[is_null] = 0, len(branch)
    return [from_matrix(matrix, sizes), *([value.view(pa.binary())] if is_sized else [])]


def _branches(array: pa.Array) -> pa.Array:
    return pc.if_else(array.is_valid(), _SECOND_BRANCH, _FIRST_BRANCH)


def _matrix(array: pa.Array, branch: bytes) -> tuple[Matrix, Sizes]:
    kind, count = array.type, len(array)
    if pa.types.is_decimal(kind):
        whole = np.frombuffer(array.buffers()[1], np.uint8, count * kind.byte_width, array.offset * kind.byte_width)
        width = (10**kind.precision).bit_length() // 8 + 1
        fixed, branch = whole.reshape(count, -1)[:, width - 1 :: -1], branch + _long(width)
    elif pa.types.is_floating(kind):
        fixed = np.asarray(array.fill_null(0)).view(np.uint8).reshape(count, -1)
    elif pa.types.is_boolean(kind):
        fixed = np.asarray(array.fill_null(False)).view(np.uint8).reshape(count, 1)
    else:
        numbers = np.asarray(array.view(pa.int32() if kind.bit_width == 32 else pa.int64()).fill_null(0), np.int64)
        return varint_matrix(branch, ((numbers << 1) ^ (numbers >> 63)).view(np.uint64))
    matrix = prefixed_matrix(branch, count, fixed.shape[1])
    matrix[:, len(branch) :] = fixed
    return matrix, np.full(count, matrix.shape[1], np.int32)
