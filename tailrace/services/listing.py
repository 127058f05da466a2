"""Sorted lists in pages. A cursor holds the last item's place, so none is skipped as others come and go."""

import base64
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, Strict, TypeAdapter
from sqlalchemy import Row, Select, SQLColumnExpression, func, literal, tuple_
from sqlalchemy.orm import Session

from tailrace.core.config import Storable
from tailrace.core.refusals import InvalidError

_VALUES: dict[type, TypeAdapter[Any]] = {
    int: TypeAdapter(Annotated[int, Strict(), Field(ge=-(1 << 63), lt=1 << 63)]),
    float: TypeAdapter(Annotated[float, Strict(), Field(allow_inf_nan=False)]),
    str: TypeAdapter(Annotated[str, Strict(), Storable]),
}


@dataclass(frozen=True)
class Slice:
    rows: Sequence[Row[*tuple[Any, ...]]]
    next: str | None
    total: int


@dataclass(frozen=True)
class Listing:
    unique: SQLColumnExpression[Any]
    """Orders items that tie."""
    sorts: Mapping[str, SQLColumnExpression[Any]]
    """None of them may be null."""
    default: str
    primary_key: SQLColumnExpression[Any] | None = None
    """If `unique` is not."""

    @property
    def orders(self) -> tuple[str, ...]:
        return tuple(sign + name for name in self.sorts for sign in ("", "-"))

    def slice(
        self, session: Session, query: Select[*tuple[Any, ...]], sort: str, cursor: str | None, limit: int, offset: int
    ) -> Slice:
        keys: list[Any] = [self.sorts[sort.removeprefix("-")], self.unique]
        is_descending = sort.startswith("-")
        total = session.scalar(query.with_only_columns(func.count(), maintain_column_froms=True))
        order = [key.desc() if is_descending else key for key in keys]
        # Chosen by their keys alone, or SQLite would work out every item's other columns before it sorts.
        identity = self.unique if self.primary_key is None else self.primary_key
        chosen = query.with_only_columns(identity, maintain_column_froms=True).order_by(*order)
        if cursor is not None:
            values = _place(cursor, sort, [key.type.python_type for key in keys])
            mine, last = tuple_(*keys), tuple_(*(literal(v, k.type) for k, v in zip(keys, values, strict=True)))
            chosen = chosen.where(mine < last if is_descending else mine > last)
        chosen = chosen.limit(limit + 1).offset(offset)
        whole = query.add_columns(*(key.label(None) for key in keys)).where(identity.in_(chosen.correlate(None)))
        rows = session.execute(whole.order_by(*order)).all()
        place = json.dumps([sort, *rows[limit - 1][-2:]]) if len(rows) > limit else None
        return Slice(rows[:limit], place and base64.urlsafe_b64encode(place.encode()).decode().rstrip("="), total or 0)


def _place(cursor: str, sort: str, kinds: list[type]) -> list[Any]:
    with suppress(ValueError, TypeError, RecursionError):
        its_sort, *values = json.loads(base64.urlsafe_b64decode(cursor + "=="))
        if its_sort == sort:
            return [_VALUES[kind].validate_python(value) for kind, value in zip(kinds, values, strict=True)]
    fix = "Pass the `next` of the page before, with the same `sort`."
    raise InvalidError("invalid_request", "cursor: it is not one of this list's.", fix)
