"""Passes over a block of binlog events."""

from typing import Any

# It uses the processor's own instructions, which zlib does not.
from zlib_ng.zlib_ng import crc32


def first_damaged(data: bytes, starts: Any, ends: Any) -> int:
    """The first event whose checksum, which follows its end, is wrong. -1 if there is none."""
    for index in range(len(starts)):
        start, end = starts[index], ends[index]
        stored = data[end + 3]
        stored = stored << 24 | data[end + 2] << 16 | data[end + 1] << 8 | data[end]
        if crc32(data[start:end]) != stored:
            return index
    return -1


def match_maps(
    data: bytes, starts: Any, ends: Any, roles: Any, numbers: dict[bytes, int], in_use: dict[int, int], out: Any
) -> None:
    """Gives each row event the number of its table map, or -1. Maps are numbered by their bytes, less the table id.

    A role is 1 for a table map, 2 for a row event and 3 for the start of a transaction.
    """
    for index in range(len(starts)):
        role = roles[index]
        out[index] = -1
        if role == 3:
            in_use.clear()
        elif role:
            at = starts[index] + 19
            if at + 8 > ends[index]:
                raise ValueError("an event is too short for its table id")
            table_id = 0
            for place in range(6):
                table_id = table_id << 8 | data[at + place]
            if role == 1:
                in_use[table_id] = numbers.setdefault(data[at + 8 : ends[index]], len(numbers))
            else:
                out[index] = in_use.get(table_id, -1)
