"""A pipelined AppendRows connection. It reopens, and resends what was not acknowledged."""

import queue
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

import grpc
from google.cloud.bigquery_storage_v1 import types

from tailrace.core.backoff import backoff_seconds
from tailrace.core.destination import Acknowledgement, Rejection
from tailrace.core.errors import TransientError
from tailrace.destinations.bigquery.clients import routing
from tailrace.destinations.bigquery.errors import StartAgainError, TableBehindError, WriteFailure
from tailrace.destinations.bigquery.rows.protobuf import delimited_header
from tailrace.destinations.bigquery.target import BigQueryTarget
from tailrace.destinations.bigquery.write.routes import Append, Route

_PROTO_ROWS, _ROWS = 4, 2


class Host(Protocol):
    settings: BigQueryTarget

    def append_rows(self, requests: Iterator[bytes], metadata: list[tuple[str, str]]) -> Any: ...

    def before_send(self) -> None: ...

    def take_turn(self, connection: "Connection") -> bool:
        """Waits until another connection may be open. False once the pool is closed."""

    def end_turn(self, connection: "Connection") -> None: ...

    def answered(self, append: Append, *, is_given_up: bool = False) -> None: ...

    def isolate(self, route: Route, connection: "Connection") -> None:
        """Moves the route's appends to a connection of their own."""


@dataclass
class _Call:
    """One AppendRows call. Responses come in the order of `sent`."""

    outbox: queue.SimpleQueue[Append | None] = field(default_factory=queue.SimpleQueue)
    sent: deque[Append] = field(default_factory=deque)
    routes: set[Route] = field(default_factory=set)
    responses: Any = None
    is_ending: bool = False
    is_overdue: bool = False
    is_out_of_step: bool = False
    """A buffered append was not stored, so the offsets of all after it are wrong."""
    errors: dict[Route, Exception] = field(default_factory=dict)

    def end(self) -> None:
        self.is_ending = True
        self.outbox.put(None)


