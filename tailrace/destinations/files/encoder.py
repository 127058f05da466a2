"""A table's change batches as events, in its format."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.core.batch import ChangeBatch, Indices, LogOrigin
from tailrace.core.datastream.stamps import Stamps
from tailrace.core.destination import Rejection
from tailrace.core.json_columns import objects_by_row, present, unsent_by_row
from tailrace.core.schema import Json
from tailrace.destinations.files.formats.avro import Avro
from tailrace.destinations.files.formats.base import Choice, Events, Format, Rows
from tailrace.destinations.files.formats.json_lines import JsonLines
from tailrace.destinations.files.formats.parquet import Parquet
from tailrace.destinations.files.shape import Shape
from tailrace.destinations.files.target import TableTarget

_LARGEST_ROW_BYTES = 100 << 20


@dataclass(frozen=True)
class Encoded:
    rows: Rows | None
    has_remarks: bool = False
    unconverted_values: int = 0


class TableEncoder:
    def __init__(self, shape: Shape, placement: Json, target: TableTarget, stream_name: str) -> None:
        self.shape, self.placement, self.target = shape, placement, target
        self._stream_name = stream_name
        self.format: Format
        if target.format == "json":
            self.format = JsonLines(is_compressed=target.compression == "gzip")
        else:
            self.format = Avro(shape) if target.format == "avro" else Parquet(shape)

    def read_method(self, batch: ChangeBatch) -> str:
        dialect = self.shape.dialect
        return dialect.log_method if isinstance(batch.origin, LogOrigin) else dialect.backfill_method

    def encode(self, batch: ChangeBatch, generation: int) -> tuple[Encoded, list[Rejection]]:
        numbers, rejections = np.arange(len(batch)), _too_large(batch)
        if rejections:
            numbers = _without(numbers, rejections)
        while len(numbers):
            kept = batch.take(numbers) if rejections else batch
            cells, unconverted = self._cells(kept)
            if not (unfit := self._unfit_keys(unconverted, numbers)):
                return self._encoded(kept, generation, cells, unconverted), rejections
            numbers, rejections = _without(numbers, unfit), rejections + unfit
        return Encoded(None), rejections

    def _cells(self, batch: ChangeBatch) -> tuple[dict[str, pa.Array], dict[str, pa.Array]]:
        cells, unconverted = {}, {}
        for field in self.shape.fields:
            values = batch.columns[field.column.name]
            assert values.unsent is None, "the engine completes rows before they are written"
            values = self.format.cells(field, values)
            cells[field.name] = values.array
            if values.unconverted is not None and values.unconverted.null_count < len(batch):
                unconverted[field.name] = values.unconverted
        return cells, unconverted

    def _unfit_keys(self, unconverted: Mapping[str, pa.Array], numbers: Indices) -> list[Rejection]:
        reasons = {
            int(numbers[row]): f"The type of key column {name} cannot hold the value {text[:100]}."
            for name in unconverted.keys() & self.shape.key
            for row, text in present(unconverted[name])
        }
        return [Rejection(row, "key_unfit", reason) for row, reason in reasons.items()]

    def _encoded(
        self, batch: ChangeBatch, generation: int, cells: dict[str, pa.Array], unconverted: Mapping[str, pa.Array]
    ) -> Encoded:
        shape, dialect = self.shape, self.shape.dialect
        stamps = Stamps(dialect, batch, generation)
        metadata = dialect.metadata(shape.table, stamps.origin) | {
            "primary_keys": shape.key,
            "change_type": Choice(*stamps.change_types(truncate="TRUNCATE")),
            "is_deleted": pa.array(stamps.is_deleted),
        }
        texts = {
            "object": shape.object,
            "read_method": self.read_method(batch),
            "stream_name": self._stream_name,
            "schema_key": shape.schema_key,
        }
        remarks = _remarks(objects_by_row(unconverted, len(batch)), unsent_by_row(batch, shape.names))
        in_order = {name: metadata[name] for name, _ in dialect.metadata_fields}
        events = Events(len(batch), stamps, time.time_ns() // 1_000_000, texts, in_order, cells, remarks)
        count = sum(len(each) - each.null_count for each in unconverted.values())
        return Encoded(self.format.rows(events), remarks is not None or self.format.always_has_remarks, count)


def time_of(batch: ChangeBatch, row: int) -> datetime:
    """Which names its folder."""
    origin = batch.origin
    moment = origin.committed_at[row].as_py() if isinstance(origin, LogOrigin) else origin
    return moment or datetime.now(UTC)


def _without(numbers: Indices, rejections: list[Rejection]) -> Indices:
    return np.setdiff1d(numbers, [each.row for each in rejections])


def _too_large(batch: ChangeBatch) -> list[Rejection]:
    arrays = [each.array for each in batch.columns.values() if each.array.type in (pa.string(), pa.binary())]
    if sum(array.get_total_buffer_size() for array in arrays) <= _LARGEST_ROW_BYTES:
        return []
    sizes = np.sum([np.asarray(pc.binary_length(array).fill_null(0), np.int64) for array in arrays], axis=0)
    return [
        Rejection(row, "row_too_large", f"The row's values take {sizes[row]:,} bytes, and the limit is 100 MiB.")
        for row in np.flatnonzero(sizes > _LARGEST_ROW_BYTES).tolist()
    ]


def _remarks(unconverted: pa.Array | None, unsent: pa.Array | None) -> pa.Array | None:
    if unconverted is None and unsent is None:
        return None
    found = {"unconverted": unconverted, "unsent": unsent}
    members = [
        pc.binary_join_element_wise(f'"{name}": ', each, "").to_pylist()
        for name, each in found.items()
        if each is not None
    ]
    rows = (", ".join(filter(None, row)) for row in zip(*members, strict=True))
    return pa.array([f"{{{row}}}" if row else None for row in rows], pa.string())
