"""Copies stretches of a buffer into an array. It is optional: see `arrays`."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from numpy import zeros
from pyarrow import Array, py_buffer


def by_loop(const uint8_t[::1] data, const int32_t[:] starts, const int32_t[:] lengths, is_valid, as_type):
    cdef const uint8_t[:] flags = is_valid.view("u1")
    cdef Py_ssize_t row, count = len(starts), nulls = 0
    cdef int64_t size = 0
    for row in range(count):
        if not flags[row]:
            nulls += 1
        elif min(starts[row], lengths[row]) < 0 or <int64_t>starts[row] + lengths[row] > len(data):
            raise IndexError("a value lies outside its buffer")
        else:
            size += lengths[row]
    if size > INT32_MAX:
        raise ValueError("a column takes over 2 GB")
    bitmap = PyBytes_FromStringAndSize(NULL, count // 8 + 8)
    offsets = PyBytes_FromStringAndSize(NULL, 4 * (count + 1))
    values = PyBytes_FromStringAndSize(NULL, size)
    cdef uint8_t* bits = <uint8_t*>memset(PyBytes_AS_STRING(bitmap), 0, count // 8 + 8)
    cdef int32_t* ends = <int32_t*>PyBytes_AS_STRING(offsets)
    cdef char* out = PyBytes_AS_STRING(values)
    ends[0] = size = 0
    for row in range(count):
        if flags[row]:
            bits[row >> 3] |= 1 << (row & 7)
            if lengths[row]:
                memcpy(out + size, &data[starts[row]], lengths[row])
                size += lengths[row]
        ends[row + 1] = <int32_t>size
    buffers = [py_buffer(bitmap) if nulls else None, py_buffer(offsets), py_buffer(values)]
    return Array.from_buffers(as_type, count, buffers, nulls)


def numbers_by_loop(const uint8_t[::1] data, const int32_t[:] starts, is_valid, int width, str order, int skipping=0):
    cdef const uint8_t[:] flags = is_valid.view("u1")
    cdef bint is_big_endian = order == ">"
    cdef Py_ssize_t row, at, place, size = len(data)
    cdef uint64_t number
    numbers = zeros(len(starts), "u8")
    cdef uint64_t[::1] out = numbers
    cdef const uint8_t* first = &data[0] if size else NULL
    for row in range(len(starts)):
        if flags[row]:
            at = <Py_ssize_t>starts[row] + skipping
            if at < 0 or at + width > size:
                raise IndexError("a number lies outside its buffer")
            number = 0
            if is_big_endian:
                for place in range(width):
                    number = number << 8 | first[at + place]
            else:
                for place in range(width):
                    number = number << 8 | first[at + width - 1 - place]
            out[row] = number
    return numbers
