"""Write streams: their names, how requests reach them, and the schema that they see."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qsl

import grpc
from google.cloud.bigquery_storage_v1 import types

from tailrace.sandbox.bigquery.errors import NotFound
from tailrace.sandbox.bigquery.names import TableId
from tailrace.sandbox.bigquery.schema import Field, Schema
from tailrace.sandbox.bigquery.warehouse import Table, Warehouse
from tailrace.sandbox.bigquery.write.errors import InvalidArgument, NotServed, WriteError

_STREAM_NAME = re.compile(r"projects/([^/]+)/datasets/([^/]+)/tables/([^/]+)/(?:streams/([^/]+)|_default)")
_STORAGE_TYPES = {"INTEGER": "INT64", "FLOAT": "DOUBLE", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}


def stream_table_id(stream: str) -> TableId:
    match = _STREAM_NAME.fullmatch(stream)
    if match is None:
        raise InvalidArgument(f"Invalid stream name. Entity: {stream}")
    if match[4] not in (None, "_default"):
        raise NotServed("streams other than _default")
    if "$" in match[3]:
        raise NotServed("partition decorators")
    return TableId(match[1], match[2], match[3])


def table_not_found(stream: str, why: str = "Requested entity was not found") -> WriteError:
    return WriteError(grpc.StatusCode.NOT_FOUND, f"{why}. Entity: {stream}", "TABLE_NOT_FOUND", stream)


def find_stream_table(warehouse: Warehouse, stream: str) -> Table:
    table_id = stream_table_id(stream)
    try:
        table = warehouse.table(table_id)
    except NotFound:
        raise table_not_found(stream) from None
    unseen_for = warehouse.faults.for_dataset(table_id.dataset).not_found_after_create_seconds
    if unseen_for and warehouse.clock.now() < table.version.created + unseen_for:
        warehouse.stats.count_fault("not_found_after_create")
        raise table_not_found(stream)
    return table


def write_path_schema(warehouse: Warehouse, table: Table) -> Schema:
    lag = warehouse.faults.for_dataset(table.id.dataset).schema_lag_seconds
    return table.schema_at(warehouse.clock.now() - lag) if lag else table.definition.schema


def routed_stream(metadata: Iterable[tuple[str, Any]]) -> str | None:
    """The stream named in the routing header, which decides the region that a connection reaches."""
    headers = (value for key, value in metadata if key == "x-goog-request-params")
    named = (pair for header in headers for pair in parse_qsl(header))
    return next((value for key, value in named if key == "write_stream"), None)


def storage_schema(schema: Schema) -> Any:
    return types.TableSchema.pb(types.TableSchema(fields=[_storage_field(field) for field in schema]))


def _storage_field(field: Field) -> types.TableFieldSchema:
    return types.TableFieldSchema(
        name=field.name,
        type_=_STORAGE_TYPES.get(field.type, field.type),
        mode=field.mode,
        fields=[_storage_field(child) for child in field.fields],
        description=field.description,
        max_length=field.max_length,
        precision=field.precision,
        scale=field.scale,
        range_element_type=field.range_element and {"type_": field.range_element},
    )
