"""Tells a task that its worker is shutting down or gone. The task then drains; nothing interrupts it."""

import os
import signal

_worker: int | None = None
_is_asked = False


def listen(worker: int) -> None:
    global _worker
    _worker = worker
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, _ask)


def is_wanted() -> bool:
    return _is_asked or (_worker is not None and os.getppid() != _worker)


def _ask(*_: object) -> None:
    global _is_asked
    _is_asked = True
