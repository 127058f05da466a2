"""A column's definition, in any of the spellings that servers take."""

import re
from dataclasses import dataclass

from tailrace.sources.mysql.shape import ShapeColumn
from tailrace.sources.mysql.sql.tokens import Cursor, Dialect, Sort, UnreadableError
from tailrace.sources.mysql.types import BLOBS, FAMILIES, INTEGER_BYTES, TEXTS, ColumnType

# Longer phrases come before those that they begin with.
_NATIONAL = {
    **dict.fromkeys(("NATIONAL CHAR VARYING", "NATIONAL CHARACTER VARYING", "NATIONAL VARCHAR"), "varchar"),
    **dict.fromkeys(("NCHAR VARCHAR", "NCHAR VARYING", "NVARCHAR"), "varchar"),
    **dict.fromkeys(("NATIONAL CHAR", "NATIONAL CHARACTER", "NCHAR"), "char"),
}
_SYNONYMS = {
    **_NATIONAL,
    **dict.fromkeys(("CHAR VARYING", "CHARACTER VARYING", "VARCHARACTER"), "varchar"),
    "CHARACTER": "char",
    "LONG VARBINARY": "mediumblob",
    **dict.fromkeys(("LONG VARCHAR", "LONG CHAR VARYING", "LONG"), "mediumtext"),
    **dict.fromkeys(("BOOL", "BOOLEAN", "INT1"), "tinyint"),
    "INT2": "smallint",
    **dict.fromkeys(("INT3", "MIDDLEINT"), "mediumint"),
    **dict.fromkeys(("INT4", "INTEGER"), "int"),
    **dict.fromkeys(("INT8", "SERIAL"), "bigint"),
    **dict.fromkeys(("DEC", "NUMERIC", "FIXED"), "decimal"),
    "FLOAT4": "float",
    **dict.fromkeys(("DOUBLE PRECISION", "FLOAT8", "REAL"), "double"),
    "GEOMCOLLECTION": "geometrycollection",
}
_AS_BYTES = {"char": "binary", "varchar": "varbinary"} | dict(zip(TEXTS, BLOBS, strict=True))
_CHARSET_WORDS = {"ASCII": "latin1", "UNICODE": "ucs2", "BYTE": "binary"}
_DEFAULT_LENGTHS = {"char": 1, "binary": 1, "bit": 1, "decimal": 10, "vector": 2048}
_FLOAT_BITS = 24
_PHRASES = (
    *("NOT NULL", "NULL", "DEFAULT NULL", "DEFAULT", "AUTO_INCREMENT", "SERIAL", "AS", "UNSIGNED", "ZEROFILL"),
    *("PRIMARY KEY", "UNIQUE KEY", "UNIQUE", "KEY", "CHARACTER SET", "CHAR SET", "CHARSET", "COLLATE", *_CHARSET_WORDS),
    *("COMMENT", "FIRST", "AFTER", "CHECK", "REFERENCES", "SET NULL", "SET DEFAULT", "CONSTRAINT"),
)


@dataclass
class Definition:
    column: ShapeColumn
    is_filled: bool = False
    """Whether rows that are there get a value in it."""
    is_computed: bool = False
    key: str | None = None
    is_first: bool = False
    after: str | None = None
    reference: Cursor | None = None


def charset_of(name: str) -> str:
    """Of a character set or a collation. Empty for one of MariaDB's collations that suit several."""
    charset = name.lower().partition("_")[0]
    return {"utf8": "utf8mb3", "uca1400": "", "default": ""}.get(charset, charset)


