"""Events as Parquet. They gather as Arrow on disk, so that row groups are large however slowly rows come."""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tailrace.core.batch import Values
from tailrace.destinations.files.cells import typed
from tailrace.destinations.files.formats.base import Choice, Events, Rows
from tailrace.destinations.files.formats.scratch import scratch_file
from tailrace.destinations.files.shape import REMARKS, Field, Shape

_ROW_GROUP_BYTES = 16 << 20
_MILLIS = pa.timestamp("ms", "UTC")
_TYPES = {"string": pa.string(), "long": pa.int64(), "boolean": pa.bool_()}
# In a dictionary, these only cost time.
_DISTINCT = ("uuid", "sort_keys")


class Parquet:
    suffix, media_type = ".parquet", "application/vnd.apache.parquet"
    # A query over many files needs them alike.
    always_has_remarks = True

    def __init__(self, shape: Shape) -> None:
        self._metadata_types = {name: _arrow_type(kind) for name, kind in shape.dialect.metadata_fields}

    def cells(self, field: Field, values: Values) -> Values:
        return typed(field, values)

    def rows(self, events: Events) -> Rows:
        count, stamps = events.count, events.stamps
        keys = [_column(key, pa.string(), count) for key in stamps.sort_texts]
        metadata = {name: _column(each, self._metadata_types[name], count) for name, each in events.metadata.items()}
        firsts = np.zeros(count, np.int32)
        columns = {
            "uuid": stamps.uuids,
            "read_timestamp": _column(events.read_millis, _MILLIS, count),
            "source_timestamp": _column(stamps.source_millis, _MILLIS, count),
            **{name: pa.DictionaryArray.from_arrays(firsts, [text]) for name, text in events.texts.items()},
            "sort_keys": _lists(keys, count),
            "source_metadata": _struct(metadata),
            "payload": _struct(events.cells),
            REMARKS: _column(events.remarks, pa.string(), count),
        }
        batch = pa.record_batch(columns)
        return Rows(batch, np.arange(count + 1) * (batch.nbytes // count))

    def spool(self, *, has_remarks: bool) -> "_Gathered":
        return _Gathered()


class _Gathered:
    def __init__(self) -> None:
        self._file = scratch_file()
        self._writer: pa.RecordBatchStreamWriter | None = None

    def append(self, rows: Rows, first: int, end: int) -> None:
        self._writer = self._writer or pa.ipc.new_stream(self._file, rows.data.schema)
        self._writer.write_batch(rows.data.slice(first, end - first))

    def finish(self) -> IO[bytes]:
        assert self._writer is not None
        self._writer.close()
        self._file.seek(0)
        result, reader = scratch_file(), pa.ipc.open_stream(self._file)
        leaves = [leaf for field in reader.schema if field.name not in _DISTINCT for leaf in _leaves(field, "")]
        measured = [leaf for leaf in leaves if leaf.startswith("payload.") or leaf.endswith("_timestamp")]
        options = {"use_dictionary": leaves, "write_statistics": measured, "dictionary_pagesize_limit": 64 << 10}
        with self._file, pq.ParquetWriter(result, reader.schema, store_schema=False, **options) as writer:
            for group in _row_groups(reader):
                writer.write_table(pa.Table.from_batches(group))
        return result

    def discard(self) -> None:
        self._file.close()


def _row_groups(reader: pa.RecordBatchReader) -> Iterator[list[pa.RecordBatch]]:
    group, size = [], 0
    for batch in reader:
        group.append(batch)
        if (size := size + batch.nbytes) >= _ROW_GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _leaves(field: pa.Field, within: str) -> Iterator[str]:
    if pa.types.is_struct(field.type):
        yield from (leaf for inner in field.type for leaf in _leaves(inner, f"{within}{field.name}."))
    else:
        yield within + field.name + (".list.element" if pa.types.is_list(field.type) else "")


def _arrow_type(avro: Any) -> pa.DataType:
    kind = avro[1] if isinstance(avro, list) else avro
    return _TYPES[kind] if isinstance(kind, str) else pa.list_(_TYPES[kind["items"]])


def _column(value: Any, kind: pa.DataType, count: int) -> pa.Array:
    if isinstance(value, Choice):
        return pa.array(value.options, kind).take(value.picks)
    if isinstance(value, list):
        return _lists([pa.repeat(each, count) for each in value], count).cast(kind)
    return value.cast(kind) if isinstance(value, pa.Array) else pa.repeat(pa.scalar(value, kind), count)


def _lists(columns: list[pa.Array], count: int) -> pa.Array:
    order = np.arange(count * len(columns)).reshape(len(columns), count).T.ravel()
    items = pa.concat_arrays(columns).take(order) if columns else pa.array([], pa.string())
    return pa.ListArray.from_arrays(np.arange(count + 1, dtype=np.int32) * len(columns), items)


def _struct(members: dict[str, pa.Array]) -> pa.Array:
    return pa.StructArray.from_arrays(list(members.values()), list(members))
