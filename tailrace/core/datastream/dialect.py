"""What differs from source to source in Datastream's tables and files."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol

import pyarrow as pa

from tailrace.core.batch import LogOrigin
from tailrace.core.schema import Column, Conversion, Kind, TableSchema


class Unified(StrEnum):
    """A column's type in files."""

    BOOLEAN = "boolean"
    INTEGER = "integer"
    LONG = "long"
    FLOAT = "float"
    DOUBLE = "double"
    DECIMAL = "decimal"
    NUMBER = "number"
    STRING = "string"
    VARCHAR = "varchar"
    BYTES = "bytes"
    JSON = "json"
    DATE = "date"
    TIME = "time"
    TIMESTAMP = "timestamp"
    ZONED_TIME = "zoned_time"
    ZONED_TIMESTAMP = "zoned_timestamp"
    INTERVAL = "interval"
    TIME_INTERVAL = "time_interval"


@dataclass(frozen=True)
class FileType:
    unified: Unified
    sizes: tuple[int, ...] = ()
    """A length, or a precision and a scale."""
    conversion: Conversion | None = None
    is_array: bool = False
    """Of any number of dimensions. A batch holds it as JSON."""


_BY_KIND = {
    Kind.BOOL: Unified.BOOLEAN,
    Kind.INT64: Unified.LONG,
    Kind.FLOAT64: Unified.DOUBLE,
    Kind.DECIMAL: Unified.NUMBER,
    Kind.BYTES: Unified.BYTES,
    Kind.DATE: Unified.DATE,
    Kind.TIME: Unified.TIME,
    Kind.DATETIME: Unified.TIMESTAMP,
    Kind.TIMESTAMP: Unified.TIMESTAMP,
    Kind.INTERVAL: Unified.INTERVAL,
    Kind.JSON: Unified.JSON,
}


def usual_file_type(column: Column) -> FileType:
    if column.kind is Kind.DECIMAL and column.precision and 0 <= (column.scale or 0) <= column.precision:
        return FileType(Unified.DECIMAL, (column.precision, column.scale or 0))
    return FileType(_BY_KIND.get(column.kind, Unified.STRING))


class Dialect(Protocol):
    log_method: str
    backfill_method: str
    update_type: str
    """The `change_type` of an update that keeps its key."""
    clock_millis: int
    """How coarse the times in its log may be."""
    metadata_fields: Sequence[tuple[str, Any]]
    """Of `source_metadata`, with their Avro types."""
    first_place: Sequence[str | int]
    """The sort keys of a backfill's rows, which come before every change's."""
    last_place: Sequence[str | int]

    def table_conversion(self, column: Column) -> Conversion | None:
        """What makes it the type that Datastream gives it in BigQuery, where that is not Tailrace's own."""

    def longest_text(self, column: Column) -> int | None:
        """In characters, as it is written. None if there is no limit, or none is known."""

    def file_type(self, column: Column) -> FileType: ...

    def places(self, origin: LogOrigin) -> list[pa.Array]:
        """The sort keys that put one key's changes in the log's order."""

    def metadata(self, table: TableSchema, origin: LogOrigin | None) -> dict[str, Any]:
        """All but `primary_keys`, `change_type` and `is_deleted`: each an array, or one value for all rows."""
