"""PostgreSQL's types and positions as Datastream writes them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tailrace.core.batch import LogOrigin
from tailrace.core.datastream.dialect import FileType, Unified, usual_file_type
from tailrace.core.schema import Column, Conversion, Kind, TableSchema
from tailrace.core.sequence import in_hex

_BY_NAME: dict[str, Conversion] = {
    "money": "money",
    "time with time zone": "utc_time",
    **dict.fromkeys(('"bit"', "bit", "bit varying"), "bits"),
}
_BY_KIND: dict[Kind, Conversion] = {
    Kind.DATE: "finite_date",
    Kind.DATETIME: "finite_timestamp",
    Kind.TIMESTAMP: "finite_timestamp",
}
_UNIFIED = {
    "smallint": Unified.INTEGER,
    "integer": Unified.INTEGER,
    "real": Unified.FLOAT,
    "money": Unified.DOUBLE,
    "time with time zone": Unified.ZONED_TIME,
    "timestamp with time zone": Unified.ZONED_TIMESTAMP,
    **dict.fromkeys(('"bit"', "bit", "bit varying"), Unified.BYTES),
}
# Any other element is its text.
_ELEMENTS = (Kind.BOOL, Kind.INT64, Kind.FLOAT64, Kind.DECIMAL, Kind.JSON)


class PostgresDialect:
    log_method, backfill_method = "postgresql-cdc", "postgresql-backfill"
    update_type = "UPDATE"
    clock_millis = 1
    metadata_fields: Sequence[tuple[str, Any]] = (
        ("schema", "string"),
        ("table", "string"),
        ("is_deleted", ["null", "boolean"]),
        ("change_type", ["null", "string"]),
        ("tx_id", ["null", "long"]),
        ("lsn", ["null", "string"]),
        ("primary_keys", ["null", {"type": "array", "items": "string"}]),
    )
    first_place: Sequence[str | int] = ("",)
    last_place: Sequence[str | int] = ("FFFFFFFF/FFFFFFFF",)

    def table_conversion(self, column: Column) -> Conversion | None:
        if column.kind is Kind.DECIMAL and column.precision is None:
            return "text"
        return _BY_KIND.get(column.kind) or _BY_NAME.get(column.native["base_type"])

    def file_type(self, column: Column) -> FileType:
        name = column.native["base_type"]
        if "element" in column.native:
            kind = Kind(column.native["element"])
            if kind not in _ELEMENTS:
                return FileType(Unified.STRING, is_array=True)
            usual = usual_file_type(Column(name="", kind=kind)).unified
            return FileType(_UNIFIED.get(name.removesuffix("[]"), usual), is_array=True)
        if length := re.fullmatch(r"character(?: varying)?\((\d+)\)", column.source_type):
            return FileType(Unified.VARCHAR, (int(length[1]),))
        usual_type, conversion = usual_file_type(column), self.table_conversion(column)
        unified = _UNIFIED.get(name, usual_type.unified)
        return replace(usual_type, unified=unified, conversion=None if unified is Unified.ZONED_TIME else conversion)

    def places(self, origin: LogOrigin) -> list[pa.Array]:
        """Each change's own LSN, since a transaction may change a row twice. It is padded, to sort as text."""
        commits = (origin.high << 32 | origin.low).astype("int64")
        digits = pc.ascii_upper(in_hex([origin.fields.get("change_lsn", commits)], len(commits)))
        return [pc.binary_replace_slice(digits, 8, 8, "/")]

    def metadata(self, table: TableSchema, places: Sequence[Any], origin: LogOrigin | None) -> dict[str, Any]:
        transactions = origin.fields.get("tx_id") if origin else None
        return {"schema": table.namespace, "table": table.table, "tx_id": transactions, "lsn": places[0]}
