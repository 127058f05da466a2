"""Whole columns of text, put together and taken apart."""

import binascii

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def enclosed(before: str, texts: pa.Array, after: str) -> pa.Array:
    return pc.binary_join_element_wise(before, texts, after, "")


def doubling(quote: str, texts: pa.Array) -> pa.Array:
    return enclosed(quote, pc.replace_substring(texts, quote, quote * 2), quote)


def in_hex(values: pa.Array) -> pa.Array:
    filled = values.fill_null(b"")
    offsets = np.frombuffer(filled.buffers()[1], np.int32, len(filled) + 1, filled.offset * 4)
    digits = binascii.hexlify(memoryview(filled.buffers()[2] or b"")[offsets[0] : offsets[-1]])
    buffers = [None, pa.py_buffer((offsets - offsets[0]) * 2), pa.py_buffer(digits)]
    return pc.if_else(values.is_valid(), pa.Array.from_buffers(pa.string(), len(values), buffers), None)


def joined(lines: pa.Array, separator: str) -> bytes:
    return bytes(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), separator)[0].as_buffer())
