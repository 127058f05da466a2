"""The BigQueryWrite gRPC service, and the faults that strike its connections.

Connections wait on the event loop, so hundreds cost little; decoding and storing run on a few threads.
"""

import asyncio
import time
from concurrent.futures import Executor
from typing import Any

import grpc
from google.cloud.bigquery_storage_v1 import types
from google.protobuf.message import DecodeError

from tailrace.sandbox.bigquery.warehouse import Warehouse
from tailrace.sandbox.bigquery.write import streams
from tailrace.sandbox.bigquery.write.connection import AppendRowsResponse, Connection
from tailrace.sandbox.bigquery.write.errors import (
    InvalidArgument,
    NotServed,
    RequestRefused,
    RowsRefused,
    WriteError,
)

_SERVICE = "google.cloud.bigquery.storage.v1.BigQueryWrite"
_CREATED_STREAM_METHODS = ("CreateWriteStream", "FinalizeWriteStream", "BatchCommitWriteStreams", "FlushRows")
_AppendRowsRequest = types.AppendRowsRequest.pb()


class WriteService:
    def __init__(self, warehouse: Warehouse, workers: Executor) -> None:
        self._warehouse = warehouse
        self._faults = warehouse.faults
        self._workers = workers

    def handler(self) -> Any:
        """Messages come and go as bytes, since the size limit is on the request as it was sent."""
        methods = {
            "AppendRows": grpc.stream_stream_rpc_method_handler(self._append_rows),
            "GetWriteStream": grpc.unary_unary_rpc_method_handler(self._get_write_stream),
            **dict.fromkeys(_CREATED_STREAM_METHODS, grpc.unary_unary_rpc_method_handler(_refuse_created_streams)),
        }
        return grpc.method_handlers_generic_handler(_SERVICE, methods)

    async def _get_write_stream(self, data: bytes, context: Any) -> bytes:
        request = types.GetWriteStreamRequest.deserialize(data)
        try:
            table = streams.find_stream_table(self._warehouse, request.name)
        except WriteError as error:
            await _abort(context, error)
            raise
        stream = types.WriteStream.pb()(
            name=request.name,
            type_="COMMITTED",
            write_mode="INSERT",
            location=self._warehouse.location(table.id).lower(),
        )
        stream.create_time.FromMilliseconds(int(table.version.created * 1000))
        if request.view == types.WriteStreamView.FULL:
            stream.table_schema.CopyFrom(streams.storage_schema(streams.write_path_schema(self._warehouse, table)))
        return bytes(stream.SerializeToString())

    async def _append_rows(self, _requests: object, context: Any) -> None:
        connection = Connection(self._warehouse, streams.routed_stream(context.invocation_metadata()))
        try:
            while (data := await self._read_unless_idle(context, connection)) is not grpc.aio.EOF:
                try:
                    response = await self._append(connection, data)
                except RequestRefused as refusal:
                    response = _error_response(connection.stream, refusal)
                await context.write(response.SerializeToString())
        except WriteError as error:
            await _abort(context, error)

    async def _read_unless_idle(self, context: Any, connection: Connection) -> Any:
        idle_since = time.monotonic()
        read = asyncio.ensure_future(context.read())
        try:
            while not read.done():
                limit = self._faults.for_dataset(connection.dataset).idle_abort_seconds
                remaining = idle_since + limit - time.monotonic()
                if remaining <= 0:
                    self._warehouse.stats.count_fault("idle_abort")
                    message = f"Closing the stream because it has been inactive for {limit:g} seconds"
                    raise WriteError(grpc.StatusCode.ABORTED, message)
                waits = {read, self._faults.next_change()}
                await asyncio.wait(waits, timeout=remaining, return_when=asyncio.FIRST_COMPLETED)
            return read.result()
        finally:
            read.cancel()

    async def _append(self, connection: Connection, data: bytes) -> Any:
        try:
            request = _AppendRowsRequest.FromString(data)
        except DecodeError as error:
            raise InvalidArgument(f"The request cannot be parsed: {error}") from None
        dataset = connection.follow(request)
        faults = self._faults.for_dataset(dataset)
        if len(data) >= faults.max_request_bytes:
            raise InvalidArgument(
                f"AppendRows request too large: {len(data)} bytes, and the limit is {faults.max_request_bytes}"
            )
        if faults.append_delay_seconds:
            self._warehouse.stats.count_fault("append_delay")
            await asyncio.sleep(faults.append_delay_seconds)
        await self._wait_while_held(dataset)
        if self._faults.take("throttle", dataset):
            raise RequestRefused(grpc.StatusCode.RESOURCE_EXHAUSTED, "Exceeds 'AppendRows throughput' quota")
        loop = asyncio.get_running_loop()
        response = await loop.run_in_executor(self._workers, connection.append, request, len(data))
        if self._faults.take("lose_acks", dataset):
            raise WriteError(grpc.StatusCode.UNAVAILABLE, "The connection was reset")
        return response

    async def _wait_while_held(self, dataset: str) -> None:
        if self._faults.for_dataset(dataset).hold_appends:
            self._warehouse.stats.count_fault("hold_appends")
        while self._faults.for_dataset(dataset).hold_appends:
            await asyncio.wait({self._faults.next_change()})


async def _refuse_created_streams(_data: bytes, context: Any) -> None:
    await _abort(context, NotServed("streams other than _default"))


async def _abort(context: Any, error: WriteError) -> None:
    details = (("grpc-status-details-bin", error.status.SerializeToString()),)
    await context.abort(error.code, str(error), details)


def _error_response(stream: str, refusal: RequestRefused) -> Any:
    response = AppendRowsResponse(write_stream=stream, error=refusal.status)
    if isinstance(refusal, RowsRefused):
        for index, message in sorted(refusal.problems.items()):
            response.row_errors.add(index=index, code="FIELDS_ERROR", message=message)
    return response
