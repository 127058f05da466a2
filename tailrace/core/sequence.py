"""`generation/high/low/ordinal`: the order of all writes to a key. The highest wins."""

import binascii
import time
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tailrace.core.batch import ChangeBatch, LogOrigin, Op

HEX_SECTIONS = r"^[0-9A-Fa-f]{1,16}(/[0-9A-Fa-f]{1,16}){0,3}$"
_SECTIONS = 4
_DIGITS = 16
_LENGTH = _SECTIONS * (_DIGITS + 1) - 1


def next_generation(*earlier: int | None) -> int:
    """Epoch milliseconds, unless a clock that ran ahead has already used a later one."""
    return max([time.time_ns() // 1_000_000, *(used + 1 for used in earlier if used is not None)])


def sequence_text(sections: Sequence[int]) -> str:
    return "/".join(f"{section:0{_DIGITS}x}" for section in sections)


def sequences(batch: ChangeBatch, generation: int) -> pa.Array | str:
    """Each row's sequence. Rows read from the table share one, below every log event of its generation."""
    high, low, ordinal = sections_after_generation(batch)
    if isinstance(ordinal, int):
        return sequence_text((generation, 0, 0, ordinal))
    return joined((generation, high, low, ordinal), len(batch))


def sections_after_generation(batch: ChangeBatch) -> Sequence[np.ndarray | int]:
    origin = batch.origin
    if isinstance(origin, LogOrigin):
        return origin.high, origin.low, origin.ordinal
    # The deletes of a repair or a sweep come in batches of their own.
    return 0, 0, int(batch.ops[0] == Op.READ)


def in_hex(parts: Sequence[np.ndarray | pa.Array | int], count: int) -> pa.Array:
    """Sixteen digits for each part, with nothing between."""
    words = np.empty((count, len(parts)), dtype=">u8")
    for index, part in enumerate(parts):
        words[:, index] = part
    offsets = np.arange(count + 1, dtype=np.int32) * (_DIGITS * len(parts))
    data = binascii.hexlify(words.tobytes())
    return pa.Array.from_buffers(pa.string(), count, [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def joined(parts: Sequence[np.ndarray | int], count: int) -> pa.Array:
    sections = np.empty((count, _SECTIONS), dtype=">u8")
    for index, section in enumerate(parts):
        sections[:, index] = section
    # One "/" after every eight bytes; each row then drops the one that follows it.
    text = np.frombuffer(binascii.hexlify(sections.tobytes(), b"/", 8) + b"/", dtype=np.uint8)
    data = np.ascontiguousarray(text.reshape(count, _LENGTH + 1)[:, :_LENGTH])
    offsets = np.arange(count + 1, dtype=np.int32) * _LENGTH
    return pa.Array.from_buffers(pa.string(), count, [None, pa.py_buffer(offsets), pa.py_buffer(data)])
