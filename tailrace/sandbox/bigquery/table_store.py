"""One table's rows, and the rules of change data capture.

Appends only ever insert. As in BigQuery, changes are *applied* later: for each key that changed, all but
the winning row are removed, and a winning delete stays behind as a tombstone. Readers see plain rows at
once, and changes up to the last apply. Callers hold the table's lock for everything that writes.

The unflushed rows of buffered streams wait in a second DuckDB table, where no query or DML can reach them.
"""

from collections.abc import Mapping
from contextlib import nullcontext

import numpy as np
import pyarrow as pa

from tailrace.sandbox.bigquery.batch import Batch, Change
from tailrace.sandbox.bigquery.column_types import duckdb_type, quote_name, quote_text
from tailrace.sandbox.bigquery.database import Database
from tailrace.sandbox.bigquery.schema import Field, Schema
from tailrace.sandbox.bigquery.sizes import row_bytes_sql
from tailrace.sandbox.bigquery.sql.defaults import default_sql

INGESTION_TIME = 'to_timestamp("$ingested")'
TOMBSTONE_SECONDS = 2 * 86_400
_EXPIRY_INTERVAL_SECONDS = 60
_MAX_PENDING_CHANGES = 1_000_000


class TableStore:
    def __init__(self, database: Database, name: str, applied: int | None, *, has_buffer: bool = False) -> None:
        self.name = name
        self._buffer = f"{name}_buffer"
        self._has_buffer = has_buffer
        self._database = database
        self._applied = applied  # the ordinal of the last applied change; None until the first CDC row
        self._last_ordinal = 0
        self._last_ordinal_at_apply = 0
        self._oldest_tombstone: float | None = None
        self._next_expiry = 0.0

    @property
    def is_cdc(self) -> bool:
        return self._applied is not None

    def create(self, schema: Schema) -> None:
        bookkeeping = [
            # Rows from DML count downwards: each is unique, and older than any appended row.
            "\"$ordinal\" BIGINT DEFAULT nextval('dml_ordinals')",
            '"$ingested" DOUBLE DEFAULT epoch_us(now()) / 1e6',
            f'"$change" TINYINT DEFAULT {Change.INSERT}',
            "\"$sequence\" VARCHAR DEFAULT ''",
        ]
        self._create(self.name, bookkeeping, schema)

    def create_buffer(self, schema: Schema) -> None:
        if not self._has_buffer:
            with self._database.transaction():
                self._create(self._buffer, ['"$stream" VARCHAR', '"$offset" BIGINT'], schema)
                self._database.put_record("buffer", self.name, True)
            self._has_buffer = True

    def load(self) -> None:
        last_ordinal, self._oldest_tombstone = self._one_row(
            f'SELECT max("$ordinal"), min("$ingested") FILTER ("$change" = {Change.DELETE}) FROM {self.name}'
        )
        self._last_ordinal = max(int(last_ordinal or 0), self._applied or 0)

    def drop(self) -> None:
        for stored in self._stored_tables():
            self._database.cursor.execute(f"DROP TABLE {stored}")
        self._database.delete_record("buffer", self.name)
        self._database.delete_record("applied", self.name)

    def alter(self, old: Schema, new: Schema, renames: Mapping[str, str]) -> None:
        # By way of spare names, since columns may swap theirs.
        actions = [f'RENAME {quote_name(name)} TO "$renamed{place}"' for place, name in enumerate(renames)]
        actions += [f'RENAME "$renamed{place}" TO {quote_name(to)}' for place, to in enumerate(renames.values())]
        remaining = {renames.get(field.name, field.name): field for field in old}
        for field in new:
            column, before = quote_name(field.name), remaining.pop(field.name, None)
            if before is None:
                actions.append(f"ADD COLUMN {_column_sql(field)}")
                continue
            if duckdb_type(before) != duckdb_type(field):
                actions.append(f"ALTER {column} TYPE {duckdb_type(field)}")
            if before.default != field.default:
                actions.append(f"ALTER {column} SET DEFAULT {default_sql(field) if field.default else 'NULL'}")
            if before.mode != field.mode:
                actions.append(f"ALTER {column} DROP NOT NULL")
        actions += [f"DROP COLUMN {quote_name(name)}" for name in remaining]
        for stored in self._stored_tables():
            for action in actions:
                self._database.cursor.execute(f"ALTER TABLE {stored} {action}")

    def append(self, batch: Batch, now: float) -> None:
        """Returns once the rows are on disk."""
        count = len(batch.changes)
        ordinals = np.arange(self._last_ordinal + 1, self._last_ordinal + 1 + count)
        if batch.is_cdc and not any(batch.sequences):
            ordinals = ordinals[::-1]  # within one request that lacks sequences, a key's first row wins
        bookkeeping = {
            "$ordinal": pa.array(ordinals),
            "$ingested": pa.array(np.full(count, now)),
            "$change": pa.array(batch.changes, pa.int8()),
            "$sequence": pa.array(batch.sequences, pa.string()),
        }
        becomes_cdc = batch.is_cdc and not self.is_cdc
        with self._database.transaction() if becomes_cdc else nullcontext():
            self._insert(self.name, bookkeeping, batch)
            if becomes_cdc:
                self._database.put_record("applied", self.name, self._last_ordinal)
        if becomes_cdc:
            self._applied = self._last_ordinal
        self._last_ordinal += count
        if self._oldest_tombstone is None and Change.DELETE in batch.changes:
            self._oldest_tombstone = now

    def buffer(self, batch: Batch, stream_id: str, offset: int) -> None:
        count = len(batch.changes)
        bookkeeping = {"$stream": pa.repeat(stream_id, count), "$offset": pa.array(np.arange(offset, offset + count))}
        self._insert(self._buffer, bookkeeping, batch)

    def flush(self, stream_id: str, offsets: range, now: float) -> None:
        """Call inside a transaction."""
        rows = f'{self._buffer} WHERE {_of_stream(stream_id)} AND "$offset" BETWEEN {offsets[0]} AND {offsets[-1]}'
        self._database.cursor.execute(f"""
            INSERT INTO {self.name} BY NAME
            SELECT * EXCLUDE ("$stream", "$offset"),
                "$offset" + {self._last_ordinal + 1 - offsets[0]} AS "$ordinal", {now!r} AS "$ingested"
            FROM {rows}""")
        self._database.cursor.execute(f"DELETE FROM {rows}")
        self._last_ordinal += len(offsets)

    def discard_unflushed(self, stream_id: str) -> None:
        if self._has_buffer:
            self._database.cursor.execute(f"DELETE FROM {self._buffer} WHERE {_of_stream(stream_id)}")

    def apply(self, key: tuple[str, ...], ingested_by: float | None = None) -> None:
        """Applies every pending change, or only those that had arrived by the given time."""
        if self._applied is None or self._applied == self._last_ordinal:
            return
        through = self._last_ordinal_at_apply = self._last_ordinal
        if ingested_by is not None:
            (last,) = self._one_row(
                f'SELECT max("$ordinal") FROM {self.name} WHERE {self._pending()} AND "$ingested" <= {ingested_by!r}'
            )
            if last is None:
                return
            through = int(last)
        columns = [quote_name(name) for name in key]
        same_key = " AND ".join(f"stored.{column} IS NOT DISTINCT FROM changed.{column}" for column in columns)
        with self._database.transaction() as cursor:
            cursor.execute(f"""
                DELETE FROM {self.name} WHERE "$ordinal" IN (
                    SELECT "$ordinal" FROM {self.name} AS stored
                    SEMI JOIN (
                        SELECT {", ".join(columns)} FROM {self.name}
                        WHERE "$change" != {Change.INSERT}
                          AND "$ordinal" > {self._applied} AND "$ordinal" <= {through}
                    ) AS changed ON {same_key}
                    WHERE "$ordinal" <= {through}
                    QUALIFY row_number() OVER (
                        PARTITION BY {", ".join(columns)} ORDER BY "$sequence" DESC, "$ordinal" DESC
                    ) > 1
                )""")
            self._database.put_record("applied", self.name, through)
        self._applied = through

    def has_pending_changes(self) -> bool:
        if self._applied in (None, self._last_ordinal):
            return False
        return bool(self._one_row(f"SELECT count(*) FROM {self.name} WHERE {self._pending()}")[0])

    def has_backlog(self) -> bool:
        """Changes that the last apply had to leave do not count, or every append would start another."""
        if self._applied is None:
            return False
        return self._last_ordinal - max(self._applied, self._last_ordinal_at_apply) > _MAX_PENDING_CHANGES

    def has_expired_tombstones(self, now: float) -> bool:
        oldest = self._oldest_tombstone
        return oldest is not None and oldest < now - TOMBSTONE_SECONDS and now >= self._next_expiry

    def expire_tombstones(self, now: float) -> None:
        """Apply first: what arrived while a delete was remembered must still lose to it."""
        self._database.cursor.execute(
            f'DELETE FROM {self.name} WHERE "$change" = {Change.DELETE} AND "$ingested" < {now - TOMBSTONE_SECONDS!r}'
        )
        self.load()
        self._next_expiry = now + _EXPIRY_INTERVAL_SECONDS

    def visible_rows_sql(self, schema: Schema, pseudocolumns: Mapping[str, str]) -> str:
        # BigQuery stores no NULL array: it reads back as an empty one.
        columns = [
            f"coalesce({name}, []) AS {name}" if field.mode == "REPEATED" else name
            for field in schema
            for name in [quote_name(field.name)]
        ]
        columns += [f"{sql} AS {name}" for name, sql in pseudocolumns.items()]
        return f"SELECT {', '.join(columns)} FROM {self.name} WHERE {self._visible()}"

    def count_visible_rows(self) -> int:
        (count,) = self._one_row(f"SELECT count(*) FROM {self.name} WHERE {self._visible()}")
        return int(count or 0)

    def count_visible_bytes(self, schema: Schema) -> int:
        (count,) = self._one_row(f"SELECT sum({row_bytes_sql(schema)}) FROM {self.name} WHERE {self._visible()}")
        return int(count or 0)

    def _stored_tables(self) -> list[str]:
        return [self.name, self._buffer] if self._has_buffer else [self.name]

    def _create(self, name: str, bookkeeping: list[str], schema: Schema) -> None:
        columns = [_column_sql(field) + " NOT NULL" * (field.mode == "REQUIRED") for field in schema]
        self._database.cursor.execute(f"CREATE TABLE {name} ({', '.join(bookkeeping + columns)})")

    def _insert(self, name: str, bookkeeping: Mapping[str, pa.Array], batch: Batch) -> None:
        # Every statement adds to a small append's latency: the batch stays registered until this thread's
        # next one replaces it, and a lone INSERT is its own transaction.
        self._database.cursor.register("batch", pa.table({**bookkeeping, **batch.columns}))
        filled = ", ".join(_or_default(field) for field in batch.defaulted if field.name in batch.columns)
        columns = f"* REPLACE ({filled})" if filled else "*"
        self._database.cursor.execute(f"INSERT INTO {name} BY NAME SELECT {columns} FROM batch")

    def _pending(self) -> str:
        return f'"$ordinal" > {self._applied} AND "$change" != {Change.INSERT}'

    def _visible(self) -> str:
        applied_upsert = f'"$change" = {Change.UPSERT} AND "$ordinal" <= {self._applied or 0}'
        return f'"$change" = {Change.INSERT} OR ({applied_upsert})'

    def _one_row(self, sql: str) -> tuple[float | None, ...]:
        return self._database.cursor.execute(sql).fetchall()[0]


def _of_stream(stream_id: str) -> str:
    return f'"$stream" = {quote_text(stream_id)}'


def _column_sql(field: Field) -> str:
    default = f" DEFAULT {default_sql(field)}" if field.default else ""
    return f"{quote_name(field.name)} {duckdb_type(field)}{default}"


def _or_default(field: Field) -> str:
    name = quote_name(field.name)
    is_missing = f"len({name}) = 0" if field.mode == "REPEATED" else f"{name} IS NULL"
    return f"CASE WHEN {is_missing} THEN {default_sql(field)} ELSE CAST({name} AS {duckdb_type(field)}) END AS {name}"
