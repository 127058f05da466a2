"""Pages of rows and of resources."""

import json
import threading
import uuid
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import Response

from tailrace.sandbox.bigquery.definitions import Resource
from tailrace.sandbox.bigquery.errors import Invalid, NotFound
from tailrace.sandbox.bigquery.sql.results import Rows

_MAX_KEPT_BYTES = 1 << 30
_MAX_KEPT_RESULTS = 1000


class ResultCache:
    """Results that clients may still page through. The least recently read go first; the last always stays."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._results: OrderedDict[str, Rows] = OrderedDict()
        self._bytes = 0

    def keep(self, rows: Rows) -> str:
        key = uuid.uuid4().hex
        with self._lock:
            self._results[key] = rows
            self._bytes += rows.encoded.nbytes
            while len(self._results) > (1 if self._bytes > _MAX_KEPT_BYTES else _MAX_KEPT_RESULTS):
                self._bytes -= self._results.popitem(last=False)[1].encoded.nbytes
        return key

    def get(self, key: str) -> Rows:
        with self._lock:
            if key not in self._results:
                raise NotFound("The results have expired; run the query again")
            self._results.move_to_end(key)
            return self._results[key]

    def page(self, key: str, options: Mapping[str, Any], envelope: Resource) -> Response:
        """`options` are the request's `pageToken`, `startIndex`, `maxResults` and format."""
        rows = self.get(key)
        token = options.get("pageToken")
        start = _count(token.partition(":")[2] if token else options.get("startIndex") or 0)
        max_rows = None if options.get("maxResults") is None else _count(options["maxResults"])
        int64_timestamps = str(options.get("formatOptions.useInt64Timestamp")).lower() == "true"
        count, encoded = rows.page(start, max_rows, int64_timestamps=int64_timestamps)
        envelope = {**envelope, "totalRows": str(len(rows))}
        if start + count < len(rows):
            envelope["pageToken"] = f"{key}:{start + count}"
        body = json.dumps(envelope).encode()
        if count:
            body = b'%b, "rows": %b}' % (body[:-1], encoded)
        return Response(body, media_type="application/json")


def resource_page(name: str, resources: Sequence[Resource], options: Mapping[str, str]) -> Resource:
    start = _count(options.get("pageToken") or 0)
    end = start + (_count(options.get("maxResults") or 0) or 50)
    page: Resource = {name: resources[start:end]} if resources else {}
    if end < len(resources):
        page["nextPageToken"] = str(end)
    return page


def _count(value: object) -> int:
    if not str(value).isdecimal():
        raise Invalid(f"Invalid page token, start index or page size: {value}")
    return int(str(value))
