"""MySQL's names and types, and which type holds each column."""

import re
from collections.abc import Sequence
from functools import lru_cache

from tailrace.core.schema import Column, Kind, TableSchema
from tailrace.destinations.sql.names import Naming
from tailrace.destinations.sql.source_types import declared
from tailrace.destinations.sql.types import Family, SqlType, integer

NAMING = Naming(
    # A table's file is named after it, with up to five bytes for a character that is not plain.
    fits=lambda name: len(name) <= 64 and len(re.sub(r"\W", "@0000", name, flags=re.ASCII)) <= 240,
    forbidden=r"[\0\U00010000-\U0010ffff]|\s\Z",
    reserved_columns="(?i:db_(row_id|trx_id|roll_ptr)|fts_doc_id)",
    reserved_schemas="(?i:mysql|sys|(information|performance)_schema)",
    # Whether the names of tables have a case depends on the server's file system.
    fold=lambda name: name.replace("İ", "i").casefold(),
    most_key_columns=15,
)
_INTEGERS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
_ROOM = {"tiny": 2**8 - 1, "": 2**16 - 1, "medium": 2**24 - 1, "long": 2**32 - 1}
_TIMES = {"time": Family.TIME, "datetime": Family.DATETIME, "timestamp": Family.TIMESTAMP}
_LONGEST = {"char": 255, "varchar": 16_383, "binary": 255, "varbinary": 65_000}
_ALIASES = {"integer": "int", "bool": "tinyint", "boolean": "tinyint", "numeric": "decimal"}
_SPELLING = re.compile(r"([a-z]+) ?(?:\( ?(\d{1,5}) ?(?:, ?(\d{1,2}) ?)?\))?( unsigned)?", re.ASCII)
_BY_KIND = {
    Kind.BOOL: "tinyint",
    Kind.INT64: "bigint",
    Kind.FLOAT64: "double",
    Kind.BYTES: "longblob",
    Kind.DATE: "date",
    Kind.TIME: "time(6)",
    Kind.DATETIME: "datetime(6)",
    Kind.TIMESTAMP: "datetime(6)",
    Kind.JSON: "json",
}
_OF_POSTGRESQL = {"smallint": "smallint", "integer": "int", "real": "float"}
# Text of another character set can take more bytes as UTF-8.
_OF_MYSQL = {"tinytext": "text", "text": "mediumtext", "mediumtext": "longtext", "year": "smallint"}
_OF_MYSQL |= dict.fromkeys(("float", "float unsigned"), "float")
_SIZED = {"char": "varchar", "character": "varchar", "character varying": "varchar", "binary": "varbinary"}
_UUID_LENGTH, _LABEL_LENGTH = 36, 255
_MOST_KEY_BYTES, _MOST_ROW_BYTES, _MOST_LONG_COLUMNS = 3072, 65_000, 196
# InnoDB's limits, less room for Tailrace's own columns.
_KEY_BYTES, _ROW_BYTES, _PAGE_BYTES = _MOST_KEY_BYTES - 72, 60_000, 7000
_FIXED_BYTES, _POINTER_BYTES, _LONGEST_IN_PAGE = 32, 41, 255


@lru_cache(maxsize=1024)
def parse_type(text: str) -> SqlType:
    """Raises ValueError. Nothing of the text itself reaches a statement."""
    parts = _SPELLING.fullmatch(" ".join(text.lower().split()))
    name, size, scale, unsigned = parts.groups() if parts else ("", None, None, None)
    name = _ALIASES.get(name, name)
    if name in _INTEGERS and not scale:
        return integer(name + (unsigned or ""), _INTEGERS[name], is_signed=not unsigned)
    if not unsigned and (found := _sized(name, int(size), scale) if size else _plain(name)):
        return found
    raise ValueError("must be a MySQL number, text, binary, time or JSON type, such as decimal(12, 2) or varchar(100)")


def _plain(name: str) -> SqlType | None:
    if name[-4:] in ("text", "blob") and name[:-4] in _ROOM:
        return SqlType(name, Family.TEXT if name.endswith("text") else Family.BYTES, most_bytes=_ROOM[name[:-4]])
    if name in ("float", "double"):
        return SqlType(name, Family.FLOAT, is_single=name == "float")
    if name in ("date", "json"):
        return SqlType(name, Family(name), is_parsed=name == "json")
    return _sized(name, 0, None) if name in _TIMES else None


