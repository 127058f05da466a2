"""Which of a table map's columns is which. No value is ever read by a guess."""

from collections.abc import Sequence
from dataclasses import dataclass

from tailrace.sources.mysql.binlog.table_map import INTEGERS, Code, LoggedColumn
from tailrace.sources.mysql.charsets import Charsets
from tailrace.sources.mysql.shape import Shape
from tailrace.sources.mysql.types import ColumnType

_LONG_VALUES = (Code.BLOB, Code.COMPRESSED_BLOB)
_CODES = {
    **{name: (code,) for code, name in INTEGERS.items()},
    **dict.fromkeys(("char", "binary", "uuid", "inet4", "inet6"), (Code.STRING,)),
    **dict.fromkeys(("varchar", "varbinary"), (Code.VARCHAR, Code.COMPRESSED_VARCHAR)),
    **{name.lower(): (Code[name], Code[f"OLD_{name}"]) for name in ("TIME", "DATETIME", "TIMESTAMP")},
    **dict.fromkeys(("text", "bytes"), _LONG_VALUES),
    **{name.lower(): (Code[name],) for name in ("FLOAT", "DOUBLE", "DECIMAL", "BIT", "ENUM", "SET", "YEAR", "DATE")},
    "json": (Code.JSON,),
    "geometry": (Code.GEOMETRY,),
    "vector": (Code.VECTOR, Code.VARCHAR),
}
_SIZED = ("decimal", "bit", "binary", "time", "datetime", "timestamp")


@dataclass(frozen=True)
class Placed:
    index: int
    logged: LoggedColumn
    type: ColumnType


Layout = dict[str, Placed]


def by_order(logged: Sequence[LoggedColumn], shape: Shape, charsets: Charsets) -> Layout | None:
    """None unless all that the map says agrees with the shape."""
    hashes = logged[len(shape.columns) :]
    most_hashes = sum(map(shape.may_be_hashed, shape.keys))
    if (
        len(logged) < len(shape.columns)
        or len(hashes) > most_hashes
        or any(each.code is not Code.LONGLONG for each in hashes)
    ):
        return None
    layout = {}
    for index, (theirs, ours) in enumerate(zip(logged, shape.columns, strict=False)):
        if theirs.name not in (None, ours.name) or not _agrees(theirs, ours.type, charsets):
            return None
        layout[ours.name] = Placed(index, theirs, ours.type)
    return layout


def by_name(logged: Sequence[LoggedColumn], shape: Shape, charsets: Charsets) -> Layout | None:
    """For a map that describes itself, as binlog_row_metadata=FULL has it. Columns that it lacks are left out."""
    layout = {}
    for index, theirs in enumerate(logged):
        if theirs.name is None:
            return None
        if ours := shape.column(theirs.name):
            if (column_type := _as_logged(theirs, ours.type, charsets)) is None:
                return None
            layout[ours.name] = Placed(index, theirs, column_type)
    return layout


def _has_code(logged: LoggedColumn, column_type: ColumnType) -> bool:
    is_text = column_type.name == "json" and column_type.charset
    return logged.code in (_LONG_VALUES if is_text else _CODES.get(column_type.name) or _CODES[column_type.family])


def _agrees(logged: LoggedColumn, column_type: ColumnType, charsets: Charsets) -> bool:
    if column_type.name in _SIZED and (logged.length, logged.scale) != (column_type.length, column_type.scale):
        return False
    if logged.code in INTEGERS and logged.unsigned not in (None, column_type.unsigned):
        return False
    if logged.labels and len(logged.labels) != len(column_type.labels):
        return False
    is_textual = logged.collation is not None and column_type.family in ("text", "bytes")
    if is_textual and charsets.of_collation(logged.collation or 0) != (column_type.charset or "binary"):
        return False
    return _has_code(logged, column_type)


def _as_logged(logged: LoggedColumn, today: ColumnType, charsets: Charsets) -> ColumnType | None:
    """The type that it had then. None if its values were of another kind."""
    if today.family == "integer" and logged.code in INTEGERS:
        then = ColumnType(name=INTEGERS[logged.code], unsigned=bool(logged.unsigned))
        return then if today.exceeds_int64 or not then.exceeds_int64 else None
    if today.charset and logged.collation and (today.family == "text" or _has_code(logged, today)):
        charset = charsets.of_collation(logged.collation)
        is_text = charset != "binary" and (logged.code in (Code.ENUM, Code.SET)) == bool(today.labels)
        return today.model_copy(update={"charset": charset}) if is_text else None
    return today if _agrees(logged, today, charsets) else None
