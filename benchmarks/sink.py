"""A Storage Write API that only counts and acknowledges, in a process of its own."""

import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection
from unittest.mock import patch

import grpc
from google.cloud.bigquery_storage_v1 import types

from tailrace.sandbox.ports import free_port


class Sink:
    def __init__(self, address: str, pipe: Connection) -> None:
        self.address = address
        self._pipe = pipe

    def take_count(self) -> int:
        """The rows received since the last call."""
        self._pipe.send(None)
        return self._pipe.recv()


@contextmanager
def running_sink() -> Iterator[Sink]:
    context, address = multiprocessing.get_context("spawn"), f"127.0.0.1:{free_port()}"
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(address, theirs))
    # The sink shares the cores, so it should not spend them mapping memory anew for each request.
    with patch.dict(os.environ, MALLOC_MMAP_THRESHOLD_=str(16 << 20), MALLOC_TRIM_THRESHOLD_=str(64 << 20)):
        process.start()
    try:
        sink = Sink(address, ours)
        sink.take_count()
        yield sink
    finally:
        process.kill()
        process.join()


def _serve(address: str, pipe: Connection) -> None:
    counts: list[int] = []
    acknowledgement = types.AppendRowsResponse.serialize(types.AppendRowsResponse(append_result={}))
    parse = types.AppendRowsRequest.pb().FromString

    def append_rows(requests: Iterator[bytes], _: object) -> Iterator[bytes]:
        for request in requests:
            counts.append(len(parse(request).proto_rows.rows.serialized_rows))
            yield acknowledgement

    methods = {"AppendRows": grpc.stream_stream_rpc_method_handler(append_rows)}
    handler = grpc.method_handlers_generic_handler("google.cloud.bigquery.storage.v1.BigQueryWrite", methods)
    server = grpc.server(ThreadPoolExecutor(32), [handler], options=[("grpc.max_receive_message_length", -1)])
    server.add_insecure_port(address)
    server.start()
    while True:
        pipe.recv()
        pipe.send(sum(counts))
        counts.clear()
