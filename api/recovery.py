"""/api/v1/streams/{name}/recover and recovery-choices"""

from sqlalchemy.orm import Session

from tailrace.api.context import Context
from tailrace.api.routing import new_router
from tailrace.api.stream_schemas import StreamView
from tailrace.core.recovery import RecoverOptions, RecoveryChoices
from tailrace.core.refusals import ConflictError
from tailrace.core.schema import Json
from tailrace.models import recoveries, stream_states
from tailrace.models.tables import JobKind, Stream, StreamState
from tailrace.services import streams
from tailrace.services.access import audit

router = new_router("streams", "/streams/{name}")

# How long a call waits for workers, so that its answer usually shows the outcome.
_RECOVER_SECONDS = 30


@router.post("/recovery-choices")
async def list_recovery_choices(context: Context, name: str, options: RecoverOptions | None = None) -> RecoveryChoices:
    """Asks the source where the stream could go on from, and changes nothing. Options are checked as by `recover`."""
    return await _choices(context, name, options)


@router.post("/recover")
async def recover_stream(context: Context, name: str, options: RecoverOptions | None = None) -> StreamView:
    """Goes on after a lost slot, a purged log or a failover. `last_recovery` then says which changes are missing."""
    chosen = options or RecoverOptions()

    def request(session: Session) -> None:
        recoveries.request(_recoverable(session, name), chosen, is_automatic=False)
        audit.note(session, f"Options: {chosen.model_dump_json()}")

    def has_outcome(session: Session) -> bool:
        stream = streams.get(session, name)
        return stream.error is not None or stream.state is not StreamState.STARTING

    await _choices(context, name, chosen)
    await context.write(request)
    await context.poll(lambda: context.read_now(has_outcome), _RECOVER_SECONDS)
    return await context.read(lambda session: StreamView.of(streams.get(session, name)))


async def _choices(context: Context, name: str, options: RecoverOptions | None) -> RecoveryChoices:
    """Options that the source cannot serve are refused."""

    def job(session: Session) -> tuple[Json, set[str]]:
        stream = _recoverable(session, name)
        return {"stream_id": stream.id, "options": options and options.model_dump(mode="json")}, stream.pools

    arguments, pools = await context.read(job)
    return RecoveryChoices.model_validate(
        await context.run_job(JobKind.RECOVERY_CHOICES, arguments, pools, is_audited=False)
    )


def _recoverable(session: Session, name: str) -> Stream:
    stream_states.require_started(stream := streams.get(session, name))
    if stream.checkpoint is None:
        raise ConflictError("no_checkpoint", f"Stream {name} has not read any log.", "Start or resume it instead.")
    return stream
