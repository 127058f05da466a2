"""A change stream's events, whole, fetched a batch ahead of the reader."""

import hashlib
import json
import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass

import numpy as np

from tailrace.core.schema import Json, TableSchema
from tailrace.sources.mongodb.connection import Deployment
from tailrace.sources.mongodb.cursor import Cursor
from tailrace.sources.mongodb.values import Found, Type, framed

_BATCH_EVENTS = 5000
_AWAIT_MS = 200
_ENOUGH_GATHERED = 1000


def change_stream(
    deployment: Deployment, database: str | None, options: Json, stages: Sequence[Json], first: int
) -> Cursor:
    # Expanded, events have their collection's UUID.
    options = options | {"showExpandedEvents": True} | ({} if database else {"allChangesForCluster": True})
    command = {"aggregate": 1, "pipeline": [{"$changeStream": options}, *stages], "cursor": {"batchSize": first}}
    return Cursor(deployment.primary, database or "admin", command)


@dataclass(frozen=True)
class Pipeline:
    database: str | None
    options: Json
    stages: list[Json]

    @classmethod
    def of(cls, database: str | None, tables: Iterable[TableSchema], *, deleted_documents: bool) -> "Pipeline":
        names, options = defaultdict(list), {"fullDocument": "whenAvailable"}
        # Whatever the catalogue last showed, since images can be turned on at any moment.
        options |= {"fullDocumentBeforeChange": "whenAvailable"} if deleted_documents else {}
        for table in tables:
            names[table.namespace].append(table.table)
        wanted = [{"ns.db": name, "ns.coll": {"$in": sorted(names[name])}} for name in sorted(names)]
        stages: list[Json] = [
            {"$match": {"$or": [*wanted, {"operationType": {"$in": ["rename", "invalidate"]}}]}},
            {"$unset": ["updateDescription"]},
            {"$changeStreamSplitLargeEvent": {}},
        ]
        return cls(database, options, stages)

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.database, self.options, self.stages]).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Batch:
    events: Found
    token: str
    is_last: bool
    """The watched database was dropped, which ends a stream."""


class Stream:
    def __init__(self, deployment: Deployment, pipeline: Pipeline, start: Json, gather_seconds: float) -> None:
        options = pipeline.options | start
        self._cursor = change_stream(deployment, pipeline.database, options, pipeline.stages, _BATCH_EVENTS)
        self._gather_seconds = gather_seconds
        self._is_closed = threading.Event()
        self._fetcher = ThreadPoolExecutor(1, "change-stream")
        self._next = self._fetcher.submit(self._fetch, 0)

    def read(self, timeout: float) -> Batch | None:
        if not wait([self._next], timeout).done:
            return None
        batch = self._next.result()
        if not batch.is_last:
            is_trickle = 0 < len(batch.events) < _ENOUGH_GATHERED and len(batch.events.data) < 1 << 20
            self._next = self._fetcher.submit(self._fetch, self._gather_seconds * is_trickle)
        return batch

    def close(self) -> None:
        """Does not wait for a server that is searching its oplog."""
        self._is_closed.set()
        self._fetcher.submit(self._cursor.close)
        self._fetcher.shutdown(wait=False)

    def _fetch(self, delay: float) -> Batch:
        self._is_closed.wait(delay)
        events = self._cursor.next(batchSize=_BATCH_EVENTS, maxTimeMS=_AWAIT_MS)
        if events.fields("splitEvent")[0].kinds.any():
            events = self._joined(events)
        return Batch(events, self._cursor.token, self._cursor.has_ended)

    def _joined(self, events: Found) -> Found:
        """Fetches the rest of an event that the batch ends in, so that no position lies between its fragments."""
        whole, fragments, missing = list[bytes](), list[bytes](), 0
        while True:
            place, count = (each.numbers("<i4") * each.are(Type.INT32, Type.INT64) for each in _fragments(events))
            for raw, missing in zip(events.raw(), (count - place).tolist(), strict=True):
                fragments.append(raw[5:-1])
                if not missing:
                    whole.append(framed(b"".join(fragments)))
                    fragments = []
            if not fragments:
                break
            events = self._cursor.next(batchSize=missing, maxTimeMS=_AWAIT_MS)
        offsets = np.cumsum([0, *map(len, whole[:-1])], dtype=np.int64)
        return Found(b"".join(whole), np.full(len(whole), Type.DOCUMENT, np.uint8), offsets)


def _fragments(events: Found) -> list[Found]:
    return events.fields("splitEvent.fragment", "splitEvent.of")
