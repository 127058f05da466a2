"""/api/v1/streams/{name}/validate, start, pause, resume and wait"""

import time
from typing import Annotated

from fastapi import Query
from sqlalchemy.orm import Session
from starlette.concurrency import run_in_threadpool

from tailrace.api.context import Context
from tailrace.api.routing import VIEWER, new_router
from tailrace.api.stream_schemas import CaughtUpView, StartedView, StreamView
from tailrace.core.errors import Problem
from tailrace.core.refusals import InvalidError
from tailrace.core.reports import Validation
from tailrace.core.schema import Json
from tailrace.models import stream_states
from tailrace.models.tables import JobKind, StreamState
from tailrace.services import streams
from tailrace.services.access import audit
from tailrace.services.stream_settings import StartOptions
from tailrace.services.waiting import CatchUp, last_writes, not_covered, not_visible

router = new_router("streams", "/streams/{name}")

# How long a call waits for workers, so that its answer usually shows the outcome.
_START_SECONDS = 10


@router.post("/validate")
async def validate_stream(context: Context, name: str, options: StartOptions | None = None) -> Validation:
    """Reports every problem at once, and changes nothing. It takes the options that a start would."""
    return await _validate(context, name, options, is_audited=True)


@router.post("/start")
async def start_stream(
    context: Context,
    name: str,
    options: StartOptions | None = None,
    force: Annotated[bool, Query(description="Skip validation.")] = False,
) -> StartedView:
    """Validates a stream that has never run, then starts it. One that is running stays as it is."""

    def start(session: Session) -> None:
        streams.start(session, streams.get(session, name), options)
        if force:
            audit.note(session, "Validation was skipped.")

    stream = await context.read(lambda session: streams.get(session, name))
    problems: list[Problem] = []
    if stream.state is StreamState.NOT_STARTED and not force:
        problems = (await _validate(context, name, options, is_audited=False)).problems
        if errors := [problem for problem in problems if problem.severity == "error"]:
            message = " ".join(f"{p.object}: {p.message}" if p.object else p.message for p in errors[:3])
            fix = errors[0].fix if len(errors) == 1 else "Apply the fixes in `problems`."
            raise InvalidError("validation_failed", message, fix, problems)
    await context.write(start)
    return StartedView(**dict(await _once_started(context, name)), warnings=problems)


@router.post("/pause")
def pause_stream(context: Context, name: str) -> StreamView:
    """The stream is `draining` until its tasks have stored their progress. Changes wait in the source's log."""
    with context.writing() as session:
        stream_states.pause(stream := streams.get(session, name))
        return StreamView.of(stream)


@router.post("/resume")
async def resume_stream(context: Context, name: str) -> StreamView:
    """Goes on from the checkpoint, after a pause or a failure."""
    await context.write(lambda session: stream_states.resume(streams.get(session, name)))
    return await _once_started(context, name)


@router.post("/wait", openapi_extra=VIEWER)
async def wait_for_stream(
    context: Context,
    name: str,
    timeout: Annotated[float, Query(ge=0, le=86_400, description="In seconds.")] = 60,
    visible: Annotated[bool, Query(description="Also wait until queries see it, whatever max_staleness is.")] = False,
) -> CaughtUpView:
    """Answers 200 once backfills and sweeps are done, and all that was committed before the call is written."""

    def view(session: Session) -> CaughtUpView:
        stream = streams.get(session, name)
        return CaughtUpView.of(stream).model_copy(update={"warnings": not_covered(session, stream)})

    catch_up, deadline = CatchUp(context.database, name), time.monotonic() + timeout
    if not await context.poll(catch_up.is_done, timeout):
        raise await run_in_threadpool(catch_up.timed_out, timeout)
    if visible:
        await _until_visible(context, name, timeout, deadline)
    return await context.read(view)


async def _until_visible(context: Context, name: str, timeout: float, deadline: float) -> None:
    def facts(session: Session) -> tuple[str, set[str], dict[str, tuple[Json, float]]]:
        stream = streams.get(session, name)
        return stream.id, stream.pools, last_writes(session, stream)

    stream_id, pools, writes = await context.read(facts)
    measured_at = time.monotonic()
    arguments = {"stream_id": stream_id, "placements": {name: placement for name, (placement, _) in writes.items()}}
    staleness = (await context.run_job(JobKind.STALENESS, arguments, pools, is_audited=False))["seconds"]

    def remaining() -> dict[str, float]:
        left = {name: staleness[name] - age - (time.monotonic() - measured_at) for name, (_, age) in writes.items()}
        return {name: seconds for name, seconds in left.items() if seconds > 0}

    if not await context.poll(lambda: not remaining(), deadline - time.monotonic()) and (left := remaining()):
        raise not_visible(timeout, left)


async def _validate(context: Context, name: str, options: StartOptions | None, *, is_audited: bool) -> Validation:
    def job(session: Session) -> tuple[Json, set[str]]:
        stream = streams.get(session, name)
        start = streams.start_options(stream, options)
        return {"stream_id": stream.id, "start": {} if stream.checkpoint else start.model_dump()}, stream.pools

    arguments, pools = await context.read(job)
    return Validation.model_validate(await context.run_job(JobKind.VALIDATE, arguments, pools, is_audited=is_audited))


async def _once_started(context: Context, name: str) -> StreamView:
    def has_outcome(session: Session) -> bool:
        stream = streams.get(session, name)
        return stream.state is not StreamState.STARTING or stream.holdup is not None

    await context.poll(lambda: context.read_now(has_outcome), _START_SECONDS)
    return await context.read(lambda session: StreamView.of(streams.get(session, name)))
