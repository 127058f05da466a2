"""One table's rows, and the rules of change data capture.

Appends only ever insert. As in BigQuery, changes are *applied* later: for each key that changed, all but
the winning row are removed, and a winning delete stays behind as a tombstone. Readers see plain rows at
once, and changes up to the last apply. Callers hold the table's lock for everything that writes.
"""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa

from tailrace.sandbox.bigquery.column_types import duckdb_type, quote_name
from tailrace.sandbox.bigquery.database import Database
from tailrace.sandbox.bigquery.schema import Field, Schema

TOMBSTONE_SECONDS = 2 * 86_400
_EXPIRY_INTERVAL_SECONDS = 60
_MAX_PENDING_CHANGES = 1_000_000


class Change(IntEnum):
    INSERT = 0
    UPSERT = 1
    DELETE = 2


@dataclass(frozen=True)
class Batch:
    """The rows of one append. Sequences are padded so that they sort as text; "" is no sequence."""

    columns: Mapping[str, pa.Array]
    changes: list[Change]
    sequences: list[str]

    @property
    def is_cdc(self) -> bool:
        return self.changes[0] != Change.INSERT


class TableStore:
    def __init__(self, database: Database, name: str, applied: int | None) -> None:
        self.name = name
        self._database = database
        self._applied = applied  # the ordinal of the last applied change; None until the first CDC row
        self._last_ordinal = 0
        self._oldest_tombstone: float | None = None
        self._next_expiry = 0.0

    @property
    def is_cdc(self) -> bool:
        return self._applied is not None

    def create(self, schema: Schema) -> None:
        bookkeeping = [
            # Rows from DML count downwards: each is unique, and older than any appended row.
            "\"$ordinal\" BIGINT DEFAULT nextval('dml_ordinals')",
            '"$ingested" DOUBLE DEFAULT 0',
            f'"$change" TINYINT DEFAULT {Change.INSERT}',
            "\"$sequence\" VARCHAR DEFAULT ''",
        ]
        columns = [_column_sql(field) + " NOT NULL" * (field.mode == "REQUIRED") for field in schema]
        self._database.cursor.execute(f"CREATE TABLE {self.name} ({', '.join(bookkeeping + columns)})")

    def load(self) -> None:
        last_ordinal, self._oldest_tombstone = self._one_row(
            f'SELECT max("$ordinal"), min("$ingested") FILTER ("$change" = {Change.DELETE}) FROM {self.name}'
        )
        self._last_ordinal = max(int(last_ordinal or 0), self._applied or 0)

    def drop(self) -> None:
        self._database.cursor.execute(f"DROP TABLE {self.name}")
        self._database.delete_record("applied", self.name)

    def alter(self, old: Schema, new: Schema, renames: Mapping[str, str]) -> None:
        actions = [f"RENAME {quote_name(name)} TO {quote_name(to)}" for name, to in renames.items()]
        remaining = {renames.get(field.name, field.name): field for field in old}
        for field in new:
            column, before = quote_name(field.name), remaining.pop(field.name, None)
            if before is None:
                actions.append(f"ADD COLUMN {_column_sql(field)}")
                continue
            if duckdb_type(before) != duckdb_type(field):
                actions.append(f"ALTER {column} TYPE {duckdb_type(field)}")
            if before.mode != field.mode:
                actions.append(f"ALTER {column} DROP NOT NULL")
        actions += [f"DROP COLUMN {quote_name(name)}" for name in remaining]
        for action in actions:
            self._database.cursor.execute(f"ALTER TABLE {self.name} {action}")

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
        cursor = self._database.cursor
        # Every statement adds to a small append's latency: the batch stays registered until this thread's
        # next one replaces it, and a lone INSERT is its own transaction.
        cursor.register("batch", pa.table({**bookkeeping, **batch.columns}))
        with self._database.transaction() if becomes_cdc else nullcontext():
            cursor.execute(f"INSERT INTO {self.name} BY NAME SELECT * FROM batch")
            if becomes_cdc:
                self._database.put_record("applied", self.name, self._last_ordinal)
        if becomes_cdc:
            self._applied = self._last_ordinal
        self._last_ordinal += count
        if self._oldest_tombstone is None and Change.DELETE in batch.changes:
            self._oldest_tombstone = now

    def apply(self, key: tuple[str, ...], ingested_by: float | None = None) -> None:
        """Applies every pending change, or only those that had arrived by the given time."""
        if self._applied is None or self._applied == self._last_ordinal:
            return
        through = self._last_ordinal
        if ingested_by is not None:
            (last,) = self._one_row(
                f'SELECT max("$ordinal") FROM {self.name} '
                f'WHERE "$ordinal" > {self._applied} AND "$ingested" <= {ingested_by!r}'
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

    def has_backlog(self) -> bool:
        return self._applied is not None and self._last_ordinal - self._applied > _MAX_PENDING_CHANGES

    def has_expired_tombstones(self, now: float) -> bool:
        oldest = self._oldest_tombstone
        return oldest is not None and oldest < now - TOMBSTONE_SECONDS and now >= self._next_expiry

    def expire_tombstones(self, key: tuple[str, ...], now: float) -> None:
        self.apply(key)  # what arrived while a delete was remembered must still lose to it
        self._database.cursor.execute(
            f'DELETE FROM {self.name} WHERE "$change" = {Change.DELETE} AND "$ingested" < {now - TOMBSTONE_SECONDS!r}'
        )
        self.load()
        self._next_expiry = now + _EXPIRY_INTERVAL_SECONDS

    def visible_rows_sql(self, schema: Schema) -> str:
        # BigQuery stores no NULL array: it reads back as an empty one.
        columns = [
            f"coalesce({name}, []) AS {name}" if field.mode == "REPEATED" else name
            for field in schema
            for name in [quote_name(field.name)]
        ]
        return f"SELECT {', '.join(columns)} FROM {self.name} WHERE {self._visible()}"

    def count_visible_rows(self) -> int:
        (count,) = self._one_row(f"SELECT count(*) FROM {self.name} WHERE {self._visible()}")
        return int(count or 0)

    def _visible(self) -> str:
        applied_upsert = f'"$change" = {Change.UPSERT} AND "$ordinal" <= {self._applied or 0}'
        return f'"$change" = {Change.INSERT} OR ({applied_upsert})'

    def _one_row(self, sql: str) -> tuple[float | None, ...]:
        return self._database.cursor.execute(sql).fetchall()[0]


def _column_sql(field: Field) -> str:
    return f"{quote_name(field.name)} {duckdb_type(field)}"
