"""Times a stream named `orders`, from its turning `running` until `wait` answers."""

import time
from dataclasses import dataclass

from benchmarks.peaks import PeakMemory
from benchmarks.sink import Sink
from tailrace.demo.processes import BigQueryService, TailraceService

MEMORY_TARGET_MB = 400


@dataclass(frozen=True)
class Result:
    rate: float
    ceilings: list[float]
    """The rates of the clients that it is compared with."""
    start_seconds: float
    megabytes: float


class TimedStream:
    def __init__(self, source: dict, bigquery: BigQueryService, sink: Sink, tailrace: TailraceService):
        self._sink, self._tailrace = sink, tailrace
        # The local BigQuery only keeps the table's definition.
        destination = {"project_id": "local", "emulator": bigquery.emulator | {"grpc": sink.address}}
        self._post("/connections", name="source", **source)
        self._post("/connections", name="sink", type="bigquery", mask_key="0123456789abcdef", **destination)

    def create(self, **settings: object) -> None:
        self._post(
            "/streams", name="orders", source="source", destination="sink", target={"dataset": "shop"}, **settings
        )

    def delete(self) -> None:
        self._tailrace.http.delete("/api/v1/streams/orders")

    def pause(self) -> None:
        self._post("/streams/orders/pause")
        while self._tailrace.http.get("/api/v1/streams/orders").json()["state"] != "paused":
            time.sleep(0.05)

    def measure(self, action: str, rows: int, ceiling_rates: list[float]) -> Result:
        with PeakMemory(self._tailrace.pid) as peak:
            asked = time.perf_counter()
            self._post(f"/streams/orders/{action}")
            early = self._sink.take_count()
            running = time.perf_counter()
            self._post("/streams/orders/wait?timeout=500")
            done = time.perf_counter()
        if (received := early + self._sink.take_count()) != rows:
            raise RuntimeError(f"The sink received {received:,} rows, not {rows:,}.")
        return Result((rows - early) / (done - running), ceiling_rates, running - asked, peak.megabytes)

    def _post(self, path: str, **body: object) -> None:
        response = self._tailrace.http.post(f"/api/v1{path}", json=body or None)
        if response.is_error:
            raise RuntimeError(response.text)
