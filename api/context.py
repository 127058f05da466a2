"""What routes need from the server, and how they wait for workers without holding a thread."""

import asyncio
import time
from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import Depends, Request
from sqlalchemy.orm import Session
from starlette.concurrency import run_in_threadpool

from tailrace.core.refusals import UnavailableError
from tailrace.core.schema import Json
from tailrace.models.tables import JobKind
from tailrace.services import jobs
from tailrace.services.control import Control

Result = TypeVar("Result")

_POLL_SECONDS = 0.03
_SLOWEST_POLL_SECONDS = 0.25


class RequestContext:
    def __init__(self, request: Request) -> None:
        self._request = request
        control: Control = request.app.state.control
        self.database, self.vault = control.database, control.vault

    def read_now(self, work: Callable[[Session], Result]) -> Result:
        with self.database.read() as session:
            return work(session)

    async def read(self, work: Callable[[Session], Result]) -> Result:
        return await run_in_threadpool(self.read_now, work)

    async def write(self, work: Callable[[Session], Result]) -> Result:
        def transaction() -> Result:
            with self.database.write() as session:
                return work(session)

        return await run_in_threadpool(transaction)

    async def poll(self, check: Callable[[], Result], seconds: float) -> Result:
        """Returns the first true result, or the last one when time is up or the client has gone."""
        began = time.monotonic()
        while not (result := await run_in_threadpool(check)):
            waited = time.monotonic() - began
            if waited >= seconds or await self._request.is_disconnected():
                break
            if self._request.app.state.stopping.is_set():
                raise UnavailableError("shutting_down", "The server is shutting down.", "Ask again once it is back.")
            await asyncio.sleep(min(_SLOWEST_POLL_SECONDS, _POLL_SECONDS + waited / 100))
        return result

    async def run_job(self, kind: JobKind, arguments: Json) -> Json:
        job_id = await self.write(lambda session: jobs.submit(session, kind, arguments))
        try:
            result = await self.poll(
                lambda: self.read_now(lambda session: jobs.result(session, job_id)), jobs.LONGEST_SECONDS
            )
        finally:
            await self.write(lambda session: jobs.discard(session, job_id))
        if result is None:
            message = f"No worker finished this within {jobs.LONGEST_SECONDS} s."
            raise UnavailableError("job_timed_out", message, "Look at the server's log, and at the source's load.")
        return result


Context = Annotated[RequestContext, Depends()]
