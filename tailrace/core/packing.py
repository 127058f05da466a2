"""Building blocks of binary formats, for a whole column at once. A matrix has a row of bytes for each value."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Matrix = NDArray[np.uint8]
Sizes = NDArray[np.int32]


def varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def prefixed_matrix(prefix: bytes, count: int, width: int) -> Matrix:
    matrix = np.empty((count, len(prefix) + width), dtype=np.uint8)
    for index, byte in enumerate(prefix):
        matrix[:, index] = byte
    return matrix


def varint_matrix(prefix: bytes, values: np.ndarray) -> tuple[Matrix, Sizes]:
    width = len(varint(int(values.max())))
    matrix = prefixed_matrix(prefix, len(values), width)
    sizes = np.full(len(values), len(prefix) + 1, dtype=np.int32)
    for index in range(len(prefix), len(prefix) + width - 1):
        more = values > 0x7F
        # Where more follows this sets the continuation bit; where none does, that bit is clear already.
        matrix[:, index] = values.astype(np.uint8) | more.view(np.uint8) * np.uint8(0x80)
        sizes += more
        values = values >> 7
    matrix[:, -1] = values
    return matrix, sizes


def from_matrix(matrix: Matrix, sizes: Sizes) -> pa.Array:
    """Keeps the first `sizes` bytes of each row."""
    count, width = matrix.shape
    data = matrix
    if sizes.min() < width:
        data = matrix[np.tri(width + 1, width, -1, dtype=np.bool_).take(sizes, axis=0)]
    offsets = np.zeros(count + 1, dtype=np.int32)
    np.cumsum(sizes, out=offsets[1:])
    return pa.Array.from_buffers(pa.binary(), count, [None, pa.py_buffer(offsets), pa.py_buffer(data.reshape(-1))])


def joined_rows(parts: Sequence[pa.Array | bytes], count: int) -> tuple[memoryview, Sizes]:
    """All rows end to end, and the offset at which each starts, with the total at the end. NULL takes no bytes."""
    merged: list[pa.Array | bytes] = []
    for part in parts:
        if merged and isinstance(part, bytes) and isinstance(merged[-1], bytes):
            merged[-1] += part
        else:
            merged.append(part)
    if isinstance(merged[0], bytes):
        merged[0] = pa.repeat(merged[0], count)
    _, offsets, data = pc.binary_join_element_wise(*merged, b"", null_handling="replace").buffers()
    return memoryview(data), np.frombuffer(offsets, dtype=np.int32, count=count + 1)
