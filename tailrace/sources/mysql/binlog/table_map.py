"""A table map: the event ahead of a statement's rows, which says how each column is stored."""

from dataclasses import dataclass, field
from enum import IntEnum

from tailrace.sources.mysql.binlog.events import Bytes
from tailrace.sources.mysql.shape import Name


class Code(IntEnum):
    TINY = 1
    SHORT = 2
    LONG = 3
    FLOAT = 4
    DOUBLE = 5
    OLD_TIMESTAMP = 7
    LONGLONG = 8
    INT24 = 9
    DATE = 10
    OLD_TIME = 11
    OLD_DATETIME = 12
    YEAR = 13
    VARCHAR = 15
    BIT = 16
    TIMESTAMP = 17
    DATETIME = 18
    TIME = 19
    COMPRESSED_BLOB = 140
    COMPRESSED_VARCHAR = 141
    VECTOR = 242
    JSON = 245
    DECIMAL = 246
    ENUM = 247
    SET = 248
    BLOB = 252
    STRING = 254
    GEOMETRY = 255


INTEGERS = {
    Code.TINY: "tinyint",
    Code.SHORT: "smallint",
    Code.INT24: "mediumint",
    Code.LONG: "int",
    Code.LONGLONG: "bigint",
}
_FIXED_BYTES = {
    **dict.fromkeys((Code.TINY, Code.YEAR), 1),
    Code.SHORT: 2,
    **dict.fromkeys((Code.INT24, Code.DATE, Code.OLD_TIME), 3),
    **dict.fromkeys((Code.LONG, Code.OLD_TIMESTAMP), 4),
    **dict.fromkeys((Code.LONGLONG, Code.OLD_DATETIME), 8),
}
_WHOLE_SECONDS_BYTES = {Code.TIME: 3, Code.TIMESTAMP: 4, Code.DATETIME: 5}
_BLOBS = (Code.BLOB, Code.COMPRESSED_BLOB, Code.JSON, Code.GEOMETRY, Code.VECTOR)
_TEXTUAL = (Code.VARCHAR, Code.STRING, Code.BLOB, Code.COMPRESSED_BLOB, Code.COMPRESSED_VARCHAR, Code.VECTOR)
_NUMERIC = (*INTEGERS, Code.FLOAT, Code.DOUBLE, Code.DECIMAL, Code.YEAR)
# The optional fields that follow.
_SIGNS, _USUAL_COLLATION, _COLLATIONS, _NAMES, _SET_LABELS, _ENUM_LABELS = range(1, 7)
_USUAL_LABEL_COLLATION, _LABEL_COLLATIONS = 10, 11


@dataclass
class LoggedColumn:
    code: Code
    width: int
    """In bytes. If it is negative, that of a length ahead of the value."""
    length: int = 0
    scale: int = 0
    # Each of the rest is there only as binlog_row_metadata allows.
    name: str | None = None
    unsigned: bool | None = None
    collation: int | None = None
    labels: list[bytes] = field(default_factory=list)


def table_of(body: bytes) -> Name:
    return _name(Bytes(body))


def columns_of(body: bytes, *, is_mariadb: bool) -> list[LoggedColumn]:
    """Raises ValueError."""
    reader = Bytes(body)
    _name(reader)
    codes, facts = reader.counted(), Bytes(reader.counted())
    columns = [_column(Code(code), facts) for code in codes]
    if facts or not columns:
        raise ValueError("a table map's types and their sizes do not agree")
    reader.take((len(columns) + 7) // 8)
    while reader:
        _read_optional(reader.number(1), Bytes(reader.counted()), columns, is_mariadb=is_mariadb)
    return columns


def _name(reader: Bytes) -> Name:
    database, table = (reader.take(reader.number(1) + 1)[:-1].decode() for _ in range(2))
    return database, table


def _column(code: Code, facts: Bytes) -> LoggedColumn:
    if code in _FIXED_BYTES:
        return LoggedColumn(code, _FIXED_BYTES[code])
    first = facts.number(1)
    if code in (Code.FLOAT, Code.DOUBLE):
        return LoggedColumn(code, 4 if code is Code.FLOAT else 8)
    if code in _WHOLE_SECONDS_BYTES and first <= 6:
        return LoggedColumn(code, _WHOLE_SECONDS_BYTES[code] + (first + 1) // 2, first)
    if code in _BLOBS and 1 <= first <= 4:
        return LoggedColumn(code, -first)
    second = facts.number(1)
    if code in (Code.VARCHAR, Code.COMPRESSED_VARCHAR):
        return LoggedColumn(code, -2 if second else -1, first | second << 8)
    if code is Code.BIT and 0 < second * 8 + first <= 64:
        return LoggedColumn(code, second + bool(first), second * 8 + first)
    if code is Code.DECIMAL and second <= first and first:
        return LoggedColumn(code, _decimal_bytes(first - second) + _decimal_bytes(second), first, second)
    if code is Code.STRING and first in (Code.ENUM, Code.SET) and 1 <= second <= 8:
        return LoggedColumn(Code(first), second)
    if code is Code.STRING and first | 0x30 == Code.STRING:
        # Two bits of its real type hold, inverted, the top of its length.
        length = second | (~first & 0x30) << 4
        return LoggedColumn(code, -2 if length > 255 else -1, length)
    raise ValueError(f"a table map gives a {code.name} column a size that it cannot have")


def _decimal_bytes(digits: int) -> int:
    return digits // 9 * 4 + (digits % 9 + 1) // 2


def _read_optional(kind: int, reader: Bytes, columns: list[LoggedColumn], *, is_mariadb: bool) -> None:
    def having(*codes: Code) -> list[LoggedColumn]:
        return [column for column in columns if column.code in codes]

    if kind == _SIGNS:
        signs = reader.rest()
        for index, column in enumerate(having(*_NUMERIC)[: 8 * len(signs)]):
            column.unsigned = bool(signs[index // 8] & 0x80 >> index % 8)
    elif kind == _NAMES:
        for column in columns:
            column.name = reader.counted().decode()
    elif kind in (_SET_LABELS, _ENUM_LABELS):
        for column in having(Code.SET if kind == _SET_LABELS else Code.ENUM):
            column.labels = [reader.counted() for _ in range(reader.packed())]
    elif kind in (_USUAL_COLLATION, _COLLATIONS):
        textual = having(*_TEXTUAL, *([Code.GEOMETRY] if is_mariadb else []))
        _read_collations(reader, textual, has_usual=kind == _USUAL_COLLATION)
    elif kind in (_USUAL_LABEL_COLLATION, _LABEL_COLLATIONS):
        _read_collations(reader, having(Code.ENUM, Code.SET), has_usual=kind == _USUAL_LABEL_COLLATION)


def _read_collations(reader: Bytes, columns: list[LoggedColumn], *, has_usual: bool) -> None:
    usual = reader.packed() if has_usual else None
    for column in columns:
        column.collation = usual or reader.packed()
    while has_usual and reader:
        index, collation = reader.packed(), reader.packed()
        if index >= len(columns):
            raise ValueError("a table map gives a collation to a column that it lacks")
        columns[index].collation = collation
