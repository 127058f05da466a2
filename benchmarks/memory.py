"""Peak memory of a server's worker processes, as Linux reports it."""

import re
import threading
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil


class PeakMemory:
    """`megabytes` is the highest peak RSS of any one process under the server while the block ran."""

    def __init__(self, server_pid: int) -> None:
        self.megabytes = 0.0
        self._server = psutil.Process(server_pid)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()
        self._sample()

    def _watch(self) -> None:
        while not self._stop.wait(0.2):
            self._sample()

    def _sample(self) -> None:
        for process in self._server.children(recursive=True):
            with suppress(OSError):
                for kilobytes in re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                    self.megabytes = max(self.megabytes, int(kilobytes) * 1024 / 1e6)
