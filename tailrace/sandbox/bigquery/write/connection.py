"""What one AppendRows call remembers from request to request, and the rules that follow from it."""

from typing import Any

import grpc
from google.cloud.bigquery_storage_v1 import types

from tailrace.sandbox.bigquery.errors import NotFound
from tailrace.sandbox.bigquery.schema import Schema
from tailrace.sandbox.bigquery.table_store import Batch
from tailrace.sandbox.bigquery.warehouse import Table, Warehouse
from tailrace.sandbox.bigquery.write import streams
from tailrace.sandbox.bigquery.write.descriptor import WriterSchema, compile_descriptor
from tailrace.sandbox.bigquery.write.errors import InvalidArgument, NotServed, RequestRefused
from tailrace.sandbox.bigquery.write.rows import RowDecoder, unknown_columns

AppendRowsResponse = types.AppendRowsResponse.pb()

_MAX_CDC_COLUMNS = 2000


class Connection:
    def __init__(self, warehouse: Warehouse, routed_stream: str | None) -> None:
        self.stream = ""
        self.dataset: str | None = None
        self._warehouse = warehouse
        self._routed_stream = routed_stream
        self._table: Table | None = None
        self._descriptor: bytes | None = None
        self._writer: WriterSchema | None = None
        self._decoder: RowDecoder | None = None
        self._announced_schema: Schema | None = None
        self._has_switched = False
        self._carries_cdc: bool | None = None

    def follow(self, request: Any) -> str:
        """Takes up the stream and writer schema that the request names. Returns the stream's dataset."""
        if request.WhichOneof("rows") == "arrow_rows":
            raise NotServed("Arrow rows")
        if request.write_stream and request.write_stream != self.stream:
            self._has_switched = bool(self.stream)
            self.stream = request.write_stream
            self._table = self._descriptor = self._writer = self._announced_schema = None
        if request.proto_rows.writer_schema.HasField("proto_descriptor"):
            descriptor = request.proto_rows.writer_schema.proto_descriptor
            if (serialized := descriptor.SerializeToString()) != self._descriptor:
                self._has_switched |= self._descriptor is not None
                self._descriptor, self._writer = serialized, compile_descriptor(descriptor)
        if not request.write_stream and (self._has_switched or not self.stream):
            raise InvalidArgument(
                "write_stream must be set in the first request, and in all after a change of table or schema"
            )
        self.dataset = streams.stream_table_id(self.stream).dataset
        return self.dataset

    def append(self, request: Any, request_bytes: int) -> Any:
        """Stores all of the request's rows, or none."""
        table = self._open_table()
        decoder = self._current_decoder(table)
        if request.HasField("offset"):
            raise RequestRefused(grpc.StatusCode.INVALID_ARGUMENT, "The default stream does not take offsets")
        if not request.proto_rows.rows.serialized_rows:
            raise RequestRefused(grpc.StatusCode.INVALID_ARGUMENT, "Rows must be specified")
        batch = decoder.decode(request.proto_rows.rows, carries_cdc=self._carries_cdc)
        if batch.is_cdc:
            _check_cdc_prerequisites(table, batch)
        try:
            self._warehouse.append(table, batch)
        except NotFound:
            raise streams.table_not_found(self.stream) from None
        self._carries_cdc = batch.is_cdc
        self._warehouse.stats.count_append(table.id, len(batch.changes), request_bytes)

        response = AppendRowsResponse(write_stream=self.stream)
        response.append_result.SetInParent()
        if self._announced_schema not in (None, decoder.schema):
            response.updated_schema.CopyFrom(streams.storage_schema(decoder.schema))
        self._announced_schema = decoder.schema
        return response

    def _open_table(self) -> Table:
        table = streams.find_stream_table(self._warehouse, self.stream)
        if self._table is None:
            self._check_routing(table)
            self._table = table
        elif self._table is not table:
            raise streams.table_not_found(self.stream, f"Table {table.id} is re-created")
        return table

    def _check_routing(self, table: Table) -> None:
        reached = "US"
        if self._routed_stream:
            try:
                reached = self._warehouse.location(streams.stream_table_id(self._routed_stream))
            except NotFound:
                raise streams.table_not_found(self._routed_stream) from None
        if (location := self._warehouse.location(table.id)) != reached:
            raise InvalidArgument(
                f"Cannot route to {table.id} in {location}: this connection reached {reached}. "
                "Open it with the header x-goog-request-params: write_stream=<stream name>"
            )

    def _current_decoder(self, table: Table) -> RowDecoder:
        writer = self._writer
        if writer is None:
            raise InvalidArgument("writer_schema must be set in the first request to each stream")
        schema = streams.write_path_schema(self._warehouse, table)
        if self._decoder is None or self._decoder.writer is not writer or self._decoder.schema is not schema:
            if unknown_columns(writer, schema) and not unknown_columns(writer, table.definition.schema):
                self._warehouse.stats.count_fault("schema_lag")
            self._decoder = RowDecoder(writer, schema, self.stream)
        return self._decoder


def _check_cdc_prerequisites(table: Table, batch: Batch) -> None:
    key = table.definition.primary_key
    if not key:
        raise InvalidArgument(
            f"The given value is not a valid CHANGE_TYPE in insert mode: {batch.changes[0].name}. "
            f"Table {table.id} has no primary key"
        )
    if missing := [name for name in key if name not in batch.columns]:
        raise InvalidArgument(f"The primary key column {missing[0]} is missing in the proto message")
    if len(table.definition.schema) > _MAX_CDC_COLUMNS:
        raise InvalidArgument(f"A table that takes CDC rows has at most {_MAX_CDC_COLUMNS} top-level columns")
