"""PostgreSQL's names and types, and which type holds each column."""

import re
from functools import lru_cache

from tailrace.core.schema import Column, Kind
from tailrace.destinations.sql.names import Naming
from tailrace.destinations.sql.source_types import declared
from tailrace.destinations.sql.types import Family, SqlType, integer

NAMING = Naming(
    fits=lambda name: len(name.encode()) <= 63,
    forbidden="\0",
    reserved_columns="tableoid|ctid|[xc](min|max)",
    reserved_schemas="pg_.*|information_schema",
    fold=str,
    most_key_columns=31,
)
_INTEGERS = {"smallint": 16, "integer": 32, "bigint": 64}
_FAMILIES = {
    "boolean": Family.BOOL,
    "numeric": Family.DECIMAL,
    **dict.fromkeys(("real", "double precision"), Family.FLOAT),
    **dict.fromkeys(("text", "character varying", "character", "bpchar"), Family.TEXT),
    "bytea": Family.BYTES,
    "date": Family.DATE,
    "time without time zone": Family.TIME,
    "timestamp without time zone": Family.DATETIME,
    "timestamp with time zone": Family.TIMESTAMP,
    "interval": Family.INTERVAL,
    **dict.fromkeys(("json", "jsonb"), Family.JSON),
    "uuid": Family.UUID,
}
# Their text means the same on any server, unlike that of money, a reg* type, an enum or an extension's type.
_PORTABLE = {
    *_INTEGERS,
    *_FAMILIES,
    *("time with time zone", "bit", '"bit"', "bit varying", "oid", "xml", "jsonpath", "tsvector", "tsquery", "pg_lsn"),
    *("inet", "cidr", "macaddr", "macaddr8", "point", "line", "lseg", "box", "path", "polygon", "circle"),
    *(f"{of}{range_}" for of in ("int4", "int8", "num", "date", "ts", "tstz") for range_ in ("range", "multirange")),
}
_ALIASES = {
    "int": "integer",
    "int2": "smallint",
    "int4": "integer",
    "int8": "bigint",
    "bool": "boolean",
    "decimal": "numeric",
    "float4": "real",
    "float8": "double precision",
    "varbit": "bit varying",
    "varchar": "character varying",
    "char": "character",
    "timetz": "time with time zone",
    "time": "time without time zone",
    "timestamp": "timestamp without time zone",
    "timestamptz": "timestamp with time zone",
}
_LARGEST_SIZES = {
    **dict.fromkeys(("character", "character varying", "bit", "bit varying"), (10_485_760,)),
    **{name: (6,) for name in _PORTABLE if name.startswith(("time", "interval"))},
    "numeric": (1000, 1000),
}
_SPELLING = re.compile(r'([a-z0-9_" ]+?) ?(?:\( ?(\d{1,8}) ?(?:, ?(\d{1,4}) ?)?\))?( [a-z ]+?)? ?(\[\])?', re.ASCII)
_ALTERING = re.compile(r'(interval .+|numeric\(.+|name|"char"|money)(\[\])?')
_BY_KIND = {
    Kind.BOOL: "boolean",
    Kind.INT64: "bigint",
    Kind.FLOAT64: "double precision",
    Kind.BYTES: "bytea",
    Kind.DATE: "date",
    Kind.TIME: "time",
    Kind.DATETIME: "timestamp",
    Kind.TIMESTAMP: "timestamptz",
    Kind.JSON: "jsonb",
}
_OF_MYSQL = {
    **dict.fromkeys(("tinyint", "tinyint unsigned", "smallint", "year"), "smallint"),
    **dict.fromkeys(("smallint unsigned", "mediumint", "mediumint unsigned", "int"), "integer"),
    "float": "real",
    "float unsigned": "real",
    "uuid": "uuid",
    "time": "interval",
}


