"""The files destination as a consumer meets it: events are read with common libraries, and replayed by `sort_keys`."""

import gzip
import io
import json
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

import fastavro
import pyarrow.parquet as pq

from tests.support.compare import Unconverted
from tests.support.file_values import comparable, reader_for


def events_in(name, data):
    if name.endswith(".avro"):
        return list(fastavro.reader(io.BytesIO(data)))
    if name.endswith(".parquet"):
        return pq.read_table(io.BytesIO(data)).to_pylist()
    assert name.endswith((".jsonl", ".jsonl.gz")), name
    text = (gzip.decompress(data) if name.endswith(".gz") else data).decode()
    assert text.endswith("\n")
    return [json.loads(line, parse_float=Decimal, parse_int=_signed) for line in text[:-1].split("\n")]


def _signed(text):
    return -0.0 if text == "-0" else int(text)


def remarks_of(event):
    found = event.get("_tailrace") or {}
    return json.loads(found) if isinstance(found, str) else found


def change_type(event):
    return event["source_metadata"]["change_type"]


def replayed(events):
    """The events that are the table's rows."""
    rows, keyless = {}, []
    for event in sorted({event["uuid"]: event for event in events}.values(), key=lambda event: event["sort_keys"]):
        metadata, payload = event["source_metadata"], event["payload"]
        key = tuple(repr(payload[name]) for name in metadata["primary_keys"])
        if change_type(event) == "TRUNCATE":
            rows, keyless = {}, []
        elif not key and metadata["is_deleted"]:
            keyless.remove(next(each for each in keyless if each["payload"] == payload))
        elif not key:
            keyless.append(event)
        elif metadata["is_deleted"]:
            rows.pop(key, None)
        else:
            rows[key] = event
    return [*rows.values(), *keyless]


class Files:
    """For a rig's `destination`: a folder, or a bucket of the `storage` emulator."""

    def __init__(self, folder=None, storage=None, **target):
        self.folder, self._storage, self._target = folder, storage, target

    def open(self, rig):
        self._rig = rig
        if self._storage:
            self.bucket = self._storage.new_bucket()
            self._root = f"gs://{self.bucket}"
            return {"type": "files", "bucket": self.bucket, "root_path": "/lake/", "emulator": self._storage.address}
        self.folder = self._root = self.folder / rig.name
        self.folder.mkdir()
        return {"type": "files", "folder": str(self.folder), "root_path": "lake"}

    def close(self):
        pass

    def target(self, **settings):
        return self._target | settings

    def files(self, table=None):
        """Each one's bytes, hidden ones too, by its path from the bucket or the folder."""
        prefix = f"{self._rig.object(table)['destination_table']}/".removeprefix(f"{self._root}/") if table else ""
        if self._storage:
            return self._storage.files(self.bucket, prefix)
        paths = (path for path in (self.folder / prefix).rglob("*") if path.is_file())
        return {str(path.relative_to(self.folder)): path.read_bytes() for path in paths}

    def events(self, table="t"):
        """In the order of their keys."""
        files = [file for file in self.files(table).items() if not file[0].endswith(".schema")]
        return sorted((event for file in files for event in events_in(*file)), key=lambda event: event["sort_keys"])

    def both_sides(self, item, without):
        rig = self._rig
        columns = rig.tailrace.items(f"{rig.object_path(item['name'])}/destination/columns")
        copied = {each["name"]: each for each in columns if each["destination_name"]}
        copy = _Copy(copied, replayed(self.events(item["name"])), rig.stream()["target"]["format"] == "json")
        sides = rig._both_sides(copy, item, without)
        read = partial(comparable, nests_json=copy.nests_json)
        return [Counter(tuple(map(read, copy.kinds, row)) for row in side.elements()) for side in sides]


@dataclass
class _Copy:
    columns: dict
    events: list
    nests_json: bool

    def type_of(self, name):
        return reader_for(self.columns[name], nests_json=self.nests_json)[0]

    def rows(self, names, readers=None):
        self.kinds = list(map(self.type_of, names))
        fields = [self.columns[name]["destination_name"] for name in names]
        reads = [reader_for(self.columns[name], nests_json=self.nests_json)[1] for name in names]
        for place, name in enumerate(names):
            if self.kinds[place] == "STRING" and name in (readers or {}):
                reads[place] = readers[name]
        return Counter(tuple(map(_cell, [event] * len(names), fields, reads)) for event in self.events)


def _cell(event, field, read):
    if (text := remarks_of(event).get("unconverted", {}).get(field)) is not None:
        return Unconverted(text)
    value = event["payload"].get(field)
    return None if value is None else read(value)
