"""The log's dates and times. Those of today's formats are big-endian, and end in up to three bytes of fraction."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tailrace.core.batch import Indices, Mask, Values
from tailrace.sources.mysql.binlog.table_map import Code, LoggedColumn
from tailrace.sources.mysql.values import nullable

Numbers = Callable[[int, str, int], NDArray[np.uint64]]
"""Takes a width, a byte order, and how many bytes to skip."""


def moments(numbers: Numbers, logged: LoggedColumn, is_valid: Mask, as_type: pa.DataType) -> Values:
    """What is no day of the calendar, such as 0000-00-00, is left unconverted."""
    whole_bytes = logged.width - (logged.length + 1) // 2
    order = ">" if logged.code in (Code.TIMESTAMP, Code.DATETIME) else "<"
    whole = numbers(whole_bytes, order, 0).view(np.int64)
    micros = np.zeros_like(whole)
    if fraction_bytes := logged.width - whole_bytes:
        micros = numbers(fraction_bytes, ">", whole_bytes).view(np.int64) * 100 ** (3 - fraction_bytes)
    if logged.code in (Code.TIMESTAMP, Code.OLD_TIMESTAMP):
        parts, counts = [np.zeros_like(whole)] * 6, whole * 1_000_000 + micros
        is_real = counts > 0
    else:
        year, month, day, hour, minute, second = parts = _parts(whole, logged.code)
        months = ((year - 1970) * 12 + month - 1).view("M8[M]")
        first, following = (each.astype("M8[D]").view(np.int64) for each in (months, months + 1))
        is_real = (year > 0) & (year < 10_000) & (month > 0) & (month < 13) & (day > 0) & (day <= following - first)
        counts = first + day - 1
        if logged.code is not Code.DATE:
            counts = (counts * 86_400 + hour * 3600 + minute * 60 + second) * 1_000_000 + micros
    array = nullable(counts.astype(np.int32) if logged.code is Code.DATE else counts, is_valid & is_real, as_type)
    if not (is_odd := is_valid & ~is_real).any():
        return Values(array)
    texts = _joined("-", *(_digits(part, size) for part, size in zip(parts, (4, 2, 2), strict=False)))
    if logged.code is not Code.DATE:
        texts = _joined(" ", texts, _clock(parts[3], parts[4], parts[5], micros, logged.length))
    return Values(array, pc.if_else(is_odd, texts, None))


def durations(numbers: Numbers, logged: LoggedColumn, is_valid: Mask) -> pa.Array:
    """As the server's text."""
    if logged.code is Code.OLD_TIME:
        signed = (numbers(3, "<", 0) << np.uint64(40)).view(np.int64) >> 40
        size = abs(signed)
        clock = _clock(size // 10_000, size // 100 % 100, size % 100, size, 0)
    else:
        # The whole of it, fraction and all, is one signed number.
        signed = numbers(logged.width, ">", 0).view(np.int64) - (1 << 8 * logged.width - 1)
        fraction_bytes = logged.width - 3
        size, fraction = np.divmod(abs(signed), 1 << 8 * fraction_bytes)
        micros = fraction * 100 ** (3 - fraction_bytes)
        clock = _clock(size >> 12 & 1023, size >> 6 & 63, size & 63, micros, logged.length)
    return pc.if_else(is_valid, _joined("", pc.if_else(signed < 0, "-", ""), clock), None)


def _parts(whole: Indices, code: Code) -> list[Indices]:
    if code is Code.DATE:
        return [whole >> 9, whole >> 5 & 15, whole & 31, *[np.zeros_like(whole)] * 3]
    if code is Code.OLD_DATETIME:
        return [whole // 10**10, *(whole // 10**power % 100 for power in (8, 6, 4, 2, 0))]
    year, month = np.divmod(whole >> 22 & 0x1FFFF, 13)
    return [year, month, whole >> 17 & 31, whole >> 12 & 31, whole >> 6 & 63, whole & 63]


def _clock(hours: Indices, minutes: Indices, seconds: Indices, micros: Indices, digits: int) -> pa.Array:
    text = _joined(":", *(_digits(part, 2) for part in (hours, minutes, seconds)))
    return _joined(".", text, _digits(micros // 10 ** (6 - digits), digits)) if digits else text


def _digits(numbers: Indices, least: int) -> pa.Array:
    return pc.ascii_lpad(pa.array(numbers).cast(pa.string()), least, "0")


def _joined(separator: str, *parts: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*parts, separator)
