"""Runs a query and keeps its rows in the REST API's JSON form, which DuckDB itself writes."""

import mmap
import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from tailrace.sandbox.bigquery.column_types import members, result_field
from tailrace.sandbox.bigquery.database import Cursor
from tailrace.sandbox.bigquery.schema import Field, Schema

_MAX_PAGE_BYTES = 20_000_000
_MAX_PAGE_ROWS = 100_000
_MAX_BYTES_IN_MEMORY = 8 << 20
_BATCH_ROWS = 16_384

MACROS = (
    r"decimal_text(x) AS regexp_replace(x::VARCHAR, '\.0*$|(\.\d*[1-9])0*$', '\1')",
    r"""interval_text(x) AS
        CASE WHEN datepart('year', x) < 0 OR datepart('month', x) < 0 THEN '-' ELSE '' END
        || abs(datepart('year', x)) || '-' || abs(datepart('month', x)) || ' ' || datepart('day', x) || ' '
        || CASE WHEN least(datepart('hour', x), datepart('minute', x), datepart('microsecond', x)) < 0
                THEN '-' ELSE '' END
        || abs(datepart('hour', x)) || ':' || abs(datepart('minute', x)) || ':'
        || decimal_text(abs(datepart('microsecond', x)) * 0.000001)""",
    # BigQuery writes a fraction of a second with three digits or six.
    r"""padded_fraction(x) AS
        regexp_replace(regexp_replace(x, '(\.\d+)', '\100'), '(\.(?:\d{6}|\d{3}))\d*', '\1')""",
    # CAST(x AS STRING). Every branch must bind whatever x is, hence the detours through text.
    r"""cast_as_string(x) AS CASE
        WHEN typeof(x) LIKE 'DECIMAL%' OR typeof(x) = 'DOUBLE' AND x::VARCHAR NOT LIKE '%e%' THEN decimal_text(x)
        WHEN typeof(x) LIKE 'TIME%' THEN padded_fraction(x::VARCHAR)
        WHEN typeof(x) = 'BLOB' THEN decode(x::VARCHAR::BLOB)
        WHEN typeof(x) = 'INTERVAL' THEN interval_text(x::VARCHAR::INTERVAL)
        WHEN typeof(x) LIKE 'STRUCT("$order"%)' THEN regexp_extract(x::VARCHAR, '([-0-9.]+)''?}$', 1)
        WHEN typeof(x) = 'JSON' OR regexp_matches(typeof(x), '^STRUCT|^TUPLE|\]$')
            THEN error('Invalid cast from ' || typeof(x) || ' to STRING')
        ELSE x::VARCHAR END""",
)

# Each page may ask for another format of TIMESTAMP, so those are kept between two control characters,
# which JSON never holds unescaped.
_MARKED_TIMESTAMP = re.compile(rb"\x01(-?\d+)\x02")
_TEXT = {
    "INTEGER": "{0}::BIGINT::VARCHAR",
    "FLOAT": (
        "CASE WHEN isnan({0}) THEN 'NaN' WHEN isfinite({0}) THEN {0}::DOUBLE::VARCHAR "
        "WHEN {0} > 0 THEN 'Infinity' WHEN {0} < 0 THEN '-Infinity' END"
    ),
    "NUMERIC": "decimal_text({0}::DECIMAL(38,9))",
    "BYTES": "base64({0})",
    "TIME": "replace(strftime(DATE '1970-01-01' + {0}, '%H:%M:%S.%f'), '.000000', '')",
    "DATETIME": "replace(strftime({0}, '%Y-%m-%dT%H:%M:%S.%f'), '.000000', '')",
    "TIMESTAMP": "chr(1) || epoch_us({0}) || chr(2)",
    "INTERVAL": "interval_text({0})",
}


