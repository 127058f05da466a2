"""The life of one AppendRows call, and the faults that strike it.

Calls wait on the event loop, so hundreds cost little; decoding and storing run on a few threads.
"""

import asyncio
import time
from concurrent.futures import Executor
from contextlib import ExitStack, suppress
from typing import Any

import grpc
from google.cloud.bigquery_storage_v1 import types
from google.protobuf.message import DecodeError

from tailrace.sandbox.bigquery.warehouse import Warehouse
from tailrace.sandbox.bigquery.write.connection import AppendRowsResponse, Connection
from tailrace.sandbox.bigquery.write.errors import InvalidArgument, RequestRefused, RowsRefused, WriteError, abort
from tailrace.sandbox.bigquery.write.quotas import Quotas
from tailrace.sandbox.bigquery.write.streams import Address, Route

# For each created stream that has a connection, the future whose result ends that connection.
StreamHolders = dict[str, asyncio.Future[None]]

_AppendRowsRequest = types.AppendRowsRequest.pb()


class AppendCall:
    def __init__(
        self, warehouse: Warehouse, workers: Executor, quotas: Quotas, holders: StreamHolders, context: Any
    ) -> None:
        self._warehouse = warehouse
        self._faults = warehouse.faults
        self._workers = workers
        self._quotas = quotas
        self._holders = holders
        self._context = context
        self._connection = Connection(warehouse, Route(warehouse, context.invocation_metadata(), "write_stream"))
        self._taken_over: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._held = ExitStack()

    async def serve(self) -> None:
        try:
            with self._held:
                while (data := await self._read_unless_idle()) is not grpc.aio.EOF:
                    response = await self._answer(data)
                    await self._context.write(response.SerializeToString())
        except WriteError as error:
            await abort(self._context, error)

    async def _read_unless_idle(self) -> Any:
        idle_since, address = time.monotonic(), self._connection.address
        read = asyncio.ensure_future(self._context.read())
        try:
            while not read.done():
                limit = self._faults.for_dataset(address.table_id.dataset if address else None).idle_abort_seconds
                remaining = idle_since + limit - time.monotonic()
                if remaining <= 0:
                    self._warehouse.stats.count_fault("idle_abort")
                    message = f"Closing the stream because it has been inactive for {limit:g} seconds"
                    raise WriteError(grpc.StatusCode.ABORTED, message)
                await self._wait(read, self._faults.next_change(), seconds=remaining)
            return read.result()
        finally:
            read.cancel()

    async def _wait(self, *futures: asyncio.Future[Any], seconds: float | None = None) -> None:
        """Until one of the futures is done or the time is up. Raises as soon as the stream is taken over."""
        await asyncio.wait({*futures, self._taken_over}, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if self._taken_over.done():
            raise WriteError(grpc.StatusCode.ABORTED, "Closing the connection because a newer one writes its stream")

    async def _answer(self, data: bytes) -> Any:
        try:
            request = _AppendRowsRequest.FromString(data)
        except DecodeError as error:
            raise InvalidArgument(f"The request cannot be parsed: {error}") from None
        is_first = self._connection.address is None
        address = self._connection.follow(request)
        if is_first:
            self._open(address)
        try:
            return await self._append(address, request, len(data))
        except RequestRefused as refusal:
            return _error_response(address, refusal)

    def _open(self, address: Address) -> None:
        self._held.enter_context(self._quotas.connection(address.table_id.parent, self._connection.location))
        if address.created_id:
            if older := self._holders.get(address.name):
                older.set_result(None)
            self._holders[address.name] = self._taken_over
            self._held.callback(self._release, address)

    def _release(self, address: Address) -> None:
        if not self._taken_over.done():
            del self._holders[address.name]

    async def _append(self, address: Address, request: Any, size: int) -> Any:
        dataset = address.table_id.dataset
        faults = self._faults.for_dataset(dataset)
        if size >= faults.max_request_bytes:
            raise InvalidArgument(
                f"AppendRows request too large: {size} bytes, and the limit is {faults.max_request_bytes}"
            )
        loop = asyncio.get_running_loop()
        try:
            if faults.append_delay_seconds:
                self._warehouse.stats.count_fault("append_delay")
                await self._wait(seconds=faults.append_delay_seconds)
            await self._wait_while_held(dataset)
        except asyncio.CancelledError:  # the client has gone away
            seconds = self._faults.for_dataset(dataset).late_appends_seconds or faults.late_appends_seconds
            if seconds and not address.created_id:
                loop.call_later(seconds, self._workers.submit, self._store_late, address, request, size)
            raise
        if self._faults.take("throttle", dataset):
            raise RequestRefused(grpc.StatusCode.RESOURCE_EXHAUSTED, "Exceeds 'AppendRows throughput' quota")
        response = await loop.run_in_executor(self._workers, self._connection.append, address, request, size)
        if self._faults.take("lose_acks", dataset):
            raise WriteError(grpc.StatusCode.UNAVAILABLE, "The connection was reset")
        return response

    def _store_late(self, address: Address, request: Any, size: int) -> None:
        with suppress(WriteError, RequestRefused):  # nobody is left to tell
            self._connection.append(address, request, size)
            self._warehouse.stats.count_fault("late_appends")

    async def _wait_while_held(self, dataset: str) -> None:
        if self._faults.for_dataset(dataset).hold_appends:
            self._warehouse.stats.count_fault("hold_appends")
        while self._faults.for_dataset(dataset).hold_appends:
            await self._wait(self._faults.next_change())


def _error_response(address: Address, refusal: RequestRefused) -> Any:
    response = AppendRowsResponse(write_stream=address.name, error=refusal.status)
    if isinstance(refusal, RowsRefused):
        for index, message in sorted(refusal.problems.items()):
            response.row_errors.add(index=index, code="FIELDS_ERROR", message=message)
    return response
