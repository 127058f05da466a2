from collections.abc import Sequence
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from tailrace.core.schema import Column, Kind, TableSchema
from tailrace.destinations.sql.catalog import Field, Marker
from tailrace.destinations.sql.cells import doubling, enclosed, in_hex
from tailrace.destinations.sql.dialect import Dialect
from tailrace.destinations.sql.mysql import documents, types
from tailrace.destinations.sql.names import OP, ROW_NUMBER, SEQUENCE
from tailrace.destinations.sql.types import NUMBERS, Family, SqlType
from tailrace.network.mysql.connection import quoted

_ASCII = "CHARACTER SET ascii COLLATE ascii_bin"
_OWN_COLUMNS = {SEQUENCE: "varchar(67)", OP: "varchar(8)"}
# For the statement around a row.
_SPARE_BYTES = 1 << 17


class MysqlDialect(Dialect):
    engine = "mysql"
    naming = types.NAMING
    now = "UNIX_TIMESTAMP()"
    own_types = {
        "id": f"varchar(64) {_ASCII}",
        "name": "varchar(64) COLLATE utf8mb4_bin",
        "key": "varbinary(100)",
        "sequence": f"varchar(67) {_ASCII}",
        "list": "mediumtext COLLATE utf8mb4_bin",
        "payload": "longblob",
    }
    row_separator = "),("

    def __init__(self, *, is_mariadb: bool, packet_bytes: int) -> None:
        self._is_mariadb = is_mariadb
        self.largest_row_bytes = max(packet_bytes // 2, packet_bytes - _SPARE_BYTES)
        # Even utf8mb4_bin takes 'a' and 'a ' for one key.
        self.exact_collation = "utf8mb4_nopad_bin" if is_mariadb else "utf8mb4_0900_bin"

    def name(self, *parts: str) -> str:
        return quoted(*parts)

    def literal(self, value: str | bytes | int | None) -> str:
        if isinstance(value, bytes):
            return f"X'{value.hex()}'"
        if isinstance(value, str):
            return "'" + value.replace("'", "''") + "'"
        return "NULL" if value is None else str(value)

    def typed_literal(self, kind: SqlType, value: str | bytes) -> str:
        # A number and a text would be compared as doubles.
        return f"{Decimal(value):f}" if kind.family in NUMBERS and isinstance(value, str) else self.literal(value)

    def after(self, columns: Sequence[str], literals: Sequence[str]) -> str:
        return _in_order(columns, literals, ">", ">")

    def up_to(self, columns: Sequence[str], literals: Sequence[str]) -> str:
        return _in_order(columns, literals, "<", "<=")

    def cells(self, kind: SqlType, values: pa.Array) -> pa.Array:
        if kind.family is Family.BYTES:
            return enclosed("X'", in_hex(values), "'").fill_null("NULL")
        texts = doubling("'", values)
        return (documents.expressions(values, texts, self.literal) if kind.is_parsed else texts).fill_null("NULL")

    def unfit(self, kind: SqlType, texts: pa.Array, *, is_native: bool) -> pa.Array | None:
        if kind.family is Family.FLOAT and not is_native:
            return pc.is_in(texts, pa.array(["nan", "-nan", "inf", "-inf"]))
        return documents.unfit(texts) if kind.is_parsed else None

    def selected(self, kind: SqlType, column: str) -> str:
        # A FLOAT's own text has six digits.
        return {Family.BYTES: "HEX({})", Family.FLOAT: "{} * 1e0"}.get(kind.family, "{}").format(column)

    def shown(self, field: Field, length: int) -> str:
        start = f"LEFT({self.name(field.name)}, {length})"
        return f"CONCAT('0x', HEX({start}))" if field.type.family is Family.BYTES else f"CONVERT({start} USING utf8mb4)"

    def type_named(self, text: str) -> SqlType:
        try:
            return types.parse_type(text)
        except ValueError:
            return SqlType(text, Family.OTHER)

    def natural_type(self, column: Column, source: str, *, in_key: bool) -> SqlType:
        return self._known_here(types.natural_type(column, source))

    def types_for(self, table: TableSchema, source: str) -> dict[str, SqlType]:
        wanted = {
            column.name: types.parse_type(column.output_type)
            if column.output_type
            else types.natural_type(column, source)
            for column in table.columns
        }
        return types.within_limits(table, {name: self._known_here(each) for name, each in wanted.items()})

    def overflow(self, kinds: Sequence[SqlType], key: Sequence[SqlType]) -> str | None:
        return types.overflow(kinds, key)

    def own_type(self, name: str, column: Column) -> SqlType:
        if column.kind is Kind.STRING:
            return types.parse_type(_OWN_COLUMNS.get(name, "text"))
        return self.natural_type(column, "", in_key=False)

    def definition(self, field: Field, *, in_key: bool) -> str:
        text = self.own_types["sequence"] if field.name == SEQUENCE else field.type.text
        if field.type.family is Family.TEXT and field.name != SEQUENCE:
            text += f" COLLATE {self.exact_collation}" if in_key else " CHARACTER SET utf8mb4"
        # With no word on NULL, a timestamp may be given a default, and change by itself.
        is_timestamp = field.type.family is Family.TIMESTAMP
        required = "NOT NULL" + " DEFAULT '1970-01-01 00:00:01'" * is_timestamp
        return f"{self.name(field.name)} {text} {required if field.is_required else 'NULL'}"

    def create_schema(self, schema: str) -> str:
        return f"CREATE DATABASE {self.name(schema)} CHARACTER SET utf8mb4"

    def create_table(
        self, table: str, definitions: Sequence[str], primary_key: Sequence[str], marker: Marker | None = None
    ) -> list[str]:
        parts = list(definitions)
        if marker:
            parts[-1] += f" COMMENT {self.literal(str(marker))}"
        if primary_key:
            parts.append(f"PRIMARY KEY ({self.names(primary_key)})")
        else:
            # Servers can be set to refuse a table with no key, which their replicas would apply slowly.
            parts.append(f"{ROW_NUMBER} bigint NOT NULL AUTO_INCREMENT PRIMARY KEY")
        return [f"CREATE TABLE {table} ({', '.join(parts)}) ENGINE = InnoDB, ROW_FORMAT = DYNAMIC"]

    def create_index(self, table: str, columns: Sequence[str]) -> str:
        return f"ALTER TABLE {table} ADD INDEX ({self.names(columns)})"

    def mark(self, table: str, sequence: Field, marker: Marker) -> str:
        return f"ALTER TABLE {table} {self.retype(sequence, in_key=False)} COMMENT {self.literal(str(marker))}"

    def retype(self, field: Field, *, in_key: bool) -> str:
        return f"MODIFY {self.definition(field, in_key=in_key)}"

    def rename_tables(self, schema: str, renames: Sequence[tuple[str, str]]) -> list[str]:
        pairs = (f"{self.name(schema, old)} TO {self.name(schema, new)}" for old, new in renames)
        return [f"RENAME TABLE {', '.join(pairs)}"]

    def _known_here(self, kind: SqlType) -> SqlType:
        """MariaDB's JSON is text with a check, which refuses documents over 32 deep."""
        return types.parse_type("longtext") if self._is_mariadb and kind.family is Family.JSON else kind


def _in_order(columns: Sequence[str], literals: Sequence[str], strict: str, last: str) -> str:
    """Spelt out, since MySQL uses no index for a comparison of rows."""
    test = f"{columns[-1]} {last} {literals[-1]}"
    for column, literal in zip(columns[-2::-1], literals[-2::-1], strict=True):
        test = f"({column} {strict} {literal} OR {column} = {literal} AND {test})"
    return test