@dataclass(frozen=True)
class Rows:
    schema: Schema
    encoded: pa.ChunkedArray  # one JSON object a row
    size: int  # in bytes
    is_on_disk: bool = False

    def __len__(self) -> int:
        return len(self.encoded)

    def page(self, start: int, max_rows: int | None, *, int64_timestamps: bool) -> tuple[int, bytes]:
        """How many rows fit in the page, and their JSON array."""
        limit = _MAX_PAGE_ROWS if max_rows is None else min(max_rows, _MAX_PAGE_ROWS)
        rows = self.encoded.slice(min(start, len(self)), limit)
        while len(rows) > 1 and rows.nbytes > _MAX_PAGE_BYTES:
            rows = rows.slice(0, len(rows) // 2)
        as_one_list = pa.LargeListArray.from_arrays([0, len(rows)], rows.combine_chunks())
        marked = b"[%b]" % pc.binary_join(as_one_list, pa.scalar(",", pa.large_string()))[0].as_buffer()
        if int64_timestamps:
            return len(rows), marked.translate(None, b"\x01\x02")
        return len(rows), _MARKED_TIMESTAMP.sub(lambda match: b"%r" % (int(match[1]) / 1e6), marked)


def fetch_rows(cursor: Cursor, sql: str, folder: Path, *, dry_run: bool = False) -> Rows:
    """A large result goes to a file in `folder`."""
    relation = cursor.sql(sql)
    schema = tuple(map(result_field, _unique(relation.columns), relation.types))
    columns = [f"c{position}" for position in range(len(schema))]
    row = _record(columns, schema, depth=0)
    rendering = f"SELECT {row} FROM ({sql}) AS result({', '.join(columns)}){' LIMIT 0' * dry_run}"
    reader = cursor.sql(rendering).to_arrow_reader(_BATCH_ROWS)
    batches, size = [], 0
    for batch in reader:
        batches.append(batch)
        size += batch.nbytes
        if size > _MAX_BYTES_IN_MEMORY:
            encoded = _spill(reader.schema, chain(batches, reader), folder).column(0)
            return Rows(schema, encoded, encoded.nbytes, is_on_disk=True)
    return Rows(schema, pa.Table.from_batches(batches, reader.schema).column(0), size)


def _spill(schema: pa.Schema, batches: Iterable[pa.RecordBatch], folder: Path) -> pa.Table:
    """The file has no name, so its space is freed with the table, even after a kill."""
    with tempfile.TemporaryFile(dir=folder) as file:
        with pa.ipc.new_stream(file, schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
        file.flush()
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return pa.ipc.open_stream(pa.py_buffer(mapped)).read_all()


def _unique(names: list[str]) -> list[str]:
    seen: dict[str, int] = {}
    unique = []
    for name in names:
        repeats = seen[name.lower()] = seen.get(name.lower(), -1) + 1
        unique.append(f"{name}_{repeats}" if repeats else name)
    return unique


def _record(expressions: list[str], schema: Schema, depth: int) -> str:
    cells = [_cell(value, field, depth) for value, field in zip(expressions, schema, strict=True)]
    return """concat('{"f":[', """ + ", ',', ".join(cells) + ", ']}')"


def _cell(value: str, field: Field, depth: int) -> str:
    return f"""'{{"v":', coalesce({_json(value, field, depth)}, 'null'), '}}'"""


def _json(value: str, field: Field, depth: int) -> str:
    if field.mode == "REPEATED":
        item = f"item{depth}"
        cell = _cell(item, replace(field, mode="NULLABLE"), depth + 1)
        refusal = "error('Array cannot have a null element')"
        checked = f"CASE WHEN {item} IS NULL THEN {refusal} ELSE concat({cell}) END"
        return f"concat('[', array_to_string(list_transform({value}, lambda {item}: {checked}), ','), ']')"
    if field.type == "RECORD":
        record = _record(_member_values(value, field), field.fields, depth)
        return f"CASE WHEN {value} IS NOT NULL THEN {record} END"
    if field.type in ("STRING", "JSON", "GEOGRAPHY"):
        return f"to_json({_text(value, field)})::VARCHAR"
    return f"""'"' || {_text(value, field)} || '"'"""


def _text(value: str, field: Field) -> str:
    if field.type in ("BIGNUMERIC", "GEOGRAPHY"):
        return _member_values(value, field)[-1]
    if field.type == "RANGE":
        start, end = (
            f"coalesce({_text(bound, member)}, 'UNBOUNDED')"
            for bound, member in zip(_member_values(value, field), members(field), strict=True)
        )
        return f"CASE WHEN {value} IS NOT NULL THEN concat('[', {start}, ', ', {end}, ')') END"
    return _TEXT.get(field.type, "{0}::VARCHAR").format(value)


def _member_values(value: str, field: Field) -> list[str]:
    return [f"struct_extract_at({value}, {position})" for position in range(1, len(members(field)) + 1)]
