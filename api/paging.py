from collections.abc import Callable, Sequence
from typing import Annotated, Generic, TypeVar

from fastapi import Query
from pydantic import BaseModel, Field

Item = TypeVar("Item")

DEFAULT_LIMIT = 1000
Limit = Annotated[int, Query(ge=1, le=1000)]
Cursor = Annotated[str | None, Query(pattern=r"^([0-9a-f]{2})+$", description="The `next` of the page before.")]


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="Pass it as `cursor` for the next page. Null on the last.")


def key_of(cursor: str | None) -> str | None:
    return None if cursor is None else bytes.fromhex(cursor).decode(errors="replace")


def page_of(items: Sequence[Item], limit: int, key: Callable[[Item], object]) -> Page[Item]:
    """`items` holds one more than `limit` if another page follows."""
    cursor = str(key(items[limit - 1])).encode().hex() if len(items) > limit else None
    return Page(items=list(items[:limit]), next=cursor)
