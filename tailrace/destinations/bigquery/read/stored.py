"""A table's rows as queries see them, for sweeps and verifications."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.cloud import bigquery

from tailrace.core.batch import ChangeBatch, Op, Values
from tailrace.core.destination import ResultsGoneError, StaleRows
from tailrace.core.schema import Column, Json, Kind
from tailrace.core.texts import as_text
from tailrace.destinations.bigquery import creation
from tailrace.destinations.bigquery.clients import Clients
from tailrace.destinations.bigquery.errors import classified
from tailrace.destinations.bigquery.existing import fields_of
from tailrace.destinations.bigquery.layout import Layout, type_of
from tailrace.destinations.bigquery.names import DELETED_COLUMN, METADATA_COLUMN, quoted
from tailrace.destinations.bigquery.queries import Queries, within_cap
from tailrace.destinations.bigquery.read import cells, results
from tailrace.destinations.bigquery.rows import raw

_SEQUENCE = f"`{METADATA_COLUMN}`.sequence"
# A query's request can have 10 MB.
_MOST_PARAMETER_BYTES = 4 << 20
_BYTES_PER_ELEMENT = 16


class BigQueryRows:
    def __init__(self, clients: Clients, queries: Queries, layout: Layout, existing: bigquery.Table) -> None:
        self._clients, self._queries, self._layout, self._existing = clients, queries, layout, existing
        self._raw = layout.placement.get("raw", {}).get("column")
        theirs = fields_of(existing)
        slots = [slot for slot in layout.slots if slot.column or slot.name == self._raw]
        self._slots = {slot.column.name if slot.column else slot.name: slot for slot in slots}
        self._types = {name: type_of(theirs[slot.name.casefold()]) for name, slot in self._slots.items()}
        columns = tuple(Column(name=name, kind=cells.kind_of(field)) for name, field in self._types.items())
        self.table = layout.table.without_past().model_copy(update={"columns": columns, "filter": None})
        self.placement = {key: value for key, value in layout.placement.items() if key != "raw"}
        self.placement["columns"] = {name: slot.name for name, slot in self._slots.items()}
        self.staleness_seconds = creation.staleness_of(existing)
        self.estimated_rows = int(existing.num_rows or 0)
        compared = tuple(
            each.model_copy(update={"kind": Kind.JSON}) if self._is_raw(each) else each for each in columns
        )
        self._compared = self.table.model_copy(update={"columns": compared})

    def as_stored(self, batch: ChangeBatch) -> ChangeBatch:
        columns = {}
        for name, slot in self._slots.items():
            if slot.column and name in batch.columns:
                columns[name] = cells.from_values(
                    slot.column, self._types[name], batch.columns[name], in_key=slot.is_key
                )
            elif slot.column is None and len(batch.columns) == len(batch.table.columns):
                is_parsed = slot.type.name == "JSON"
                columns[name] = raw.documents(batch.table, self._layout.names, batch.columns, is_parsed=is_parsed)
        return replace(batch, table=self._compared, columns=self._to_compare(columns))

    def query_current(self, keys: ChangeBatch | None = None) -> list[Json]:
        layout, parameters, tests = self._layout, list[object](), self._live_tests()
        room = _MOST_PARAMETER_BYTES
        for column in self.table.key_columns if keys else ():
            assert keys is not None
            texts = pc.unique(as_text(column.kind, keys.columns[column.name]).drop_null())
            if (room := room - texts.nbytes - _BYTES_PER_ELEMENT * len(texts)) >= 0:
                name, kind = f"key{len(parameters)}", self._types[column.name].name
                parameters.append(_TextArray(name, kind, texts.to_pylist()))
                tests.append(f"`{self._slots[column.name].name}` IN UNNEST(@{name})")
        rows = (
            quoted(layout.placement) if layout.table.is_merged else f"({creation.latest_rows(layout, self._existing)})"
        )
        found = self._run("verification", list(self._slots), rows, tests, parameters)
        return [each | {"is_compared": True} for each in found]

    def count_stale(self, below: str) -> StaleRows:
        counts = f"COUNT(*), COUNTIF({_is_below(below)}), COUNTIF({_SEQUENCE} IS NULL)"
        query = f"SELECT {counts} FROM {quoted(self._layout.placement)} WHERE {' AND '.join(self._live_tests())}"
        with classified(), within_cap("The sweep"):
            total, stale, foreign = (count or 0 for count in next(iter(self._queries.read("sweep", query))))
        return StaleRows(total, stale, foreign)

    def query_stale(self, below: str, *, whole: bool) -> list[Json]:
        names = list(self._slots if whole else self.table.key)
        return self._run("sweep", names, quoted(self._layout.placement), [*self._live_tests(), _is_below(below)], [])

    def read(self, result: Json, first: int, end: int) -> Iterator[ChangeBatch]:
        names, is_compared = result["columns"], result.get("is_compared", False)
        if not set(names) <= self._types.keys():
            raise ResultsGoneError
        fields = [self._types[name] for name in names]
        for page in results.pages(self._clients, result, first, end, fields, blurs_shapes=is_compared):
            arrays, ops = dict(zip(names, page, strict=True)), np.full(len(page[0]), Op.READ, np.uint8)
            if is_compared:
                yield ChangeBatch(self._compared, self._to_compare(arrays), ops, datetime.now(UTC))
            else:
                table = self.table.model_copy(
                    update={"columns": tuple(c for c in self.table.columns if c.name in names)}
                )
                yield ChangeBatch(table, {name: Values(each) for name, each in arrays.items()}, ops, datetime.now(UTC))

    def _is_raw(self, column: Column) -> bool:
        return self._slots[column.name].column is None

    def _to_compare(self, arrays: dict[str, pa.Array]) -> dict[str, Values]:
        if self._raw in arrays and self._slots[self._raw].column is None:
            members = set(self._layout.placement["columns"].values())
            arrays[self._raw] = cells.without_absent_members(arrays[self._raw], members)
        return {name: Values(array) for name, array in arrays.items()}

    def _live_tests(self) -> list[str]:
        return [f"`{DELETED_COLUMN}` IS NOT TRUE" if self._layout.has_soft_deletes else "TRUE"]

    def _run(
        self, purpose: str, names: Sequence[str], rows: str, tests: list[str], parameters: Sequence[object]
    ) -> list[Json]:
        def text_of(column: Column) -> str:
            form = "TO_HEX(`{}`)" if column.kind is Kind.BYTES else "CAST(`{}` AS STRING)"
            return f"IFNULL({form.format(self._slots[column.name].name)}, '')"

        selected = ", ".join(f"`{self._slots[name].name}`" for name in names)
        query = f"SELECT {selected} FROM {rows} WHERE {' AND '.join(tests)}"
        key_text = f"CONCAT({', '.join(map(text_of, self.table.key_columns))})"
        return [each | {"columns": names} for each in results.run(self._queries, purpose, query, key_text, parameters)]


def _is_below(sequence: str) -> str:
    return f"IFNULL({_SEQUENCE}, '') < '{sequence}'"


class _TextArray(bigquery.ArrayQueryParameter):
    """Its texts are as the API takes them already, where the client would want Python's own types."""

    def to_api_repr(self) -> dict[str, object]:
        return {
            "name": self.name,
            "parameterType": {"type": "ARRAY", "arrayType": {"type": self.array_type}},
            "parameterValue": {"arrayValues": [{"value": text} for text in self.values]},
        }
