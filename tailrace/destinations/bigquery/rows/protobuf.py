"""Protobuf's wire format, written a column at a time. A NULL is a field left out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tailrace.core.batch import Mask
from tailrace.core.packing import from_matrix, prefixed_matrix, varint, varint_matrix

_VARINT, _FIXED64, _DELIMITED = 0, 1, 2


@dataclass(frozen=True)
class Encoded:
    """Each row's bytes are its items of `parts`, one after another. Plain bytes are the same for every row."""

    parts: Sequence[pa.Array | bytes]
    sizes: NDArray[np.int32] | int


def _tag(number: int, wire_type: int) -> bytes:
    return varint(number << 3 | wire_type)


def delimited_header(number: int, size: int) -> bytes:
    return _tag(number, _DELIMITED) + varint(size)


def constant(encoded: bytes) -> Encoded:
    return Encoded([encoded], len(encoded))


def constant_text(number: int, value: str) -> Encoded:
    return constant(delimited_header(number, len(value.encode())) + value.encode())


def constant_integer(number: int, value: int) -> Encoded:
    return constant(_tag(number, _VARINT) + varint(value % 2**64))


def integers(number: int, array: pa.Array) -> Encoded:
    values = np.asarray(array.cast(pa.int64()).fill_null(0)).view(np.uint64)
    return _varints(_tag(number, _VARINT), values, _validity(array))


def doubles(number: int, array: pa.Array) -> Encoded:
    tag = _tag(number, _FIXED64)
    matrix = prefixed_matrix(tag, len(array), 8)
    matrix[:, len(tag) :] = np.asarray(array.fill_null(0.0), dtype="<f8").view(np.uint8).reshape(-1, 8)
    return _from_matrix(matrix, np.full(len(array), matrix.shape[1], dtype=np.int32), _validity(array))


def strings(number: int, array: pa.Array) -> Encoded:
    sizes = np.asarray(pc.binary_length(array).fill_null(0))
    header = _varints(_tag(number, _DELIMITED), sizes, _validity(array))
    return Encoded([*header.parts, array.view(pa.binary())], header.sizes + sizes)


def text(number: int, value: pa.Array | str) -> Encoded:
    return constant_text(number, value) if isinstance(value, str) else strings(number, value)


def choice(number: int, texts: Sequence[str], picks: NDArray[np.uint8]) -> Encoded:
    """A string field that holds one of a few values."""
    options = [constant_text(number, each) for each in texts]
    if picks.min() == picks.max():
        return options[int(picks[0])]
    sizes = np.array([option.sizes for option in options], dtype=np.int32)
    return Encoded([pa.array([option.parts[0] for option in options], pa.binary()).take(picks)], sizes[picks])


def message(number: int, fields: Iterable[Encoded]) -> Encoded:
    parts: list[pa.Array | bytes] = []
    sizes: NDArray[np.int32] | int = 0
    for field in fields:
        parts += field.parts
        sizes = sizes + field.sizes
    if isinstance(sizes, int):
        header = constant(delimited_header(number, sizes))
    else:
        header = _varints(_tag(number, _DELIMITED), sizes, None)
    return Encoded([*header.parts, *parts], header.sizes + sizes)


def _validity(array: pa.Array) -> Mask | None:
    return np.asarray(array.is_valid()) if array.null_count else None


def _varints(tag: bytes, values: np.ndarray, valid: Mask | None) -> Encoded:
    return _from_matrix(*varint_matrix(tag, values), valid)


def _from_matrix(matrix: NDArray[np.uint8], sizes: NDArray[np.int32], valid: Mask | None) -> Encoded:
    if valid is not None:
        sizes *= valid
    return Encoded([from_matrix(matrix, sizes)], sizes)
