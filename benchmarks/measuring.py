"""Times a stream, from its turning `running` until `wait` answers."""

import time
from abc import ABC, abstractmethod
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


class TimedStream(ABC):
    def __init__(self, tailrace: TailraceService, name: str, source: dict, destination: dict, target: dict):
        self._tailrace, self._name, self._target = tailrace, name, target
        self._post("/connections", name=f"{name}-source", **source)
        self._post("/connections", name=name, **destination)

    def create(self, **settings: object) -> None:
        ends = {"source": f"{self._name}-source", "destination": self._name}
        self._post("/streams", name=self._name, **ends, target=self._target, **settings)

    def delete(self) -> None:
        self._tailrace.http.delete(f"/api/v1/streams/{self._name}")

    def pause(self) -> None:
        self._post(f"/streams/{self._name}/pause")
        while self._tailrace.http.get(f"/api/v1/streams/{self._name}").json()["state"] != "paused":
            time.sleep(0.05)

    def measure(self, action: str, rows: int, ceiling_rates: list[float]) -> Result:
        with PeakMemory(self._tailrace.pid) as peak:
            asked = time.perf_counter()
            self._post(f"/streams/{self._name}/{action}")
            early = self._received_early()
            running = time.perf_counter()
            self._post(f"/streams/{self._name}/wait?timeout=500")
            done = time.perf_counter()
        self._check(rows - early)
        return Result((rows - early) / (done - running), ceiling_rates, running - asked, peak.megabytes)

    def _received_early(self) -> int:
        return 0

    @abstractmethod
    def _check(self, rows: int) -> None:
        """Raises unless these have arrived since the clock started."""

    def _post(self, path: str, **body: object) -> None:
        response = self._tailrace.http.post(f"/api/v1{path}", json=body or None)
        if response.is_error:
            raise RuntimeError(response.text)


class SinkStream(TimedStream):
    def __init__(self, source: dict, bigquery: BigQueryService, sink: Sink, tailrace: TailraceService):
        self._sink = sink
        # The local BigQuery only keeps the table's definition.
        destination = {"type": "bigquery", "project_id": "local", "mask_key": "0123456789abcdef"}
        destination["emulator"] = bigquery.emulator | {"grpc": sink.address}
        super().__init__(tailrace, "orders", source, destination, {"dataset": "shop"})

    def _received_early(self) -> int:
        return self._sink.take_count()

    def _check(self, rows: int) -> None:
        require_count(self._sink.take_count(), rows)


def require_count(received: int, rows: int) -> None:
    if received != rows:
        raise RuntimeError(f"The destination received {received:,} rows, not {rows:,}.")
