"""PostgreSQL's types and positions as Datastream writes them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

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
_UUID_LENGTH = 36
# A commit's record takes 32 bytes or more, so this many numbers fit before the next. Past 2 PiB of log, none do.
_SHIFT = 12
_NUMBERS, _ROOMY_LSNS = 32 << _SHIFT, 1 << 63 - _SHIFT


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

    def longest_text(self, column: Column) -> int | None:
        if column.labels:
            return max(map(len, column.labels))
        return _UUID_LENGTH if column.compares_as == "uuid" else _declared_length(column)

    def file_type(self, column: Column) -> FileType:
        name = column.native["base_type"]
        if "element" in column.native:
            kind = Kind(column.native["element"])
            if kind not in _ELEMENTS:
                return FileType(Unified.STRING, is_array=True)
            usual = usual_file_type(Column(name="", kind=kind)).unified
            return FileType(_UNIFIED.get(name.removesuffix("[]"), usual), is_array=True)
        if length := _declared_length(column):
            return FileType(Unified.VARCHAR, (length,))
        usual_type, conversion = usual_file_type(column), self.table_conversion(column)
        unified = _UNIFIED.get(name, usual_type.unified)
        return replace(usual_type, unified=unified, conversion=None if unified is Unified.ZONED_TIME else conversion)

    def places(self, origin: LogOrigin) -> list[pa.Array]:
        """Spelt as an LSN, for those who order by that one key, but made of the commit's and the change's number.

        The commit's alone would tie within a transaction. The change's own would misplace an insert, which is logged
        before it waits for the transaction that deletes its key.
        """
        commits = _commits(origin)
        has_room = commits < _ROOMY_LSNS
        numbers = np.minimum(origin.ordinal, _NUMBERS - 1) * has_room
        keys = np.where(has_room, commits << _SHIFT, commits - _ROOMY_LSNS + (_ROOMY_LSNS << _SHIFT)) + numbers
        return [
            _padded(keys),
            *([pa.array(origin.ordinal.astype("int64"))] if (numbers < origin.ordinal).any() else []),
        ]

    def metadata(self, table: TableSchema, origin: LogOrigin | None) -> dict[str, Any]:
        names = {"schema": table.namespace, "table": table.table}
        if origin is None:
            return names | {"tx_id": None, "lsn": ""}
        lsns = origin.fields.get("change_lsn", _commits(origin))
        return names | {"tx_id": origin.fields.get("tx_id"), "lsn": _padded(lsns)}


def _declared_length(column: Column) -> int | None:
    found = re.fullmatch(r"character(?: varying)?\((\d+)\)", column.source_type)
    return int(found[1]) if found else None


def _commits(origin: LogOrigin) -> NDArray[np.uint64]:
    return origin.high << np.uint64(32) | origin.low


def _padded(lsns: np.ndarray | pa.Array) -> pa.Array:
    """So that they sort as text."""
    return pc.binary_replace_slice(pc.ascii_upper(in_hex([lsns], len(lsns))), 8, 8, "/")