def _sized(name: str, size: int, scale: str | None) -> SqlType | None:
    if name == "decimal" and 1 <= size <= 65 and (places := int(scale or 0)) <= min(30, size):
        return SqlType(f"decimal({size},{places})", Family.DECIMAL, whole_digits=size - places, places=places)
    if name in _TIMES and size <= 6 and not scale:
        bounds = (1, 2**31 - 1) if name == "timestamp" else None
        return SqlType(f"{name}({size})" if size else name, _TIMES[name], bounds=bounds, places=size)
    if scale or not 1 <= size <= _LONGEST.get(name, 0):
        return None
    if name.endswith("char"):
        return SqlType(f"{name}({size})", Family.TEXT, length=size, trims_spaces=name == "char")
    return SqlType(f"{name}({size})", Family.BYTES, most_bytes=size, is_padded=name == "binary")


def natural_type(column: Column, source: str) -> SqlType:
    """Before the limits of a key and of a row."""
    if column.mask == "hash":
        return parse_type("longtext")
    (name, size), kind = declared(column), column.kind
    if column.compares_as in ("uuid", "label"):
        return parse_type(f"varchar({_UUID_LENGTH if column.compares_as == 'uuid' else _LABEL_LENGTH})")
    own = f"{_SIZED[name]}({size})" if name in _SIZED else column.source_type
    if source == "mysql":
        own = _OF_MYSQL.get(name, own)
    elif name not in _SIZED:
        own = _OF_POSTGRESQL.get(name, "")
    try:
        found = parse_type(own)
    except ValueError:
        pass
    else:
        # A float that is in a key comes as text.
        if kind is not Kind.STRING or found.family in (Family.TEXT, Family.TIME):
            return found
    return _decimal_type(column) if kind is Kind.DECIMAL else parse_type(_BY_KIND.get(kind, "longtext"))


def _decimal_type(column: Column) -> SqlType:
    if column.precision is None:
        return parse_type("decimal(65,30)")
    places, whole = max(0, column.scale or 0), max(0, column.precision - (column.scale or 0))
    return _sized("decimal", whole + places, str(places)) or parse_type("longtext")


def within_limits(table: TableSchema, types: dict[str, SqlType]) -> dict[str, SqlType]:
    """A key's texts share the room that an index has. Other texts leave the row once that is full."""
    chosen = {column.name for column in table.columns if column.output_type}
    fitted, room = dict(types), _KEY_BYTES
    for left, name in enumerate(sorted(table.key, key=lambda name: (name not in chosen, _bytes(types[name])))):
        share = max(4, room // (len(table.key) - left))
        if name not in chosen and _bytes(types[name]) > share:
            is_text = types[name].family is Family.TEXT
            fitted[name] = parse_type(f"varchar({share // 4})" if is_text else f"varbinary({share})")
        room -= _bytes(fitted[name])
    row_room, page_room = _ROW_BYTES - _KEY_BYTES, _PAGE_BYTES - _POINTER_BYTES * len(types)
    for name, found in types.items():
        if name not in table.key and found.text.startswith("var"):
            size = _bytes(found)
            in_page = max(0, size - _POINTER_BYTES) if size <= _LONGEST_IN_PAGE else 0
            if name in chosen or (size <= row_room and in_page <= max(0, page_room)):
                row_room, page_room = row_room - size, page_room - in_page
            else:
                fitted[name] = parse_type("text" if found.family is Family.TEXT else "blob")
    return fitted


def overflow(types: Sequence[SqlType], key: Sequence[SqlType]) -> str | None:
    if sum(_bytes(each) for each in key if each.text.startswith("var")) > _MOST_KEY_BYTES:
        return f"a key of over {_MOST_KEY_BYTES:,} bytes"
    if sum(_bytes(each) for each in types if each.text.startswith("var")) > _MOST_ROW_BYTES:
        return f"rows of over {_MOST_ROW_BYTES:,} bytes"
    if sum(_bytes(each) >= _POINTER_BYTES or each.family is Family.JSON for each in types) > _MOST_LONG_COLUMNS:
        return f"over {_MOST_LONG_COLUMNS} columns of text"
    return None


def _bytes(found: SqlType) -> int:
    return found.most_bytes or 4 * (found.length or 0) or _FIXED_BYTES
