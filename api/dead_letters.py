"""/api/v1/streams/{name}/dead-letters: rows that the destination would not take."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import Path, Query
from pydantic import BaseModel, Field

from tailrace.api.context import Context
from tailrace.api.paging import Page, Pager, one_of, paged
from tailrace.api.routing import OPERATOR, new_router
from tailrace.core.phrases import counted
from tailrace.core.schema import Json
from tailrace.models.tables import StoredLetter
from tailrace.services import dead_letters, objects, streams
from tailrace.services.access import audit
from tailrace.services.dead_letters import LetterChoice, LettersChanged
from tailrace.services.listing import Listing

router = new_router("dead letters", "/streams/{name}/dead-letters")

_LONGEST_VALUE = 500


class DeadLetterView(BaseModel):
    id: int
    object: str
    key: dict[str, str | None] = Field(description="By the source's names, as text. A masked one is its hash.")
    op: Literal["read", "insert", "update", "delete", "truncate"]
    code: str
    reason: str
    sequence: str
    attempts: int = Field(description="How often the destination has refused this key, or this event.")
    is_retrying: bool
    created_at: datetime
    updated_at: datetime


class DeadLetterDetails(DeadLetterView):
    row: dict[str, str | None] = Field(description="By the source's names, as text, after its masks.")
    cut: list[str] = Field(description="Columns of which only the start is here.")


@router.get("", response_model=Page[DeadLetterView])
def list_dead_letters(
    context: Context,
    name: str,
    pager: Annotated[Pager, paged(Listing(StoredLetter.id, {"id": StoredLetter.id}, "id"))],
    object: Annotated[str | None, Query(max_length=1024, description="Only this object's.")] = None,
    code: Annotated[list[str] | None, Query()] = None,
) -> Any:
    """Each with its key and its reason."""
    with context.database.read() as session:
        stream = streams.get(session, name)
        object_id = None if object is None else objects.get(session, stream, object).id
        filters = (*one_of(StoredLetter.object_id, object_id), *one_of(StoredLetter.code, code))
        return pager.page(session, dead_letters.of_stream(stream).where(*filters), _view)


@router.get("/{id}", response_model=DeadLetterDetails, openapi_extra=OPERATOR)
def get_dead_letter(
    context: Context,
    name: str,
    id: Annotated[int, Path(ge=1, lt=2**63)],
    whole: Annotated[bool, Query(description=f"Do not cut values after {_LONGEST_VALUE} characters.")] = False,
) -> Json:
    """With its row. A merged table's values are stored up to 10,000 characters, and an appended table's whole."""
    with context.database.read() as session:
        letter = dead_letters.get(session, streams.get(session, name), id)
        view, payload = _view(letter), context.vault.open(letter.sealed_payload)
    row = {column: text if whole or text is None else text[:_LONGEST_VALUE] for column, text in payload["row"].items()}
    cut = [column for column, text in row.items() if column in payload["cut"] or text != payload["row"][column]]
    return view | {"row": row, "cut": cut}


@router.post("/retry")
def retry_dead_letters(context: Context, name: str, choice: LetterChoice | None = None) -> LettersChanged:
    """A merged table gets each row as the source has it now; an appended one, the stored event. `wait` waits for it."""
    with context.writing() as session:
        result = dead_letters.retry(session, streams.get(session, name), choice or LetterChoice())
        audit.note(session, f"To be retried: {counted(result.count, 'dead letter')}.")
        return result


@router.post("/discard")
def discard_dead_letters(context: Context, name: str, choice: LetterChoice) -> LettersChanged:
    """For good. The destination stays without those changes, and the object keeps a warning that says so."""
    with context.writing() as session:
        result = dead_letters.discard(session, streams.get(session, name), choice)
        audit.note(session, f"Discarded: {counted(result.count, 'dead letter')}.")
        return result


def _view(letter: StoredLetter) -> Json:
    return {field: getattr(letter, field) for field in DeadLetterView.model_fields} | {"object": letter.object.name}
