"""/api/v1/streams/{name}/backfill: many objects' backfills at once."""

from collections.abc import Callable, Collection

from pydantic import BaseModel, Field

from tailrace.api.context import Context
from tailrace.api.routing import new_router
from tailrace.core.config import Config
from tailrace.core.errors import Problem
from tailrace.core.phrases import counted
from tailrace.core.refusals import ConflictError
from tailrace.models import backfill_states, stream_states
from tailrace.models.database import in_short_writes
from tailrace.models.tables import BackfillState, Stream, StreamObject
from tailrace.services import object_actions, objects, streams
from tailrace.services.access import audit
from tailrace.services.stream_settings import Pattern

router = new_router("objects", "/streams/{name}/backfill")

_NOT_COPIED = (BackfillState.NOT_STARTED, BackfillState.STOPPED, BackfillState.FAILED)


class ObjectChoice(Config):
    objects: list[Pattern] | None = Field(None, min_length=1, description="Names or patterns. All, by default.")
    backfill_states: list[BackfillState] | None = Field(None, min_length=1, description="Only those in these states.")


class BulkResult(BaseModel):
    changed: list[str]
    unchanged: list[str] = Field(description="They were as wanted already.")
    refused: list[Problem]


@router.post("/start")
def start_backfills(context: Context, name: str, choice: ObjectChoice | None = None) -> BulkResult:
    """With no choice, it starts every backfill that is not started, stopped or failed."""
    choice = choice or ObjectChoice()
    states = choice.backfill_states or (list(BackfillState) if choice.objects else _NOT_COPIED)
    return _for_each(context, name, choice, states, object_actions.start_backfill)


@router.post("/stop")
def stop_backfills(context: Context, name: str, choice: ObjectChoice | None = None) -> BulkResult:
    """With no choice, it stops every backfill that is pending or active."""
    choice = choice or ObjectChoice()
    states = choice.backfill_states or (list(BackfillState) if choice.objects else backfill_states.UNDER_WAY)
    return _for_each(context, name, choice, states, lambda _, item: backfill_states.stop(item))


def _for_each(
    context: Context,
    name: str,
    choice: ObjectChoice,
    states: Collection[BackfillState],
    change: Callable[[Stream, StreamObject], None],
) -> BulkResult:
    with context.database.read() as session:
        stream_states.require_started(stream := streams.get(session, name))
        ids = objects.ids_matching(session, stream, choice.objects, states)
    result = BulkResult(changed=[], unchanged=[], refused=[])
    for part in in_short_writes(ids):
        with context.writing() as session:
            stream, changed_before = streams.get(session, name), len(result.changed)
            batch = objects.selected(stream).where(StreamObject.id.in_(part))
            with session.no_autoflush:
                for item in session.scalars(batch.order_by(StreamObject.name)).all():
                    before = item.backfill_state
                    try:
                        change(stream, item)
                    except ConflictError as error:
                        result.refused.append(error.problem.about(item.name))
                    else:
                        (result.unchanged if item.backfill_state is before else result.changed).append(item.name)
            audit.note(session, f"Changed {counted(len(result.changed) - changed_before, 'backfill')}.")
    return result