def read_column(cursor: Cursor, table_charset: str, dialect: Dialect) -> Definition:
    name = cursor.dotted()[-1]
    spelling = cursor.take(*_SYNONYMS)
    type_name = _SYNONYMS.get(spelling) or cursor.dotted()[-1].lower()
    if type_name not in FAMILIES or dialect.is_foreign:
        raise UnreadableError
    if spelling == "REAL" and dialect.real_is_float:
        type_name = "float"
    arguments, said = cursor.bracketed(), {spelling} & {"SERIAL"}
    definition, comment = Definition(ShapeColumn(name=name, type=ColumnType(name=type_name))), None
    charset, collation = "utf8mb3" if spelling in _NATIONAL else "utf8mb4" if type_name == "json" else "", None
    while cursor:
        said.add(phrase := cursor.take(*_PHRASES))
        if phrase in ("CHARACTER SET", "CHAR SET", "CHARSET", "COLLATE"):
            charset = charset_of(collation := cursor.name().lower()) or charset
        elif phrase in _CHARSET_WORDS and cursor.peek() != "(":
            charset = _CHARSET_WORDS[phrase]
        elif phrase == "COMMENT":
            comment = cursor.name()
        elif phrase == "AFTER":
            definition.after = cursor.name()
        elif phrase == "CHECK":
            checked = [token.text.lower() for each in cursor.bracketed() for token in each.tokens]
            # That is all that MariaDB's JSON is.
            if dialect.is_mariadb and type_name == "longtext" and checked == ["json_valid", "(", name.lower(), ")"]:
                type_name = "json"
        elif phrase == "REFERENCES":
            definition.reference = cursor.copy()
            cursor.dotted()
        elif phrase in ("DEFAULT", ""):
            cursor.skip()
    if type_name == "json" and not dialect.is_mariadb:
        charset = ""
    elif FAMILIES[type_name] in ("text", "json", "enum", "set"):
        charset = charset or table_charset
    is_unsigned = bool(said & {"UNSIGNED", "ZEROFILL"}) or spelling == "SERIAL"
    is_primary, is_counted = bool(said & {"PRIMARY KEY", "KEY"}), bool(said & {"AUTO_INCREMENT", "SERIAL"})
    is_required = "NOT NULL" in said or is_primary or is_counted
    # By some settings, a TIMESTAMP is NOT NULL unless it says otherwise.
    definition.is_filled = (
        is_required or bool(said & {"DEFAULT", "AS"}) or (type_name == "timestamp" and "NULL" not in said)
    )
    definition.is_computed, definition.is_first = "AS" in said or is_counted, "FIRST" in said
    definition.key = "PRIMARY" if is_primary else "UNIQUE" if said & {"UNIQUE", "UNIQUE KEY", "SERIAL"} else None
    column_type = _type(type_name, arguments, charset, is_unsigned=is_unsigned)
    definition.column = ShapeColumn(
        name=name, type=column_type, is_required=is_required, comment=comment or None, collation=collation
    )
    return definition


def _type(name: str, arguments: list[Cursor], charset: str, *, is_unsigned: bool) -> ColumnType:
    if name in ("enum", "set"):
        return ColumnType(name=name, charset=charset, labels=tuple(_label(each, charset) for each in arguments))
    if charset == "binary":
        name = _AS_BYTES.get(name, name)
    try:
        length, scale, *_ = *(int(each.name()) for each in arguments), 0, 0
    except ValueError:
        raise UnreadableError from None
    if name in INTEGER_BYTES:
        return ColumnType(name=name, unsigned=is_unsigned)
    if name == "float" and len(arguments) == 1:
        return ColumnType(name="float" if length <= _FLOAT_BITS else "double", unsigned=is_unsigned)
    if name in TEXTS or name in BLOBS or name == "year":
        length = 0
    elif not arguments or (name == "decimal" and not length):
        length = _DEFAULT_LENGTHS.get(name, 0)
    if name in ("decimal", "float", "double"):
        return ColumnType(name=name, length=length, scale=scale, unsigned=is_unsigned)
    has_charset = FAMILIES[name] in ("text", "json")
    return ColumnType(name=name, length=length, scale=scale, charset=charset if has_charset and charset else None)


def _label(cursor: Cursor, charset: str) -> str:
    """As the catalogue will show it."""
    if charset == "binary" and cursor.peek() == "X":
        return "?"
    if [token.sort for token in cursor.tokens] != [Sort.STRING]:
        raise UnreadableError
    return re.sub("[\U00010000-\U0010ffff]", "?", cursor.tokens[0].text.rstrip(" "))
