"""Queries whose rows are too many for one answer. BigQuery keeps a result for a day, and any worker can page it."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.json
from google.api_core import exceptions

from tailrace.core.destination import ResultsGoneError
from tailrace.core.errors import NeedsPersonError, Problem
from tailrace.core.schema import Json
from tailrace.destinations.bigquery.clients import Clients
from tailrace.destinations.bigquery.errors import classified
from tailrace.destinations.bigquery.queries import Queries, within_cap
from tailrace.destinations.bigquery.read import cells
from tailrace.destinations.bigquery.types import FieldType

_PAGE_ROWS = 20_000
_HEX_DIGITS = "0123456789abcdef"
# Each slice reads the whole table, so there are never more than sixteen.
_SLICINGS = (1, 4, 16)
_CELL = pa.struct([("v", pa.string())])
_PAGE = pa.schema([("rows", pa.list_(pa.struct([("f", pa.list_(_CELL))])))])
_TOO_LARGE = Problem(
    code="result_too_large",
    message="Even a sixteenth of the table is more than BigQuery returns from one query, which is 10 GB compressed.",
    fix="Exclude its largest columns, or rebuild it in place of a sweep.",
)


def run(queries: Queries, purpose: str, query: str, key_text: str, parameters: Sequence[Any] = ()) -> list[Json]:
    """`query` ends in a condition. `key_text` is an expression that tells its rows apart."""
    for slices in _SLICINGS:
        digits = [", ".join(f"'{digit}'" for digit in _HEX_DIGITS[first::slices]) for first in range(slices)]
        tests = [f" AND SUBSTR(TO_HEX(MD5({key_text})), 1, 1) IN ({each})" for each in digits] if slices > 1 else [""]
        with classified(), within_cap(f"The {purpose}"):
            try:
                return [queries.keep_result(purpose, query + test, parameters) for test in tests]
            except exceptions.GoogleAPICallError as error:
                if not any(detail.get("reason") == "responseTooLarge" for detail in error.errors):
                    raise
    raise NeedsPersonError(_TOO_LARGE)


def pages(
    clients: Clients, result: Json, first: int, end: int, fields: Sequence[FieldType], *, blurs_shapes: bool
) -> Iterator[list[pa.Array]]:
    path = f"/projects/{result['project']}/queries/{result['job']}"
    while first < end:
        options = {"startIndex": first, "maxResults": min(_PAGE_ROWS, end - first), "location": result["location"]}
        with classified():
            try:
                body = clients.call("GET", path, options | {"formatOptions.useInt64Timestamp": "true"}).content
            except exceptions.NotFound:
                raise ResultsGoneError from None
        columns = _columns(body, fields, blurs_shapes)
        if not len(columns[0]):
            raise ResultsGoneError
        first += len(columns[0])
        yield columns


def _columns(body: bytes, fields: Sequence[FieldType], blurs_shapes: bool) -> list[pa.Array]:
    if not all(field.scalar for field in fields):
        rows = [row["f"] for row in json.loads(body).get("rows", ())]
        return [
            cells.from_cells(field, [row[place]["v"] for row in rows], blurs_shapes=blurs_shapes)
            for place, field in enumerate(fields)
        ]
    # Google's client makes a Python object of each cell, at twenty times the cost.
    page = pyarrow.json.read_json(
        pa.BufferReader(body),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(body) + 1),
        pyarrow.json.ParseOptions(_PAGE, newlines_in_values=True, unexpected_field_behavior="ignore"),
    )
    texts = page["rows"].combine_chunks().flatten().field("f").flatten().field("v")
    return [
        cells.from_texts(field, texts[place :: len(fields)], blurs_shapes=blurs_shapes)
        for place, field in enumerate(fields)
    ]
