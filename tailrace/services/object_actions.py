"""What a person can have done to one object: a backfill, a rebuild, a pause and its end."""

from typing import Annotated

from pydantic import Field

from tailrace.core.conditions import parse_condition
from tailrace.core.config import Config
from tailrace.core.errors import Problem
from tailrace.core.healing import Halt, Remedy, Scope
from tailrace.core.mapping import ConditionText
from tailrace.core.refusals import ConflictError, InvalidError
from tailrace.core.schema import TableSchema
from tailrace.models import backfill_states, events, notices, object_states, stream_states, verifications
from tailrace.models.backfill_states import REQUESTED, UNDER_WAY
from tailrace.models.tables import BackfillState, EventKind, Stream, StreamObject


class BackfillChoice(Config):
    where: Annotated[ConditionText, Field(examples=["created_at >= '2025-01-01'"])] | None = Field(
        None, description="Copy only the rows that meet this again, and sweep nothing. By the source's names."
    )


class PauseOptions(Config):
    accept_gap: bool = Field(False, description="Needed for an appended table, whose history will lack the pause.")


def start_backfill(stream: Stream, item: StreamObject, where: str | None = None) -> None:
    _require_copyable(item)
    if where is not None:
        _start_partial(stream, item, where)
        return
    if item.flowing and object_states.holds_stream(stream, item):
        object_states.park(item, Problem.model_validate(stream.error))
    _give_up_condition(item)
    if (item.backfill_state in UNDER_WAY and item.remedy is None and item.flowing) or item.backfill_requested:
        return
    stream_states.reopen(stream)
    if item.remedy is None and backfill_states.has_unfinished_chunks(item):
        events.record(item, EventKind.BACKFILL_REQUESTED, "Its backfill goes on.")
        item.backfill_state, item.backfill_error = BackfillState.PENDING, None
        return
    events.record(item, EventKind.BACKFILL_REQUESTED, "A backfill begins.")
    item.needs_sweep |= item.backfill_state is BackfillState.COMPLETED and item.remedy is None
    _request(item, _asked("A backfill was asked for."))


def rebuild(stream: Stream, item: StreamObject) -> None:
    _require_started(item)
    if item.flowing and object_states.holds_stream(stream, item):
        object_states.park(item, Problem.model_validate(stream.error))
    stream_states.reopen(stream)
    events.record(item, EventKind.BACKFILL_REQUESTED, "It is to be rebuilt in a new table.")
    _request(item, _asked("A rebuild was asked for.", rebuilds=True))


def pause(stream: Stream, item: StreamObject, options: PauseOptions) -> None:
    _require_started(item)
    if item.halt is Halt.PAUSED:
        return
    if not stream.follows_log or item.halt is Halt.DROPPED:
        raise ConflictError("object_not_flowing", f"{item.name} takes no changes.", "To end its backfill, stop that.")
    if not (item.is_merged or options.accept_gap):
        message = f"{item.name} is appended to, and its history would lack the changes made during the pause."
        raise ConflictError("pause_loses_history", message, "Pause the whole stream, or set accept_gap.")
    events.record(item, EventKind.OBJECT_PAUSED, "It was paused. Its changes are skipped until it is resumed.")
    object_states.halt(item, Halt.PAUSED)
    backfill_states.drop_remedy(item)
    verifications.cancel(item, "It was paused.")
    item.parked, item.error, item.backfill_error, item.backfill_requested = False, None, None, False
    if item.backfill_state in (*UNDER_WAY, BackfillState.FAILED):
        backfill_states.end(item, BackfillState.STOPPED)
    stream_states.ask_reader(stream)


def resume(stream: Stream, item: StreamObject) -> None:
    """One that has stopped its stream starts that again, too."""
    _require_copyable(item)
    is_holding = object_states.holds_stream(stream, item)
    if (item.flowing and not is_holding) or item.backfill_requested:
        return
    events.record(item, EventKind.OBJECT_RESUMED, "It was resumed.")
    if is_holding and item.flowing and (stream.error or {})["code"] in ("schema_change_parked", "mapping_outdated"):
        # It has missed nothing, and can still follow the change.
        item.accepts_change = True
    else:
        start_backfill(stream, item)
    if is_holding:
        stream_states.resume(stream)


def _start_partial(stream: Stream, item: StreamObject, where: str) -> None:
    if item.backfill_state not in UNDER_WAY:
        _give_up_condition(item)
    if not item.flowing or item.remedy or item.backfill_requested or backfill_states.has_unfinished_chunks(item):
        message = f"{item.name} has a backfill that is not finished, or needs a whole one."
        raise ConflictError("backfill_unfinished", message, "Start its backfill with no `where`, and let that end.")
    condition, table = parse_condition(where), TableSchema.model_validate(item.definition)
    readable = {column.name for column in table.columns if not column.mask}
    if unknown := sorted({test.column for test in condition.tests()} - readable):
        message = f"where: {item.name} has no column {unknown[0]}, or it is excluded or masked."
        raise InvalidError("invalid_request", message, "Correct the name; case matters.")
    if not table.key:
        notices.add(item, object_states.ROWS_REPEATED)
    stream_states.reopen(stream)
    events.record(item, EventKind.BACKFILL_REQUESTED, "A backfill of some of its rows begins.")
    _request(item, _asked("A backfill was asked for.", scopes=(Scope(where=condition),)))


def _give_up_condition(item: StreamObject) -> None:
    """A backfill with a `where` gives way to the next, since its condition may be what is wrong."""
    remedy = backfill_states.remedy_of(item)
    is_waiting = remedy and remedy.scopes and any(scope.where for scope in remedy.scopes)
    if is_waiting or backfill_states.is_conditional(item):
        backfill_states.stop(item)
        backfill_states.cancel_chunks(item, backfill_states.KINDS, only_unfinished=True)


def _asked(reason: str, *, rebuilds: bool = False, scopes: tuple[Scope, ...] | None = None) -> Remedy:
    return Remedy(code=REQUESTED, reason=reason, is_asked=True, rebuilds=rebuilds, scopes=scopes)


def _request(item: StreamObject, remedy: Remedy) -> None:
    if item.halt is Halt.PAUSED:
        item.halt = Halt.HEALING
    backfill_states.request(item, remedy)


def _require_copyable(item: StreamObject) -> None:
    if item.backfill_state is BackfillState.UNSUPPORTED:
        cause = Problem.model_validate(item.error)
        raise ConflictError("object_left_out", f"{item.name} is left out: {cause.message}", cause.fix, [cause])
    if item.halt is Halt.DROPPED:
        message = f"{item.name} is gone from the source."
        raise ConflictError("table_missing", message, "It is copied again if it comes back. Otherwise remove it.")


def _require_started(item: StreamObject) -> None:
    _require_copyable(item)
    if item.generation is None:
        raise ConflictError("object_not_started", f"{item.name} has no destination table yet.", "Wait until it starts.")
