"""What a person can do with a stream's dead letters."""

from collections.abc import Callable, Sequence
from typing import Annotated

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Select, select, update
from sqlalchemy.orm import Session, contains_eager

from tailrace.core.config import Config, Text
from tailrace.core.errors import Problem
from tailrace.core.phrases import counted
from tailrace.core.refusals import NotFoundError
from tailrace.core.schema import TableSchema
from tailrace.models import dead_letters, events, stream_states
from tailrace.models.tables import EventKind, StoredLetter, Stream, StreamObject
from tailrace.services import objects

LetterId = Annotated[int, Field(ge=1, lt=2**63)]
_CHANGE_THE_ROW = "Change the row at the source: a good change clears its dead letter. Or discard it."


class LetterChoice(Config):
    """With neither, all of the stream's."""

    ids: list[LetterId] | None = Field(None, min_length=1, max_length=1000)
    object: Text | None = Field(None, description="Only this object's.")


class LettersChanged(BaseModel):
    count: int
    refused: list[Problem] = Field(description="By object, why its dead letters were left as they are.")


def of_stream(stream: Stream) -> Select[StoredLetter]:
    query = select(StoredLetter).join(StreamObject).where(StreamObject.stream_id == stream.id, ~StreamObject.deselected)
    return query.options(contains_eager(StoredLetter.object).load_only(StreamObject.name))


def get(session: Session, stream: Stream, letter_id: int) -> StoredLetter:
    if found := session.scalar(of_stream(stream).where(StoredLetter.id == letter_id)):
        return found
    raise _not_found(stream, letter_id)


def retry(session: Session, stream: Stream, choice: LetterChoice) -> LettersChanged:
    def request(item: StreamObject, *which: ColumnElement[bool]) -> int | Problem:
        if problem := _why_not_retried(item):
            return problem.about(item.name)
        can_be_resent = StoredLetter.code != dead_letters.COLUMNS_CHANGED.code
        chosen = update(StoredLetter).where(StoredLetter.object_id == item.id, can_be_resent, *which)
        if not (count := len(session.scalars(chosen.values(is_retrying=True).returning(StoredLetter.id)).all())):
            return dead_letters.COLUMNS_CHANGED.about(item.name)
        events.record(item, EventKind.DEAD_LETTERS_RETRIED, f"To be retried: {counted(count, 'dead letter')}.")
        stream_states.ask_reader(stream)
        stream_states.reopen(stream)
        return count

    return _for_each_object(session, stream, choice, request)


def discard(session: Session, stream: Stream, choice: LetterChoice) -> LettersChanged:
    return _for_each_object(session, stream, choice, dead_letters.discard)


def _for_each_object(
    session: Session, stream: Stream, choice: LetterChoice, change: Callable[..., int | Problem]
) -> LettersChanged:
    stream_states.require_not_deleting(stream)
    which: list[ColumnElement[bool]] = [StoredLetter.id.in_(choice.ids)] if choice.ids else []
    if choice.object is not None:
        which.append(StoredLetter.object_id == objects.get(session, stream, choice.object).id)
    found = of_stream(stream).where(*which)
    _require_all(stream, choice.ids or (), session.scalars(select(found.subquery().c.id)).all() if choice.ids else ())
    owners = objects.selected(stream).where(StreamObject.id.in_(select(StoredLetter.object_id).where(*which)))
    results = [change(item, *which) for item in session.scalars(owners.order_by(StreamObject.name)).all()]
    refused = [each for each in results if isinstance(each, Problem)]
    return LettersChanged(count=sum(each for each in results if isinstance(each, int)), refused=refused)


def _require_all(stream: Stream, wanted: Sequence[int], found: Sequence[int]) -> None:
    if missing := set(wanted) - set(found):
        raise _not_found(stream, min(missing))


def _not_found(stream: Stream, letter_id: int) -> NotFoundError:
    message = f"Stream {stream.name} has no dead letter {letter_id}."
    return NotFoundError("dead_letter_not_found", message, "List them. A later change may have cleared it.")


def _why_not_retried(item: StreamObject) -> Problem | None:
    table = TableSchema.model_validate(item.definition)
    if not item.flowing:
        return Problem(
            code="object_not_flowing", message="It is not being copied.", fix="Resume it, which backfills it."
        )
    if table.is_merged and table.has_masked_key:
        message = "Its key is masked, so the dead letter does not say which row to read again."
        return Problem(
            code="cannot_repair", message=message, fix=f"Verify and repair the object. Or: {_CHANGE_THE_ROW}"
        )
    if table.sequence_column:
        message = "It has a sequence_column, so a repair could not outrank what was written before."
        return Problem(code="cannot_repair", message=message, fix=_CHANGE_THE_ROW)
    return None
