"""A table's change batches as rows for AppendRows, with the descriptor that describes them."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto

from tailrace.core.batch import ChangeBatch, LogOrigin, Op, Values
from tailrace.core.errors import Problem, RowError
from tailrace.core.schema import Column, Json, Kind, TableSchema
from tailrace.core.sequence import sequences
from tailrace.destinations.bigquery import protobuf
from tailrace.destinations.bigquery.fitting import fitter_for
from tailrace.destinations.bigquery.names import METADATA_COLUMN
from tailrace.destinations.bigquery.protobuf import Encoded
from tailrace.destinations.bigquery.tables import METADATA_FIELDS

REQUEST_BYTES = 2 << 20
BAD_ROW_FIX = (
    "Correct or delete the row at the source, or exclude the column. "
    "Then delete the destination table and start this object's backfill."
)
# BigQuery takes requests under 20 MB; the rest is for the stream's name and the descriptor.
_LARGEST_REQUEST_BYTES = 20_000_000 - 4096
_COLUMN_NAME_OPTION = 454943157
_SERIALIZED_ROWS = 1
_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_OP_NAMES = [op.name.lower() for op in Op]

_Field = FieldDescriptorProto
_Encode = Callable[[int, pa.Array], Encoded]
_TEXT: tuple[_Field.Type.ValueType, _Encode] = (_Field.TYPE_STRING, protobuf.strings)
_AS_LITERAL: tuple[_Field.Type.ValueType, _Encode] = (
    _Field.TYPE_STRING,
    lambda number, array: protobuf.strings(number, array.cast(pa.string())),
)
_WIRE: dict[Kind, tuple[_Field.Type.ValueType, _Encode]] = {
    Kind.BOOL: (_Field.TYPE_BOOL, protobuf.integers),
    Kind.INT64: (_Field.TYPE_INT64, protobuf.integers),
    Kind.FLOAT64: (_Field.TYPE_DOUBLE, protobuf.doubles),
    Kind.DECIMAL: _TEXT,
    Kind.STRING: _TEXT,
    Kind.BYTES: (_Field.TYPE_BYTES, protobuf.strings),
    Kind.DATE: (_Field.TYPE_INT32, lambda number, array: protobuf.integers(number, array.view(pa.int32()))),
    Kind.TIME: _AS_LITERAL,
    Kind.DATETIME: _AS_LITERAL,
    Kind.TIMESTAMP: (_Field.TYPE_INT64, protobuf.integers),
    Kind.INTERVAL: _TEXT,
    Kind.JSON: _TEXT,
}


@dataclass(frozen=True)
class EncodedBatch:
    requests: list[memoryview]
    """Each is a ProtoRows message."""
    unconverted_values: int


class TableEncoder:
    """Fields are numbered in order: the columns, the metadata, then a merged table's two pseudocolumns."""

    def __init__(self, table: TableSchema, placement: Json, ordering_fields: Sequence[Column]) -> None:
        self.table = table
        self._names: dict[str, str] = placement["columns"]
        self._ordering_fields = ordering_fields
        self._fitters = {column.name: fitter_for(column) for column in table.columns}
        self.descriptor = self._describe()
        self._largest_row = _LARGEST_REQUEST_BYTES - self.descriptor.ByteSize()

    def encode(self, batch: ChangeBatch, generation: int) -> EncodedBatch:
        columns = self._storable(batch)
        unconverted, unconverted_values = self._unconverted(columns, len(batch))
        sequence = sequences(batch, generation)
        fields = [
            _WIRE[column.kind][1](number, columns[column.name].array)
            for number, column in enumerate(self.table.columns, 1)
        ]
        number = len(fields) + 1
        fields.append(protobuf.message(number, self._metadata(batch, sequence, unconverted)))
        if self.table.key:
            is_delete = (batch.ops == Op.DELETE).view(np.uint8)
            fields += [protobuf.choice(number + 1, ["UPSERT", "DELETE"], is_delete), _text(number + 2, sequence)]
        data, offsets = protobuf.concatenate(protobuf.message(_SERIALIZED_ROWS, fields), len(batch))
        return EncodedBatch(list(self._split(batch, data, offsets)), unconverted_values)

    def _describe(self) -> DescriptorProto:
        columns = [(self._names[column.name], column.kind) for column in self.table.columns]
        # Made-up names start with more x's than any column's, so they collide with none.
        spare = "x" * (1 + max(len(name) - len(name.lower().lstrip("x")) for name, _ in columns))
        row = DescriptorProto(name="Row")
        metadata = row.nested_type.add(name=f"{spare}Metadata")
        for field in (*METADATA_FIELDS, *self._ordering_fields):
            _add_field(metadata, field.name, _WIRE[field.kind][0])
        for place, (name, kind) in enumerate(columns):
            if _PLAIN_NAME.fullmatch(name):
                _add_field(row, name, _WIRE[kind][0])
            else:
                option = protobuf.delimited_header(_COLUMN_NAME_OPTION, len(name.encode())) + name.encode()
                _add_field(row, f"{spare}{place}", _WIRE[kind][0]).options.MergeFromString(option)
        _add_field(row, METADATA_COLUMN, _Field.TYPE_MESSAGE).type_name = metadata.name
        if self.table.key:
            _add_field(row, "_CHANGE_TYPE", _Field.TYPE_STRING)
            _add_field(row, "_CHANGE_SEQUENCE_NUMBER", _Field.TYPE_STRING)
        return row

    def _storable(self, batch: ChangeBatch) -> dict[str, Values]:
        key = self.table.key
        columns = {name: self._fitters[name](batch.columns[name]) for name in key}
        for name, values in columns.items():
            if values.array.null_count:
                text = values.unconverted.drop_null()[0].as_py() if values.unconverted else "NULL"
                message = f"BigQuery cannot hold the value {text[:100]} of key column {name}."
                raise RowError(Problem(code="row_rejected", message=message, fix=BAD_ROW_FIX))
        is_delete = (batch.ops == Op.DELETE) & bool(key)
        deletes = np.flatnonzero(is_delete)
        for name, values in batch.columns.items():
            assert values.unsent is None, "the engine completes rows before they are written"
            if name not in key:
                # A delete needs only its key, whatever else the log sent along.
                if len(deletes) and (values.unconverted or values.array.take(deletes).null_count < len(deletes)):
                    values = values.replaced(is_delete, Values(pa.nulls(len(batch), values.array.type)))
                columns[name] = self._fitters[name](values)
        return columns

    def _unconverted(self, columns: dict[str, Values], count: int) -> tuple[pa.Array | None, int]:
        by_row: dict[int, dict[str, str]] = defaultdict(dict)
        for name, values in columns.items():
            if values.unconverted is not None:
                rows = np.flatnonzero(np.asarray(values.unconverted.is_valid())).tolist()
                for row, text in zip(rows, values.unconverted.drop_null().to_pylist(), strict=True):
                    by_row[row][self._names[name]] = text
        if not by_row:
            return None, 0
        documents = [json.dumps(by_row[row], ensure_ascii=False) if row in by_row else None for row in range(count)]
        return pa.array(documents, pa.string()), sum(map(len, by_row.values()))

    def _metadata(
        self, batch: ChangeBatch, sequence: pa.Array | str, unconverted: pa.Array | None
    ) -> Iterator[Encoded]:
        origin = batch.origin
        yield _text(1, sequence)
        yield protobuf.choice(2, _OP_NAMES, batch.ops)
        if isinstance(origin, LogOrigin):
            yield protobuf.integers(3, origin.committed_at)
        else:
            yield protobuf.constant_integer(3, round(origin.timestamp() * 1e6))
        if unconverted is not None:
            yield protobuf.strings(4, unconverted)
        if isinstance(origin, LogOrigin):
            for number, field in enumerate(self._ordering_fields, len(METADATA_FIELDS) + 1):
                yield _WIRE[field.kind][1](number, origin.fields[field.name])

    def _split(self, batch: ChangeBatch, data: memoryview, offsets: np.ndarray) -> Iterator[memoryview]:
        first = 0
        while first < len(batch):
            fitting = int(np.searchsorted(offsets, int(offsets[first]) + REQUEST_BYTES, side="right")) - 1
            end = max(first + 1, fitting)
            rows = data[offsets[first] : offsets[end]]
            if len(rows) > self._largest_row:
                key = ", ".join(f"{name} = {batch.columns[name].array[first]!s:.100}" for name in self.table.key)
                message = f"A row{f' ({key})' if key else ''} takes {len(rows):,} bytes; BigQuery's limit is 20 MB."
                raise RowError(Problem(code="row_too_large", message=message, fix=BAD_ROW_FIX))
            yield rows
            first = end


def _text(number: int, text: pa.Array | str) -> Encoded:
    return protobuf.constant_text(number, text) if isinstance(text, str) else protobuf.strings(number, text)


def _add_field(message: DescriptorProto, name: str, wire_type: _Field.Type.ValueType) -> FieldDescriptorProto:
    # Optional, in proto2's sense: 0, false and "" are then told apart from NULL.
    return message.field.add(name=name, number=len(message.field) + 1, type=wire_type, label=_Field.LABEL_OPTIONAL)
