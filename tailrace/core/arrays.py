"""Arrow arrays at a low cost for each call, which is what counts when a log is spread over many tables."""

from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike, NDArray

_arrow_type_of = cache(pa.from_numpy_dtype)
_cast_to = cache(pc.CastOptions.safe)
_CAST, _TAKE = pc.get_function("cast"), pc.get_function("array_take")


def at_every_offset(data: Any, dtype: DTypeLike) -> NDArray[Any]:
    """A view in which item n is the number that starts at byte n."""
    return np.ndarray((len(data) - np.dtype(dtype).itemsize + 1,), dtype, data, strides=(1,))


def cast(array: pa.Array, as_type: pa.DataType) -> pa.Array:
    return array if array.type == as_type else _CAST.call([array], _cast_to(as_type))


def taken(array: pa.Array, rows: NDArray[Any]) -> pa.Array:
    return _TAKE.call([array, from_numbers(rows)])


def from_numbers(
    numbers: NDArray[Any], is_valid: NDArray[np.bool_] | None = None, as_type: pa.DataType | None = None
) -> pa.Array:
    bitmap = None if is_valid is None or is_valid.all() else pa.py_buffer(np.packbits(is_valid, bitorder="little"))
    buffers = [bitmap, pa.py_buffer(np.ascontiguousarray(numbers))]
    return pa.Array.from_buffers(as_type or _arrow_type_of(numbers.dtype), len(numbers), buffers)


def by_taking(
    data: Any, starts: NDArray[np.int32], lengths: NDArray[np.int32], is_valid: NDArray[np.bool_], as_type: pa.DataType
) -> pa.Array:
    """Stretches of `data` as strings or bytes."""
    lengths = lengths * is_valid
    # An array over the data itself, whose odd items are the values.
    offsets = np.empty(2 * len(starts) + 2, dtype=np.int32)
    offsets[1:-1:2], offsets[2:-1:2] = starts, starts + lengths
    # Arrow sizes its output by the mean item, so the ends say how much there really is.
    offsets[0], offsets[-1] = 0, min(2 * int(lengths.sum()), len(data))
    spans = pa.Array.from_buffers(as_type, len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)])
    return spans.take(from_numbers(np.arange(1, 2 * len(starts), 2), is_valid))


def numbers_by_indexing(
    data: Any, starts: NDArray[np.int32], is_valid: NDArray[np.bool_], width: int, order: str, skipping: int = 0
) -> NDArray[np.uint64]:
    """Unsigned numbers of up to eight bytes, and 0 where there is none. `order` is < or >."""
    padded = np.zeros((len(starts), 8), np.uint8)
    if is_valid.any():
        found = sliding_window_view(np.frombuffer(data, np.uint8), width)[starts[is_valid] + skipping]
        padded[is_valid, :width] = found[:, ::-1] if order == ">" else found
    return padded.view("<u8").ravel()


try:
    from tailrace.core.gathering_loop import by_loop as gathered
    from tailrace.core.gathering_loop import numbers_by_loop as numbers_at
except ModuleNotFoundError:
    gathered, numbers_at = by_taking, numbers_by_indexing

__all__ = ["at_every_offset", "cast", "from_numbers", "gathered", "numbers_at", "taken"]
