"""A stream's objects. They come from its selection, so changing one edits the stream."""

from collections.abc import Collection, Sequence
from typing import Literal

from sqlalchemy import ColumnElement, Select, case, or_, select
from sqlalchemy.orm import Session

from tailrace.core.healing import Halt
from tailrace.core.refusals import InvalidError, NotFoundError
from tailrace.core.schema import Json
from tailrace.core.selection import TablePattern
from tailrace.models import approvals
from tailrace.models.tables import BackfillState, Stream, StreamObject, VerificationState
from tailrace.services import streams

ObjectState = Literal["pending", "flowing", "backfill_only", "healing", "paused", "parked", "dropped", "left_out"]
_IS_BACKFILL_ONLY = StreamObject.stream_id.in_(
    select(Stream.id).where(Stream.settings["backfill"]["only"].as_boolean()).correlate(None)
)
STATE = case(
    (StreamObject.backfill_state == BackfillState.UNSUPPORTED, "left_out"),
    (StreamObject.parked, "parked"),
    *((StreamObject.halt == halt, halt.value) for halt in Halt),
    (StreamObject.generation.is_(None), "pending"),
    (_IS_BACKFILL_ONLY, "backfill_only"),
    else_="flowing",
)
_MOST_WILDCARDS = 100


def selected(stream: Stream) -> Select[StreamObject]:
    return select(StreamObject).where(StreamObject.stream_id == stream.id, ~StreamObject.deselected)


def has_problem(stream: Stream) -> ColumnElement[bool]:
    """An appended object stops its whole stream, which then holds the error."""
    holder = [StreamObject.name == stream.error["object"]] if stream.error and stream.error["object"] else []
    return or_(
        StreamObject.error.is_not(None),
        StreamObject.backfill_error.is_not(None),
        StreamObject.sweep_error.is_not(None),
        StreamObject.dead_letters > 0,
        StreamObject.verification_state.is_not_distinct_from(VerificationState.DIFFERENT),
        approvals.IS_AWAITED,
        *holder,
    )


def get(session: Session, stream: Stream, name: str) -> StreamObject:
    if found := session.scalar(selected(stream).where(StreamObject.name == name)):
        return found
    fix = "List its objects. They are named schema.table, and appear once the stream has started."
    raise NotFoundError("object_not_found", f"Stream {stream.name} has no object {name[:200]}.", fix)


def ids_matching(
    session: Session, stream: Stream, patterns: Sequence[str] | None, states: Collection[BackfillState]
) -> list[int]:
    """Each pattern must match something, so that a slip does not pass for work done."""
    columns = (StreamObject.id, StreamObject.name, StreamObject.backfill_state)
    found = {row.name: row for row in session.execute(selected(stream).with_only_columns(*columns))}
    chosen = set(found) if patterns is None else found.keys() & patterns
    others = [text for text in patterns or () if text not in found]
    if sum("*" in text for text in others) > _MOST_WILDCARDS:
        raise InvalidError("invalid_request", f"objects: over {_MOST_WILDCARDS} have a wildcard.", "Send fewer.")
    for text in others:
        pattern = TablePattern(text)
        if not (matches := {name for name in found if pattern.names(name)}):
            raise NotFoundError("object_not_found", f"No object of {stream.name} matches {text}.", "List its objects.")
        chosen |= matches
    return [found[name].id for name in sorted(chosen) if found[name].backfill_state in states]


def change(session: Session, stream: Stream, item: StreamObject, patch: Json) -> None:
    streams.patch(session, stream, {"tables": {item.name: patch}})


def remove(session: Session, stream: Stream, item: StreamObject) -> None:
    """Its destination table stays."""
    streams.patch(session, stream, {"exclude": [*stream.settings["exclude"], item.name]})
