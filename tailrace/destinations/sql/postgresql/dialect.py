from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from tailrace.core.schema import Column, Kind, TableSchema
from tailrace.destinations.sql.catalog import Field, Marker
from tailrace.destinations.sql.cells import doubling, enclosed, in_hex
from tailrace.destinations.sql.dialect import Dialect
from tailrace.destinations.sql.names import SEQUENCE
from tailrace.destinations.sql.postgresql import types
from tailrace.destinations.sql.types import MOMENTS, NUMBERS, Family, SqlType

_NEVER_QUOTED = {*NUMBERS, *MOMENTS, Family.BOOL, Family.DATE, Family.TIME, Family.UUID}
_ESCAPED_NUL = r"(^|[^\\])(\\\\)*\\u0000"


class PostgresDialect(Dialect):
    engine = "postgresql"
    naming = types.NAMING
    now = "CAST(EXTRACT(epoch FROM now()) AS bigint)"
    own_types = {
        **dict.fromkeys(("id", "name", "key", "sequence"), 'text COLLATE "C"'),
        "list": "text",
        "payload": "bytea",
    }
    row_separator = "\n"
    # The server takes no message of 1 GB.
    largest_row_bytes = 1000 << 20

    def name(self, *parts: str) -> str:
        return ".".join('"' + part.replace('"', '""') + '"' for part in parts)

    def literal(self, value: str | bytes | int | None) -> str:
        if isinstance(value, bytes):
            return f"'\\x{value.hex()}'"
        if isinstance(value, str):
            return "'" + value.replace("'", "''") + "'"
        return "NULL" if value is None else str(value)

    def typed_literal(self, kind: SqlType, value: str | bytes) -> str:
        return self.literal(value)

    def after(self, columns: Sequence[str], literals: Sequence[str]) -> str:
        return f"({', '.join(columns)}) > ({', '.join(literals)})"

    def up_to(self, columns: Sequence[str], literals: Sequence[str]) -> str:
        return f"({', '.join(columns)}) <= ({', '.join(literals)})"

    def cells(self, kind: SqlType, values: pa.Array) -> pa.Array:
        if kind.family is Family.BYTES:
            values = enclosed("\\x", in_hex(values), "")
        elif kind.family not in _NEVER_QUOTED:
            values = doubling('"', values)
        return values.fill_null("")

    def unfit(self, kind: SqlType, texts: pa.Array, *, is_native: bool) -> pa.Array | None:
        if is_native or kind.family in (*_NEVER_QUOTED, Family.BYTES):
            return None
        return pc.match_substring_regex(texts, _ESCAPED_NUL) if kind.is_parsed else pc.match_substring(texts, "\0")

    def selected(self, kind: SqlType, column: str) -> str:
        if kind.family is Family.TIMESTAMP:
            return f"{column} AT TIME ZONE 'UTC'"
        return {Family.BYTES: "encode({}, 'hex')", Family.BOOL: "{}::int"}.get(kind.family, "{}").format(column)

    def shown(self, field: Field, length: int) -> str:
        return f"left({self.name(field.name)}::text, {length})"

    def type_named(self, text: str) -> SqlType:
        try:
            if (found := types.parse_type(text)).text == text:
                return found
        except ValueError:
            pass
        return types.unknown_type(text)

    def natural_type(self, column: Column, source: str, *, in_key: bool) -> SqlType:
        return types.natural_type(column, source, in_key=in_key)

    def types_for(self, table: TableSchema, source: str) -> dict[str, SqlType]:
        return {
            column.name: types.parse_type(column.output_type)
            if column.output_type
            else types.natural_type(column, source, in_key=column.name in table.key)
            for column in table.columns
        }

    def own_type(self, name: str, column: Column) -> SqlType:
        # The text that it keeps may hold a NUL, which jsonb refuses.
        return types.parse_type("json") if column.kind is Kind.JSON else types.natural_type(column, "", in_key=False)

    def definition(self, field: Field, *, in_key: bool) -> str:
        return f"{self.name(field.name)} {self.own_types['sequence'] if field.name == SEQUENCE else field.type.text}"

    def create_schema(self, schema: str) -> str:
        return f"CREATE SCHEMA {self.name(schema)}"

    def create_table(
        self, table: str, definitions: Sequence[str], primary_key: Sequence[str], marker: Marker | None = None
    ) -> list[str]:
        parts = [*definitions, *([f"PRIMARY KEY ({self.names(primary_key)})"] if primary_key else [])]
        marking = [self.mark(table, Field(SEQUENCE, types.parse_type("text")), marker)] if marker else []
        return [f"CREATE TABLE {table} ({', '.join(parts)})", *marking]

    def create_index(self, table: str, columns: Sequence[str]) -> str:
        return f"CREATE INDEX ON {table} ({self.names(columns)})"

    def mark(self, table: str, sequence: Field, marker: Marker) -> str:
        return f"COMMENT ON COLUMN {table}.{self.name(sequence.name)} IS {self.literal(str(marker))}"

    def retype(self, field: Field, *, in_key: bool) -> str:
        return f"ALTER COLUMN {self.name(field.name)} TYPE {field.type.text}"

    def rename_tables(self, schema: str, renames: Sequence[tuple[str, str]]) -> list[str]:
        return [f"ALTER TABLE {self.name(schema, old)} RENAME TO {self.name(new)}" for old, new in renames]
