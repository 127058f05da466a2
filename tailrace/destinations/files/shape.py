"""What one table's events are made of, and the Avro schema that says so."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from tailrace.core.datastream.dialect import Dialect, FileType, Unified
from tailrace.core.schema import Column, Json, Kind, TableSchema
from tailrace.destinations.files.names import avro_name

REMARKS = "_tailrace"
"""The one field that Datastream's events lack. Only those with something to say have it."""

_MOST_DIGITS = 76
_MILLIS = {"type": "long", "logicalType": "timestamp-millis"}
_OFFSET = {"name": "offset", "type": "int", "logicalType": "time-millis"}
_AVRO_TYPES: dict[Unified, Any] = {
    Unified.INTEGER: "int",
    Unified.NUMBER: {"type": "string", "logicalType": "number"},
    Unified.JSON: {"type": "string", "logicalType": "json"},
    Unified.DATE: {"type": "int", "logicalType": "date"},
    Unified.TIME: {"type": "long", "logicalType": "time-micros"},
    Unified.TIMESTAMP: {"type": "long", "logicalType": "timestamp-micros"},
    Unified.TIME_INTERVAL: {"type": "long", "logicalType": "time-interval-micros"},
}
_RECORDS: dict[Unified, tuple[str, list[Json]]] = {
    Unified.ZONED_TIME: ("timeTz", [{"name": "time", "type": "long", "logicalType": "time-micros"}, _OFFSET]),
    Unified.ZONED_TIMESTAMP: (
        "timestampTz",
        [{"name": "timestamp", "type": "long", "logicalType": "timestamp-micros"}, _OFFSET],
    ),
    Unified.INTERVAL: (
        "interval",
        [{"name": "months", "type": "int"}, {"name": "hours", "type": "int"}, {"name": "micros", "type": "long"}],
    ),
}


@dataclass(frozen=True)
class Field:
    name: str
    type: FileType
    column: Column
    is_key: bool


class Shape:
    def __init__(self, dialect: Dialect, table: TableSchema, placement: Json) -> None:
        self.dialect, self.table = dialect, table
        self.object: str = placement["object"]
        self.names: dict[str, str] = placement["columns"] | placement.get("former", {})
        self.fields = [
            Field(self.names[column.name], file_type(dialect, column), column, column.name in table.key)
            for column in table.columns
        ]
        self.key = [self.names[name] for name in table.key]
        self.schema_key = hashlib.sha1(self.avro_schema(has_remarks=False), usedforsecurity=False).hexdigest()

    def avro_schema(self, *, has_remarks: bool) -> bytes:
        defined: set[Unified] = set()
        payload = [_optional(field.name, avro_type(field, defined)) for field in self.fields]
        fields = _plain(
            ("uuid", "string"),
            ("read_timestamp", _MILLIS),
            ("source_timestamp", _MILLIS),
            *((name, "string") for name in ("object", "read_method", "stream_name", "schema_key")),
            ("sort_keys", {"type": "array", "items": ["string", "long"]}),
            ("source_metadata", _record("source_metadata", _plain(*self.dialect.metadata_fields))),
            ("payload", _record("payload", payload)),
        )
        fields += [_optional(REMARKS, _AVRO_TYPES[Unified.JSON])] if has_remarks else []
        name = avro_name(self.object)
        # A name can be defined only once.
        is_taken = name == "source_metadata" or name.startswith("multidimensionalArray_")
        return json.dumps(_record(f"_{name}" if is_taken else name, fields), separators=(",", ":")).encode()


def file_type(dialect: Dialect, column: Column) -> FileType:
    if column.mask == "hash":
        return FileType(Unified.STRING)
    if column.output_type:
        return FileType(Unified.STRING, conversion=None if column.kind is Kind.STRING else "text")
    found = dialect.file_type(column)
    if found.unified is Unified.DECIMAL and found.sizes[0] > _MOST_DIGITS:
        return FileType(Unified.NUMBER, conversion="text")
    return found


def described(found: FileType) -> str:
    text = found.unified.name.replace("_", " ") + (f"({', '.join(map(str, found.sizes))})" if found.sizes else "")
    return f"ARRAY<{text}>" if found.is_array else text


def avro_type(field: Field, defined: set[Unified]) -> Any:
    """A record that is among the `defined` goes by its name."""
    unified, sizes = field.type.unified, field.type.sizes
    if unified is Unified.DECIMAL:
        return {"type": "bytes", "logicalType": "decimal", "precision": sizes[0], "scale": sizes[1]}
    if unified is Unified.VARCHAR:
        return {"type": "string", "logicalType": "varchar", "length": sizes[0]}
    if unified in _RECORDS:
        is_new = unified not in defined
        defined.add(unified)
        return _record(*_RECORDS[unified]) if is_new else _RECORDS[unified][0]
    plain = _AVRO_TYPES.get(unified, unified.value)
    if not field.type.is_array:
        return plain
    name = f"multidimensionalArray_{field.name}"
    return _record(name, [_optional("nestedArray", {"type": "array", "items": name}), _optional("elementValue", plain)])


def _record(name: str, fields: list[Json]) -> Json:
    return {"type": "record", "name": name, "fields": fields}


def _plain(*members: tuple[str, Any]) -> list[Json]:
    return [{"name": name, "type": kind} for name, kind in members]


def _optional(name: str, kind: Any) -> Json:
    return {"name": name, "type": ["null", kind], "default": None}
