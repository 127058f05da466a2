"""Google's lists: pages, a small filter grammar, and order."""

import base64
import json
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Query

from tailrace.api.datastream.translation.messages import camel_case, present
from tailrace.api.datastream.translation.objections import invalid
from tailrace.core.schema import Json

_USUAL_PAGE, _LONGEST_PAGE = 50, 1000
_TEST = re.compile(r'\s*(?:AND\s+)?([\w.-]+)\s*(=|!=|:)\s*(?:"([^"]*)"|([^\s"()]+))\s*')
_GRAMMAR = 'Write tests such as FIELD = "value", FIELD != "value" or FIELD:"part", joined by AND.'
_ORDERS = ("name", "displayName", "createTime", "updateTime")
_LABELS = "labels."


@dataclass(frozen=True)
class Paging:
    size: int
    token: str | None

    def after(self, order: str) -> list[str] | None:
        """The sort key of the last item before this page."""
        if self.token is None:
            return None
        with suppress(ValueError, TypeError, RecursionError):
            its_order, *key = json.loads(base64.urlsafe_b64decode(self.token + "=="))
            if its_order == order and key and all(isinstance(part, str) and _is_storable(part) for part in key):
                return list(key)
        raise invalid("pageToken", "is not one of this list's.", "Pass the last nextPageToken, with the same orderBy.")

    def cut(self, collection: str, items: list[Any], order: str, key: Callable[[Any], list[str]]) -> Json:
        """`items` are in order, from this page's first on."""
        place = json.dumps([order, *key(items[self.size - 1])]) if len(items) > self.size else ""
        token = base64.urlsafe_b64encode(place.encode()).decode().rstrip("=")
        return present({collection: items[: self.size], "nextPageToken": token})

    def page(self, collection: str, items: Iterable[Any], order: str, key: Callable[[Any], list[str]]) -> Json:
        after, is_reversed = self.after(order), order.endswith(" desc")
        left = [item for item in items if after is None or (key(item) < after if is_reversed else key(item) > after)]
        return self.cut(collection, sorted(left, key=key, reverse=is_reversed), order, key)


@dataclass(frozen=True)
class Listing:
    paging: Paging
    filter: str
    order: str

    def page(self, collection: str, resources: Iterable[Json], *fields: str) -> Json:
        """`fields` can be filtered by, beside those that every resource has."""
        passes = parse_filter(self.filter, ("name", "displayName", f"{_LABELS}KEY", *fields))
        typed, *direction = self.order.split() or ["name"]
        if (field := camel_case(typed)) not in _ORDERS or direction not in ([], ["asc"], ["desc"]):
            raise invalid("orderBy", f"must be one of {', '.join(_ORDERS)}, which desc may follow.")
        order = " ".join((field, *direction))
        return self.paging.page(collection, filter(passes, resources), order, lambda r: [r.get(field, ""), r["name"]])


def parse_filter(text: str, fields: Collection[str]) -> Callable[[Json], bool]:
    tests, place = [], 0
    while text[place:].strip():
        if (found := _TEST.match(text, place)) is None:
            raise invalid("filter", f"cannot be read from character {place + 1} on.", _GRAMMAR)
        is_label = found[1].startswith(_LABELS)
        if (field := f"{_LABELS}KEY" if is_label else camel_case(found[1])) not in fields:
            raise invalid("filter", f"cannot test {found[1][:100]}.", f"It can test {', '.join(fields)}.")
        path = found[1].split(".", 1) if is_label else field.split(".")
        tests.append((path, found[2], found[4] or found[3]))
        place = found.end()
    return lambda resource: all(_holds(resource, *test) for test in tests)


def _holds(resource: Json, path: list[str], operator: str, wanted: str) -> bool:
    value: Any = resource
    for name in path:
        value = value.get(name) if value else None
    if value is None:
        return operator == "!="
    text = str(value).lower() if isinstance(value, bool) else value
    if operator == ":":
        return wanted == "*" or wanted.casefold() in text.casefold()
    return bool(text == wanted) == (operator == "=")


def _is_storable(text: str) -> bool:
    return not re.search("[\0\ud800-\udfff]", text)


async def _paging(
    size: Annotated[int, Query(alias="pageSize", ge=0)] = 0,
    token: Annotated[str | None, Query(alias="pageToken", max_length=8192)] = None,
) -> Paging:
    return Paging(min(size or _USUAL_PAGE, _LONGEST_PAGE), token)


Paged = Annotated[Paging, Depends(_paging)]
Filter = Annotated[str, Query(max_length=2000)]


async def _listing(paging: Paged, filter: Filter = "", order: Annotated[str, Query(alias="orderBy")] = "") -> Listing:
    return Listing(paging, filter, order)


Listed = Annotated[Listing, Depends(_listing)]