class Connection:
    """A shared one carries the default streams of many tables. Any other has one route."""

    def __init__(self, host: Host, *, is_shared: bool) -> None:
        self.is_shared = is_shared
        self._host = host
        self._lock = threading.Lock()
        self._pending: dict[Append, None] = {}
        self._call: _Call | None = None
        self._thread: threading.Thread | None = None
        self._closed = threading.Event()
        self._failures = 0
        self.active_at = time.monotonic()
        self.holdup: str | None = None

    def send(self, append: Append) -> None:
        with self._lock:
            if not self._pending:
                self.active_at = time.monotonic()
            self._pending[append] = None
            if self._call is not None:
                self._call.outbox.put(append)
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="bigquery-append", daemon=True)
                self._thread.start()

    def withdraw(self, route: Route) -> list[Append]:
        with self._lock:
            appends = [append for append in self._pending if append.route is route]
            for append in appends:
                del self._pending[append]
        return appends

    def hang_up_if_idle(self) -> bool:
        """It opens again when it has more to send."""
        with self._lock:
            if self._call is None or self._pending:
                return False
            if not self._call.is_ending:
                self.active_at = time.monotonic()
                self._call.end()
            return True

    def enforce_deadlines(self) -> None:
        settings, quiet_for = self._host.settings, time.monotonic() - self.active_at
        with self._lock:
            if (call := self._call) and (self._pending or call.is_ending) and quiet_for > settings.timeout_seconds:
                call.is_overdue = True
                call.responses.cancel()
        if quiet_for > settings.idle_seconds:
            self.hang_up_if_idle()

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
        while (first := self._first_pending()) is not None and self._host.take_turn(self):
            call = _Call()
            try:
                self._converse(call, first.route)
            except Exception as error:
                call.errors.setdefault(first.route, error)
            finally:
                with self._lock:
                    self._call = None
                call.end()
                if call.responses is not None:
                    call.responses.cancel()
                self._host.end_turn(self)
            if self._pending and not self._closed.is_set():
                self._recover(call)

    def _first_pending(self) -> Append | None:
        with self._lock:
            if self._closed.is_set() or not self._pending:
                self._thread = None
                return None
            return next(iter(self._pending))

    def _converse(self, call: _Call, first: Route) -> None:
        first.open()
        call.routes.add(first)
        with self._lock:
            if self._closed.is_set():
                return
            for append in self._pending:
                call.outbox.put(append)
            call.responses = self._host.append_rows(self._requests(call), routing("write_stream", first.stream_name))
            self._call, self.active_at = call, time.monotonic()
        try:
            for response in call.responses:
                self.active_at = time.monotonic()
                self._on_response(call, call.sent.popleft(), response)
        except grpc.RpcError as error:
            with self._lock:
                unanswered = next(iter(call.sent or self._pending), None)
            if unanswered and not (self._closed.is_set() or call.errors or call.is_out_of_step):
                silence = f"no answer came within {self._host.settings.timeout_seconds:g} s."
                overdue = WriteFailure(grpc.StatusCode.DEADLINE_EXCEEDED, silence)
                call.errors[unanswered.route] = unanswered.route.judge(
                    overdue if call.is_overdue else WriteFailure.of(error)
                )

    def _requests(self, call: _Call) -> Iterator[bytes]:
        last: tuple[Route, bytes] | None = None
        while (append := call.outbox.get()) is not None and not call.is_ending:
            route = append.route
            # Only a default stream takes a second schema on one connection.
            if route.is_buffered and last and last[1] != append.schema:
                return
            try:
                if route not in call.routes:
                    route.open()
                    call.routes.add(route)
                self._host.before_send()
            except Exception as error:
                call.errors.setdefault(route, error)
                return
            with self._lock:
                # Once the call is over, the next one is placing the same appends.
                if self._call is not call:
                    return
                route.place(append)
                call.sent.append(append)
            schema, rows = b"" if last == (route, append.schema) else append.schema, append.rows.message
            last = route, append.schema
            head = types.AppendRowsRequest.pb()(write_stream=route.stream_name)
            if append.offset is not None:
                head.offset.value = append.offset
            rows_header = delimited_header(_ROWS, len(rows))
            data_header = delimited_header(_PROTO_ROWS, len(schema) + len(rows_header) + len(rows))
            yield b"".join([head.SerializeToString(), data_header, schema, rows_header, rows])

    def _on_response(self, call: _Call, append: Append, response: Any) -> None:
        route = append.route
        if call.is_out_of_step:
            return
        is_known = append.is_resent and response.error.code == grpc.StatusCode.ALREADY_EXISTS.value[0]
        if is_known or not (response.row_errors or response.error.code):
            self._failures, self.holdup = 0, None
            self._finish(append)
            return
        if response.row_errors:
            self._set_aside(append, {each.index: each.message for each in response.row_errors})
        elif route not in call.errors:
            call.errors[route] = route.judge(WriteFailure.of_status(response.error))
        if response.row_errors and not route.is_buffered:
            if len(append.rows):
                call.outbox.put(append)
            return
        # On a default stream later requests may still succeed, and resending those could double their rows.
        call.is_out_of_step = route.is_buffered
        call.end()

    def _set_aside(self, append: Append, reasons: dict[int, str]) -> None:
        """BigQuery has stored none of the request, so the rest is sent again."""
        for place, reason in reasons.items():
            append.rejections.append(Rejection(int(append.rows.numbers[place]), "row_rejected", f"BigQuery: {reason}"))
        append.rows, append.offset = append.rows.without(list(reasons)), None
        if not len(append.rows):
            self._finish(append)

    def _recover(self, call: _Call) -> None:
        # The server may end a call with no word of why.
        must_wait = not (call.errors or call.is_out_of_step) and bool(call.sent)
        for route, error in list(call.errors.items()):
            is_passing = isinstance(error, TransientError) and not isinstance(error, StartAgainError)
            if self.is_shared and (not is_passing or isinstance(error, TableBehindError)):
                self._host.isolate(route, self)
            elif is_passing and self._longest_wait() < self._host.settings.retry_seconds:
                self.holdup, must_wait = str(error), True
            else:
                self.holdup = None
                route.fail(error)
                for append in self.withdraw(route):
                    # Any other error is BigQuery's refusal.
                    self._host.answered(append, is_given_up=is_passing)
                    append.acknowledgement.set_exception(error)
        if must_wait:
            self._failures += 1
            self._closed.wait(backoff_seconds(self._failures, first=0.1, longest=20))

    def _longest_wait(self) -> float:
        with self._lock:
            return max((time.monotonic() - append.queued_at for append in self._pending), default=0)

    def _finish(self, append: Append) -> None:
        buffer = append.route.stored(append)
        with self._lock:
            del self._pending[append]
        self._host.answered(append)
        append.acknowledgement.set_result(Acknowledgement(append.rejections, buffer))
