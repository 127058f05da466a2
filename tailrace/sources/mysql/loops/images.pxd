import cython

@cython.final
cdef class Walker:
    cdef const unsigned char[::1] data
    cdef const long long[::1] starts, ends, widths, json_bits
    cdef long long json_bytes, event, at, end, row, image, bitmap
    cdef bint has_diffs

    @cython.locals(most=cython.longlong, count=cython.longlong, image=cython.longlong)
    cpdef long long walk(self, long long[::1] facts, int[::1] value_starts, int[::1] lengths, unsigned char[::1] states)

    @cython.locals(at=cython.longlong, kind=cython.int, columns=cython.longlong)
    cdef void _open(self)

    @cython.locals(present=cython.longlong, column=cython.longlong)
    cdef long long _count(self, long long bitmap)

    @cython.locals(
        columns=cython.longlong, bitmap=cython.longlong, at=cython.longlong, diffs=cython.longlong,
        nulls=cython.longlong, present=cython.longlong, column=cython.longlong, length=cython.longlong,
        state=cython.int, width=cython.longlong, index=cython.longlong, bit=cython.longlong,
    )
    cdef void _image(
        self, bint is_after, long long place, long long step, int[::1] value_starts, int[::1] lengths,
        unsigned char[::1] states,
    )
