import cython

@cython.locals(index=cython.longlong, start=cython.longlong, end=cython.longlong, stored=cython.longlong)
cpdef long long first_damaged(bytes data, const long long[::1] starts, const long long[::1] ends) except -2

@cython.locals(index=cython.longlong, role=cython.int, at=cython.longlong, table_id=cython.longlong, place=cython.int)
cpdef match_maps(
    bytes data, const long long[::1] starts, const long long[::1] ends, const unsigned char[::1] roles,
    dict numbers, dict in_use, long long[::1] out,
)
