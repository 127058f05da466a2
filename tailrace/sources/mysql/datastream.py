"""MySQL's types and positions as Datastream writes them."""

import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from tailrace.core.batch import LogOrigin
from tailrace.core.datastream.dialect import FileType, Unified, usual_file_type
from tailrace.core.schema import Column, Conversion, Kind, TableSchema
from tailrace.sources.mysql.types import BLOBS, TEXTS

_BY_FAMILY = {
    "year": FileType(Unified.INTEGER),
    "float": FileType(Unified.FLOAT),
    "bytes": FileType(Unified.STRING, conversion="hex"),
    "date": FileType(Unified.TIMESTAMP),
    "time": FileType(Unified.TIME_INTERVAL),
}
_OF_32_BITS = re.compile(r"(tiny|small|medium)int.*|int(\(\d+\))?")


class MysqlDialect:
    log_method, backfill_method = "mysql-cdc-binlog", "mysql-backfill-fulldump"
    update_type = "UPDATE-INSERT"
    clock_millis = 1000
    metadata_fields: Sequence[tuple[str, Any]] = (
        ("table", "string"),
        ("database", "string"),
        ("primary_keys", {"type": "array", "items": "string"}),
        ("log_file", ["null", "string"]),
        ("log_position", ["null", "long"]),
        ("change_type", ["null", "string"]),
        ("is_deleted", ["null", "boolean"]),
    )
    first_place: Sequence[str | int] = ("", 0)
    last_place: Sequence[str | int] = ("~", 0)

    def table_conversion(self, column: Column) -> Conversion | None:
        if column.value_type == "bit" and column.kind is Kind.DECIMAL:
            return "integer"
        return "hex" if column.kind is Kind.BYTES else None

    def longest_text(self, column: Column) -> int | None:
        if column.labels:
            return max(map(len, column.labels))
        declared = re.fullmatch(r"(?:var)?(?:char|binary)\((\d+)\)", column.source_type)
        length = int(declared[1]) if declared else (TEXTS | BLOBS).get(column.source_type)
        return length and length * (2 if column.kind is Kind.BYTES else 1)

    def file_type(self, column: Column) -> FileType:
        if column.kind is Kind.JSON:
            return FileType(Unified.STRING)
        if column.kind is Kind.DECIMAL and column.value_type != "decimal":
            is_bit = column.value_type == "bit"
            return FileType(Unified.LONG, conversion="integer") if is_bit else FileType(Unified.NUMBER)
        if _OF_32_BITS.fullmatch(column.source_type):
            return FileType(Unified.INTEGER)
        return _BY_FAMILY.get(column.value_type) or usual_file_type(column)

    def places(self, origin: LogOrigin) -> list[pa.Array]:
        """One event can change a row twice, so a third key follows its position."""
        files = origin.fields["log_file"] if "log_file" in origin.fields else pa.repeat("~", len(origin.low))
        positions = origin.fields.get("event_position", pa.array(origin.low.astype("int64")))
        return [files, positions, pa.array(origin.ordinal.astype("int64"))]

    def metadata(self, table: TableSchema, origin: LogOrigin | None) -> dict[str, Any]:
        file, position, *_ = self.places(origin) if origin else self.first_place
        return {"table": table.table, "database": table.namespace, "log_file": file, "log_position": position}
