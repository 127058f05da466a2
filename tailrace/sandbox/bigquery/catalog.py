"""What the warehouse remembers of each dataset, table and created write stream."""

import threading
import uuid
from collections import deque
from dataclasses import dataclass, field

from tailrace.sandbox.bigquery.definitions import DatasetDefinition, Resource, TableDefinition
from tailrace.sandbox.bigquery.errors import PreconditionFailed
from tailrace.sandbox.bigquery.names import DatasetId, TableId
from tailrace.sandbox.bigquery.schema import Schema
from tailrace.sandbox.bigquery.table_store import TableStore


def new_token() -> str:
    return uuid.uuid4().hex


@dataclass(frozen=True)
class Version:
    created: float
    modified: float
    etag: str = field(default_factory=new_token)

    def require(self, etag: str | None) -> None:
        if etag not in (None, "*", self.etag):
            raise PreconditionFailed("Precondition check failed.")

    def resource(self) -> Resource:
        times = {"creationTime": self.created, "lastModifiedTime": self.modified}
        return {"etag": self.etag} | {key: str(int(seconds * 1000)) for key, seconds in times.items()}


@dataclass
class Dataset:
    id: DatasetId
    definition: DatasetDefinition
    version: Version
    recent_updates: deque[float] = field(default_factory=deque)


@dataclass(frozen=True)
class CreatedStream:
    id: str
    is_buffered: bool
    created: float
    last_written: float
    rows: int = 0
    flushed_rows: int = 0
    is_finalized: bool = False


@dataclass(frozen=True)
class Access:
    """Who may read a table, in REST form. It is kept, and never enforced."""

    iam_policy: Resource = field(default_factory=lambda: {"etag": "ACAB"})
    row_policies: dict[str, Resource] = field(default_factory=dict)


@dataclass
class Table:
    id: TableId
    definition: TableDefinition
    version: Version
    store: TableStore
    lock: threading.RLock = field(default_factory=threading.RLock)
    recent_updates: deque[float] = field(default_factory=deque)
    replaced_schemas: list[tuple[float, Schema]] = field(default_factory=list)
    streams: dict[str, CreatedStream] = field(default_factory=dict)
    access: Access = field(default_factory=Access)
    dropped: bool = False

    def has_expired(self, now: float) -> bool:
        return self.definition.expires_ms is not None and self.definition.expires_ms <= now * 1000

    def schema_at(self, moment: float) -> Schema:
        earlier = (schema for replaced, schema in self.replaced_schemas if replaced > moment)
        return next(earlier, self.definition.schema)
