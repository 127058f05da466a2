"""One table's pipelined connection to its default stream. It reopens, and resends what was not acknowledged."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import grpc
from google.cloud.bigquery_storage_v1 import types
from google.protobuf.descriptor_pb2 import DescriptorProto

from tailrace.core.backoff import backoff_seconds
from tailrace.core.errors import Problem, RowError, TailraceError, TransientError
from tailrace.destinations.bigquery.encoder import BAD_ROW_FIX
from tailrace.destinations.bigquery.errors import AppendFailure
from tailrace.destinations.bigquery.protobuf import delimited_header

_ACKNOWLEDGEMENT_SECONDS = 60.0
_IDLE_SECONDS = 300.0
# Longer than new tables and columns take to reach the write path.
_RETRY_SECONDS = 900.0
_PROTO_ROWS, _ROWS = 4, 2
_STATUS_CODES = {code.value[0]: code for code in grpc.StatusCode}


@dataclass(eq=False)
class _Append:
    rows: memoryview
    acknowledgement: Future[None] = field(default_factory=Future)
    queued_at: float = field(default_factory=time.monotonic)


@dataclass
class _Call:
    """One AppendRows call. Responses come in the order of `sent`."""

    outbox: queue.SimpleQueue[_Append | None] = field(default_factory=queue.SimpleQueue)
    sent: deque[_Append] = field(default_factory=deque)
    responses: Any = None
    is_ending: bool = False
    error: Exception | None = None

    def end(self) -> None:
        self.is_ending = True
        self.outbox.put(None)


class AppendStream:
    def __init__(
        self,
        append_rows: Any,
        stream_name: str,
        descriptor: DescriptorProto,
        before_send: Callable[[], None],
        before_reopening: Callable[[], None],
        judge: Callable[[AppendFailure], TailraceError],
    ) -> None:
        self._append_rows = append_rows
        self._before_send = before_send
        self._before_reopening = before_reopening
        self._was_open = False
        self._judge = judge
        self._routing = [("x-goog-request-params", f"write_stream={quote(stream_name)}")]
        self._named = types.AppendRowsRequest.serialize(types.AppendRowsRequest(write_stream=stream_name))
        data = types.AppendRowsRequest.ProtoData
        self._schema = data.serialize(data(writer_schema=types.ProtoSchema(proto_descriptor=descriptor)))
        self._lock = threading.Lock()
        self._pending: dict[_Append, None] = {}
        self._call: _Call | None = None
        self._thread: threading.Thread | None = None
        self._closed = threading.Event()
        self._failures = 0
        self.active_at = time.monotonic()
        self.holdup: str | None = None

    @property
    def unacknowledged(self) -> int:
        return len(self._pending)

    def send(self, rows: memoryview) -> Future[None]:
        append = _Append(rows)
        with self._lock:
            if not self._pending:
                self.active_at = time.monotonic()
            self._pending[append] = None
            if self._call is not None:
                self._call.outbox.put(append)
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="bigquery-append", daemon=True)
                self._thread.start()
        return append.acknowledgement

    def enforce_deadlines(self) -> None:
        with self._lock:
            call, quiet_for = self._call, time.monotonic() - self.active_at
            if call and quiet_for > (_ACKNOWLEDGEMENT_SECONDS if self._pending else _IDLE_SECONDS):
                call.responses.cancel()

    def close(self) -> None:
        """Whatever is not acknowledged yet never will be."""
        with self._lock:
            self._closed.set()
            thread = self._thread
            if self._call is not None:
                self._call.responses.cancel()
        if thread is not None:
            thread.join()

    def _run(self) -> None:
        while (call := self._open_call()) is not None:
            try:
                self._read_responses(call)
            except Exception as error:
                call.error = error
            finally:
                with self._lock:
                    self._call = None
                call.end()
                call.responses.cancel()
            if self._pending and not self._closed.is_set():
                self._recover(call.error)

    def _open_call(self) -> _Call | None:
        with self._lock:
            if self._closed.is_set() or not self._pending:
                self._thread = None
                return None
            call = self._call = _Call()
            for append in self._pending:
                call.outbox.put(append)
            self.active_at = time.monotonic()
            call.responses = self._append_rows(self._requests(call), metadata=self._routing)
            return call

    def _requests(self, call: _Call) -> Iterator[bytes]:
        schema = self._schema
        while (append := call.outbox.get()) is not None and not call.is_ending:
            try:
                # A new connection goes by the table's name, which may be another table's by now.
                if schema and self._was_open:
                    self._before_reopening()
                self._was_open = True
                self._before_send()
            except Exception as error:
                call.error = error
                return
            rows_header = delimited_header(_ROWS, len(append.rows))
            data_header = delimited_header(_PROTO_ROWS, len(schema) + len(rows_header) + len(append.rows))
            call.sent.append(append)
            yield b"".join([self._named, data_header, schema, rows_header, append.rows])
            schema = b""

    def _read_responses(self, call: _Call) -> None:
        try:
            for response in call.responses:
                self.active_at = time.monotonic()
                append = call.sent.popleft()
                if response.row_errors:
                    message = f"BigQuery rejected a row: {response.row_errors[0].message}"
                    self._finish(append, RowError(Problem(code="row_rejected", message=message, fix=BAD_ROW_FIX)))
                elif response.error.code:
                    # Later requests may still succeed, and resending those would double an appended table's rows.
                    call.error = call.error or self._judge(_failure_of(response.error))
                    call.end()
                else:
                    self._failures, self.holdup = 0, None
                    self._finish(append, None)
        except grpc.RpcError as error:
            if self._pending and not self._closed.is_set():
                call.error = call.error or self._judge(AppendFailure(error.code(), error.details() or ""))

    def _recover(self, error: Exception | None) -> None:
        with self._lock:
            pending = list(self._pending)
        is_passing = error is None or isinstance(error, TransientError)
        if error is not None and (not is_passing or time.monotonic() - pending[0].queued_at > _RETRY_SECONDS):
            self.holdup = None
            for append in pending:
                self._finish(append, error)
            return
        self._failures += 1
        self.holdup = None if error is None else str(error)
        self._closed.wait(backoff_seconds(self._failures, first=0.1, longest=20))

    def _finish(self, append: _Append, error: Exception | None) -> None:
        with self._lock:
            del self._pending[append]
        if error is None:
            append.acknowledgement.set_result(None)
        else:
            append.acknowledgement.set_exception(error)


def _failure_of(status: Any) -> AppendFailure:
    message = status.message
    for detail in status.details:
        storage_error = types.StorageError.pb()()
        if detail.Unpack(storage_error):
            message += f" ({storage_error.StorageErrorCode.Name(storage_error.code)})"
    return AppendFailure(_STATUS_CODES.get(status.code, grpc.StatusCode.UNKNOWN), message)