@lru_cache(maxsize=1024)
def parse_type(text: str) -> SqlType:
    """Raises ValueError. Nothing of the text itself reaches a statement."""
    parts = _SPELLING.fullmatch(" ".join(text.lower().split()))
    name = parts[1] + (parts[4] or "") if parts else ""
    if parts is None or (name := _ALIASES.get(name, name)) not in _PORTABLE:
        raise ValueError("must be a type that PostgreSQL has built in, such as text, numeric(12, 2) or integer[]")
    sizes, largest = [int(size) for size in (parts[2], parts[3]) if size], _LARGEST_SIZES.get(name, ())
    is_time = largest == (6,)
    if sizes and (len(sizes) > len(largest) or not (0 if is_time else 1) <= sizes[0] <= largest[0]):
        raise ValueError(f"has sizes that {name} does not take")
    if name == "numeric" and sizes and (sizes := [*sizes, 0][:2])[1] > sizes[0]:
        raise ValueError("has more digits after the point than in all")
    sizes = sizes or [1] * (name in ("character", "bit"))
    head, zone = name.partition(" ")[::2] if is_time else (name, "")
    in_brackets = "(" + ",".join(map(str, sizes)) + ")" if sizes else ""
    spelt = f"{head}{in_brackets} {zone}".strip()
    unsized = {"character": "bpchar", "bit": '"bit"'}.get(name, name)
    # A string of bits that does not fit is refused.
    may_alter = bool(sizes) and not name.startswith("bit")
    if parts[5]:
        return SqlType(f"{spelt}[]", Family.OTHER, alters_unseen=may_alter, unsized=f"{unsized}[]")
    if name in _INTEGERS:
        return integer(name, _INTEGERS[name])
    family, size = _FAMILIES.get(name, Family.OTHER), sizes[0] if sizes else None
    return SqlType(
        spelt,
        family,
        whole_digits=sizes[0] - sizes[1] if name == "numeric" and sizes else None,
        places=sizes[1] if name == "numeric" and sizes else size if is_time else None,
        length=size if family is Family.TEXT else None,
        is_single=name == "real",
        is_padded=name == "character",
        is_parsed=name == "jsonb",
        compares_loosely=name == "bpchar",
        alters_unseen=may_alter and family is Family.OTHER,
        unsized=unsized,
    )


def unknown_type(text: str) -> SqlType:
    return SqlType(text, Family.OTHER, alters_unseen=bool(_ALTERING.fullmatch(text)), unsized=text)


def stored_kind(column: Column, source: str) -> Kind:
    """From PostgreSQL, an array or a document comes as its own text, unless it is to become another type."""
    if source != "postgresql" or column.kind is not Kind.JSON or column.mask:
        return column.kind
    is_wanted_as_json = column.output_type and not column.output_type.rstrip().endswith("]")
    return Kind.JSON if is_wanted_as_json else Kind.STRING


def natural_type(column: Column, source: str, *, in_key: bool) -> SqlType:
    if column.mask == "hash":
        return parse_type("text")
    found = _own_type(column) if source == "postgresql" else _type_for_mysql(column) if source == "mysql" else None
    if found is None or not found.can_take(column, in_key=in_key):
        has_sizes = column.precision and 0 <= (column.scale or 0) <= column.precision
        decimal = f"numeric({column.precision},{column.scale or 0})" if has_sizes else "numeric"
        return parse_type(decimal if column.kind is Kind.DECIMAL else _BY_KIND.get(column.kind, "text"))
    return found


def _own_type(column: Column) -> SqlType | None:
    base = column.native.get("base_type", "")
    if column.kind is Kind.JSON and base.endswith("[]"):
        return None
    # A domain may have the name of an alias, so a spelling counts only if it is the catalogue's own.
    for text in (column.source_type, base):
        try:
            if (found := parse_type(text)).text == text:
                return parse_type(found.unsized) if found.alters_unseen else found
        except ValueError:
            continue
    return parse_type("text[]") if base.endswith("[]") and column.native.get("delimiter") == "," else None


def _type_for_mysql(column: Column) -> SqlType | None:
    name, size = declared(column)
    if name in ("char", "varchar") and size:
        return parse_type(f"varchar({size})")
    return parse_type(_OF_MYSQL[name]) if name in _OF_MYSQL else None
