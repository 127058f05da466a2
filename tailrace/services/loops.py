"""A process's background loops. It is ready while each keeps finishing its passes, not merely while it is alive."""

import threading
import time
from collections.abc import Callable
from typing import Literal, Self

import structlog
from pydantic import BaseModel, Field

from tailrace.core.errors import ControlUnavailableError, NeedsPersonError, Problem, TailraceError, problem_of

logger = structlog.get_logger()

_RETRY_SECONDS = 1.0
_OVERDUE_SECONDS = 15.0


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Readiness(BaseModel):
    status: Literal["ok", "not_ready"]
    troubles: dict[str, str] = Field(description="By the part of this process that is making no progress.")


class _Loop:
    def __init__(self, name: str, seconds: float) -> None:
        self.name = name
        self.seconds = seconds
        self.passed_at: float | None = None
        self.failure: str | None = None

    def trouble(self) -> str | None:
        if self.failure or self.passed_at is None:
            return self.failure or "It is starting."
        waited = time.monotonic() - self.passed_at
        return f"It has not finished a pass for {waited:.0f} s." if waited > self.seconds + _OVERDUE_SECONDS else None


class Loops:
    def __init__(self) -> None:
        self.stopping = threading.Event()
        self.fatal: Problem | None = None
        """Why the process stopped by itself."""
        self._loops: list[_Loop] = []
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        if self.fatal is not None:
            raise NeedsPersonError(self.fatal)

    def start(self, name: str, seconds: float, one_pass: Callable[[], object], *, is_vital: bool = True) -> None:
        """A pass that raises NeedsPersonError ends the process. Only vital loops count for readiness."""
        loop = _Loop(name, seconds)
        if is_vital:
            self._loops.append(loop)
        self._threads.append(threading.Thread(target=self._run, args=(loop, one_pass), name=name))
        self._threads[-1].start()

    def stop(self) -> None:
        self.stopping.set()
        for thread in self._threads:
            thread.join()

    def troubles(self) -> dict[str, str]:
        if self.stopping.is_set():
            return {"process": "It is shutting down."}
        return {loop.name: trouble for loop in self._loops if (trouble := loop.trouble())}

    def readiness(self) -> Readiness:
        troubles = self.troubles()
        return Readiness(status="not_ready" if troubles else "ok", troubles=troubles)

    def _run(self, loop: _Loop, one_pass: Callable[[], object]) -> None:
        while not self.stopping.is_set():
            try:
                if one_pass() is not NOT_YET:
                    if loop.failure:
                        logger.info("working again", loop=loop.name)
                    loop.passed_at, loop.failure = time.monotonic(), None
            except NeedsPersonError as error:
                self.fatal = error.problem
                self.stopping.set()
            except Exception as error:
                self._note_failure(loop, error)
            self.stopping.wait(_RETRY_SECONDS if loop.failure else loop.seconds)

    def _note_failure(self, loop: _Loop, error: Exception) -> None:
        is_outage = isinstance(error, ControlUnavailableError)
        # Readiness is open to all, so the driver's words stay in the log.
        failure = "The control database cannot be reached." if is_outage else problem_of(error).message
        if failure != loop.failure:
            is_known = is_outage or isinstance(error, TailraceError)
            cause = str(error) if is_outage else None
            logger.warning(failure, loop=loop.name, cause=cause, exc_info=not is_known)
        loop.failure = failure


NOT_YET = object()
"""What a pass returns when it has not failed, but has no progress to show."""
