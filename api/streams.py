"""/api/v1/streams"""

from datetime import datetime
from typing import Annotated, Self

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session
from starlette.concurrency import run_in_threadpool

from tailrace.api.context import Context
from tailrace.api.paging import DEFAULT_LIMIT, Cursor, Limit, Page, key_of, page_of
from tailrace.core.errors import Problem
from tailrace.core.refusals import InvalidError
from tailrace.core.reports import Validation
from tailrace.core.schema import Json
from tailrace.models import leases, stream_states
from tailrace.models.database import now
from tailrace.models.tables import JobKind, StoredCheckpoint, Stream, StreamState
from tailrace.services import streams
from tailrace.services.stream_settings import NewStream
from tailrace.services.waiting import CatchUp, not_covered

router = APIRouter(prefix="/streams", tags=["streams"])

# How long a call waits for workers, so that its answer usually shows the outcome.
_START_SECONDS = 10
_DELETE_SECONDS = 20


class CheckpointView(BaseModel):
    position: str = Field(description="All that was committed up to here is in the destination.")
    source_time: datetime | None
    lag_seconds: float | None = Field(description="From `source_time` until now.")
    retained_log_bytes: int | None = Field(description="What the source kept for this stream when it last ran.")
    saved_at: datetime

    @classmethod
    def of(cls, session: Session, stored: StoredCheckpoint) -> Self:
        lag = None if stored.source_time is None else round(max(0, now(session) - stored.source_time), 3)
        fields = {name: getattr(stored, name) for name in ("source_time", "retained_log_bytes", "saved_at")}
        return cls.model_validate(fields | {"position": stored.position["text"], "lag_seconds": lag})


class StreamView(NewStream):
    state: StreamState
    deleting: bool
    error: Problem | None
    holdup: str | None = Field(description="What the stream is waiting for, or retrying.")
    retry_at: datetime | None
    checkpoint: CheckpointView | None
    created_at: datetime
    updated_at: datetime

    @classmethod
    def of(cls, session: Session, stream: Stream) -> Self:
        plain = ("name", "state", "deleting", "error", "holdup", "retry_at", "created_at", "updated_at")
        return cls.model_validate(
            {
                **stream.settings,
                **{name: getattr(stream, name) for name in plain},
                "source": stream.source.name,
                "destination": stream.destination.name,
                "checkpoint": stream.checkpoint and CheckpointView.of(session, stream.checkpoint),
            }
        )


class CaughtUpView(StreamView):
    warnings: list[Problem] = Field([], description="Tables that are left out or not backfilled; the first 50.")


class LeaseView(BaseModel):
    name: str
    queue: leases.Queue
    holder: str = Field(description="host:process id")
    token: int
    expires_at: datetime


@router.get("")
def list_streams(context: Context, cursor: Cursor = None, limit: Limit = DEFAULT_LIMIT) -> Page[StreamView]:
    with context.database.read() as session:
        found = streams.page(session, key_of(cursor), limit + 1)
        return page_of([StreamView.of(session, stream) for stream in found], limit, lambda view: view.name)


@router.post("", status_code=201)
def create_stream(context: Context, new: NewStream) -> StreamView:
    with context.database.write() as session:
        return StreamView.of(session, streams.create(session, new))


@router.get("/{name}")
def get_stream(context: Context, name: str) -> StreamView:
    with context.database.read() as session:
        return StreamView.of(session, streams.get(session, name))


@router.patch("/{name}")
def change_stream(context: Context, name: str, patch: Json) -> StreamView:
    """A JSON merge patch. A running stream drains, and goes on with the new settings."""
    with context.database.write() as session:
        stream = streams.get(session, name)
        streams.change(session, stream, patch)
        return StreamView.of(session, stream)


@router.delete("/{name}", status_code=204, responses={202: {"model": StreamView, "description": "Not finished yet"}})
async def delete_stream(
    context: Context, name: str, force: Annotated[bool, Query(description="Leave what it made behind.")] = False
) -> Response:
    """Drops what Tailrace made at the source, retrying until it can. Destination tables stay."""

    def begin(session: Session) -> str:
        stream = streams.get(session, name)
        streams.delete(session, stream, force=force)
        return stream.id

    def remaining(session: Session) -> StreamView | None:
        stream = session.get(Stream, stream_id)
        return None if stream is None else StreamView.of(session, stream)

    stream_id = await context.write(begin)
    await context.poll(lambda: (view := context.read_now(remaining)) is None or view.error, _DELETE_SECONDS)
    if view := await context.read(remaining):
        return Response(view.model_dump_json(), 202, media_type="application/json")
    return Response(status_code=204)


@router.post("/{name}/validate")
async def validate_stream(context: Context, name: str) -> Validation:
    """Reports every problem at once, and changes nothing."""
    stream = await context.read(lambda session: streams.get(session, name))
    return Validation.model_validate(await context.run_job(JobKind.VALIDATE, {"stream_id": stream.id}))


@router.post("/{name}/start")
async def start_stream(
    context: Context, name: str, force: Annotated[bool, Query(description="Skip validation.")] = False
) -> StreamView:
    """Validates a stream that has never run, then starts it."""
    stream = await context.read(lambda session: streams.get(session, name))
    if stream.state is StreamState.NOT_STARTED and not force:
        validation = await validate_stream(context, name)
        if errors := [problem for problem in validation.problems if problem.severity == "error"]:
            message = " ".join(f"{p.object}: {p.message}" if p.object else p.message for p in errors[:3])
            fix = errors[0].fix if len(errors) == 1 else "Apply the fixes in `problems`."
            raise InvalidError("validation_failed", message, fix, validation.problems)
    await context.write(lambda session: stream_states.start(streams.get(session, name)))
    return await _once_started(context, name)


@router.post("/{name}/pause")
def pause_stream(context: Context, name: str) -> StreamView:
    """The stream is `draining` until its tasks have stored their progress. The source keeps its log meanwhile."""
    with context.database.write() as session:
        stream = streams.get(session, name)
        stream_states.pause(stream)
        return StreamView.of(session, stream)


@router.post("/{name}/resume")
async def resume_stream(context: Context, name: str) -> StreamView:
    await context.write(lambda session: stream_states.resume(streams.get(session, name)))
    return await _once_started(context, name)


@router.post("/{name}/wait")
async def wait_for_stream(
    context: Context, name: str, timeout: Annotated[float, Query(ge=0, le=86_400)] = 60
) -> CaughtUpView:
    """Answers 200 once backfills are done and all that was committed before the call is in the destination."""

    def view(session: Session) -> CaughtUpView:
        stream = streams.get(session, name)
        return CaughtUpView.of(session, stream).model_copy(update={"warnings": not_covered(session, stream)})

    catch_up = CatchUp(context.database, name)
    if not await context.poll(catch_up.is_done, timeout):
        raise await run_in_threadpool(catch_up.timed_out, timeout)
    return await context.read(view)


@router.get("/{name}/leases")
def list_leases(context: Context, name: str) -> Page[LeaseView]:
    """The tasks that work on the stream now."""
    with context.database.read() as session:
        held = leases.held_for(session, streams.get(session, name).id)
        return Page(items=[LeaseView.model_validate(lease, from_attributes=True) for lease in held], next=None)


async def _once_started(context: Context, name: str) -> StreamView:
    def has_outcome() -> bool:
        view = get_stream(context, name)
        return view.state is not StreamState.STARTING or view.holdup is not None

    await context.poll(has_outcome, _START_SECONDS)
    return await context.read(lambda session: StreamView.of(session, streams.get(session, name)))
