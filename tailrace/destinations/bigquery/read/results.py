"""Queries whose rows are too many for one answer. BigQuery keeps a result for a day, and any worker can page it."""

import json
import re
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
_ROW = pa.schema([("f", pa.list_(pa.struct([("v", pa.string())])))])
# Neither can match inside a string, where quotes are escaped.
_ROW_START = re.compile(rb'\{\s*"f"')
_BETWEEN_ROWS = re.compile(rb'\]\s*\}\s*,\s*(?=\{\s*"f")')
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
    if all(field.scalar for field in fields) and (texts := _flat_cells(body)) is not None:
        return [
            cells.from_texts(field, texts[place :: len(fields)], blurs_shapes=blurs_shapes)
            for place, field in enumerate(fields)
        ]
    rows = [row["f"] for row in json.loads(body).get("rows", ())]
    return [
        cells.from_cells(field, [row[place]["v"] for row in rows], blurs_shapes=blurs_shapes)
        for place, field in enumerate(fields)
    ]


def _flat_cells(body: bytes) -> pa.Array | None:
    """Without a Python object for each. Arrow takes documents of up to 1 MB, so each row is made one."""
    if (first := _ROW_START.search(body)) is None:
        return None
    *others, tail = _BETWEEN_ROWS.split(body[first.start() :])
    text = tail.decode()
    lines = b"]}\n".join([*others, text[: json.JSONDecoder().raw_decode(text)[1]].encode()])
    try:
        rows = pyarrow.json.read_json(
            pa.BufferReader(lines),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines) + 1),
            pyarrow.json.ParseOptions(_ROW, newlines_in_values=True),
        )
    except pa.ArrowInvalid:
        return None
    return rows["f"].combine_chunks().flatten().field("v")
