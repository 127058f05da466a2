from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Generic, Literal, TypeVar, cast

from fastapi import Depends, Query
from pydantic import BaseModel, Field
from sqlalchemy import Select, SQLColumnExpression
from sqlalchemy.orm import Session

from tailrace.models.tables import Revised
from tailrace.services.listing import Listing

Item = TypeVar("Item")

LONGEST_PAGE = 1000
Search = Annotated[str | None, Query(max_length=200, description="Part of the name, in any case.")]
Since = Annotated[datetime | None, Query(description="From this time on. One with no zone is taken as UTC.")]


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="Pass it as `cursor` for the next page. Null on the last.")
    total: int = Field(description="Over all pages.")


@dataclass(frozen=True)
class Pager:
    listing: Listing
    sort: str
    cursor: str | None
    limit: int
    offset: int

    def page(self, session: Session, query: Select[*tuple[Any, ...]], view: Callable[[Any], Item]) -> Any:
        """`view` is given each entity, or each row if the query has several columns."""
        found = self.listing.slice(session, query, self.sort, self.cursor, self.limit, self.offset)
        is_entity = len(query.column_descriptions) == 1
        items = [view(row[0] if is_entity else row) for row in found.rows]
        return {"items": items, "next": found.next, "total": found.total}


def paged(listing: Listing) -> Any:
    async def pager(
        cursor: Annotated[str | None, Query(max_length=4096, description="The `next` of the page before.")] = None,
        limit: Annotated[int, Query(ge=1, le=LONGEST_PAGE)] = LONGEST_PAGE,
        offset: Annotated[int, Query(ge=0, le=10**9, description="Skips this many, to jump into a list.")] = 0,
        sort: str = listing.default,
    ) -> Pager:
        return Pager(listing, sort, cursor, limit, offset)

    orders = cast(Any, Literal)[listing.orders]
    pager.__annotations__["sort"] = Annotated[orders, Query(description="A leading - reverses the order.")]
    return Depends(pager)


def by_name(kind: type[Revised], **more: SQLColumnExpression[Any]) -> Any:
    sorts = {"name": kind.name, "created_at": kind.created_at, "updated_at": kind.updated_at}
    return paged(Listing(kind.name, sorts | more, "name"))


def containing(column: SQLColumnExpression[str], text: str | None) -> list[Any]:
    return [column.icontains(text, autoescape=True)] if text else []


def one_of(column: SQLColumnExpression[Any], wanted: object) -> list[Any]:
    """A filter that was not given selects everything."""
    if wanted is None:
        return []
    return [column.in_(wanted) if isinstance(wanted, list) else column == wanted]


def not_before(column: SQLColumnExpression[float], since: datetime | None) -> list[Any]:
    return [] if since is None else [column >= since.replace(tzinfo=since.tzinfo or UTC).timestamp()]


def whole(items: Iterable[Item]) -> Any:
    """For a list that is always short."""
    listed = list(items)
    return {"items": listed, "next": None, "total": len(listed)}
