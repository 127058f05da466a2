"""The first events of a table's latest file, for a person to look at."""

import base64
import gzip
import json
from collections.abc import Iterator
from datetime import date, time
from itertools import islice
from typing import IO, Any

import fastavro
import pyarrow.parquet as pq

from tailrace.core.reports import Preview
from tailrace.core.schema import Json
from tailrace.destinations.files.stores.base import Store

_SUFFIXES = (".avro", ".jsonl", ".jsonl.gz", ".parquet")
_LEVELS = 5
_MOST_LISTED = 1000


def read_preview(store: Store, placement: Json, limit: int) -> Preview:
    columns = list(placement["columns"].values())
    if (name := _latest(store, placement["folder"], _LEVELS)) is None:
        return Preview.of(columns, [], "The folder has no files.")
    with store.open(name) as file:
        events = list(islice(_events(name, file, limit), limit))
    rows = [[each["source_metadata"]["change_type"], *map(_text, map(each["payload"].get, columns))] for each in events]
    return Preview.of(["(change_type)", *columns], rows, f"These are events, from {name.rpartition('/')[2]}.")


def _latest(store: Store, folder: str, levels: int) -> str | None:
    """Files of one minute are in no order."""
    children = sorted(store.children(folder, _MOST_LISTED), reverse=True)
    if not levels:
        return next((name for name in children if name.endswith(_SUFFIXES)), None)
    dated = [name for name in children if name.rpartition("/")[2].isdecimal()]
    return next(filter(None, (_latest(store, name, levels - 1) for name in dated[:2])), None)


def _events(name: str, file: IO[bytes], limit: int) -> Iterator[Any]:
    if name.endswith(".avro"):
        return iter(fastavro.reader(file))
    if name.endswith(".parquet"):
        return (event for batch in pq.ParquetFile(file).iter_batches(limit) for event in batch.to_pylist())
    return (json.loads(line, parse_float=str) for line in (gzip.open(file) if name.endswith(".gz") else file))


def _text(value: Any) -> str | None:
    if isinstance(value, dict | list | bool):
        return json.dumps(value, ensure_ascii=False, default=_text)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, date | time) else None if value is None else str(value)
