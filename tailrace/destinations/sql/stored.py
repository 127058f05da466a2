"""A table's rows, for sweeps and verifications.

A result is no copy of rows, but the keys at which its *pages* end, so it takes no room and needs no cleaning up. Each
key belongs to exactly one page, which is read afresh by whoever is given the page's first row. That is enough: a
verification only compares rows that have stood still, and no row becomes stale once a sweep's last pass has begun.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa

from tailrace.core.batch import ChangeBatch, Op, Values
from tailrace.core.destination import StaleRows
from tailrace.core.schema import Column, Json, Kind
from tailrace.core.sequence import sequence_text
from tailrace.destinations.sql.binding import Binding, Bound
from tailrace.destinations.sql.errors import StatementError, start_again
from tailrace.destinations.sql.fitting import canonical
from tailrace.destinations.sql.layout import IS_STORED
from tailrace.destinations.sql.names import OP, SEQUENCE
from tailrace.destinations.sql.session import Session
from tailrace.destinations.sql.sessions import Sessions
from tailrace.destinations.sql.types import Family

_PAGE_ROWS = 10_000
_PAGES_PER_RESULT = 20
_KEYS_PER_RESULT = 500
_BATCH_BYTES = 8 << 20


class SqlRows:
    staleness_seconds = 0.0

    def __init__(self, sessions: Sessions, binding: Binding, check_lease: Callable[[], None]) -> None:
        self._sessions, self._binding, self._check_lease = sessions, binding, check_lease
        self._dialect = dialect = binding.layout.dialect
        self._name = dialect.table(binding.described)
        self._key = [f"t.{dialect.name(each.field.name)}" for each in binding.key]
        columns = tuple(
            Column(name=each.slot.column.name, kind=_kind_of(each), native={IS_STORED: True}) for each in binding.copied
        )
        self.table = binding.layout.table.without_past().model_copy(update={"columns": columns, "filter": None})
        self.placement = binding.layout.placement
        self.estimated_rows = binding.described.estimated_rows

    def as_stored(self, batch: ChangeBatch) -> ChangeBatch:
        columns = {
            name: Values(canonical(each.field.type, each.fit(batch.columns[name]).array))
            for each in self._binding.copied
            if (name := each.slot.column.name) in batch.columns
        }
        return replace(batch, table=self.table, columns=columns)

    def query_current(self, keys: ChangeBatch | None = None) -> list[Json]:
        with self._session() as session:
            result = {"whole": True} | ({} if self.table.is_merged else {"above": self._history_ends(session)})
            if keys is None:
                return self._paged(session, result)
        parts = [keys.columns[each.slot.column.name].array.to_pylist() for each in self._binding.key]
        wanted = [[_as_text(part) for part in key] for key in zip(*parts, strict=True) if None not in key]
        return [
            result | {"keys": wanted[first : first + _KEYS_PER_RESULT], "rows": 1}
            for first in range(0, len(wanted), _KEYS_PER_RESULT)
        ]

    def count_stale(self, below: str) -> StaleRows:
        [is_stale] = self._tests({"below": below})
        counts = f"COUNT(*), COUNT(CASE WHEN {is_stale} THEN 1 END), COUNT(*) - COUNT({SEQUENCE})"
        with self._session() as session:
            return StaleRows(*session.rows(f"SELECT {counts} FROM {self._name} t")[0])

    def query_stale(self, below: str, *, whole: bool) -> list[Json]:
        with self._session() as session:
            return self._paged(session, {"below": below, "whole": whole})

    def read(self, result: Json, first: int, end: int) -> Iterator[ChangeBatch]:
        if "keys" in result:
            yield from self._read(result, [f"({' OR '.join(map(self._is_key, result['keys']))})"])
            return
        ends = result["ends"]
        for page in range(-(-first // _PAGE_ROWS), -(-end // _PAGE_ROWS)):
            batches = self._read(result, self._between(ends[page], ends[page + 1]))
            # A sweep writes between batches, and a query that stayed open would hold up the table's ALTERs.
            yield from batches if result["whole"] else list(batches)

    @contextmanager
    def _session(self) -> Iterator[Session]:
        try:
            with self._sessions.use() as session:
                yield session
        except StatementError as error:
            # A column or the table has been renamed since.
            raise start_again(error.problem.message) from None

    def _paged(self, session: Session, result: Json) -> list[Json]:
        """The first page has no start and the last no end, so at least one result has a row, if only in name."""
        ends: list[Any] = [None]
        while True:
            self._check_lease()
            tests = [*self._tests(result), *self._between(ends[-1], None)]
            query = f"{self._select(self._binding.key, tests)} ORDER BY {', '.join(self._key)} LIMIT 1"
            if not (found := list(session.stream(f"{query} OFFSET {_PAGE_ROWS - 1}"))):
                break
            ends.append(list(found[0]))
        ends.append(None)
        groups = [ends[first : first + _PAGES_PER_RESULT + 1] for first in range(0, len(ends) - 1, _PAGES_PER_RESULT)]
        return [
            result | {"ends": group, "rows": (len(group) - 2) * _PAGE_ROWS + (_PAGE_ROWS if group[-1] else 1)}
            for group in groups
        ]

    def _read(self, result: Json, tests: list[str]) -> Iterator[ChangeBatch]:
        chosen = self._binding.copied if result["whole"] else self._binding.key
        query, rows, size = self._select(chosen, [*self._tests(result), *tests]), list[tuple[Any, ...]](), 0
        with self._session() as session, closing(session.stream(query)) as found:
            for row in found:
                rows.append(row)
                if (size := size + sum(map(len, filter(None, row)))) > _BATCH_BYTES or len(rows) > _PAGE_ROWS:
                    yield self._batch(chosen, rows)
                    rows, size = [], 0
        if rows:
            yield self._batch(chosen, rows)

    def _batch(self, chosen: Sequence[Bound], rows: list[tuple[Any, ...]]) -> ChangeBatch:
        columns = {}
        for each, cells in zip(chosen, zip(*rows, strict=True), strict=True):
            if each.field.type.family is Family.BYTES:
                array = pa.array([None if cell is None else bytes.fromhex(cell) for cell in cells], pa.binary())
            else:
                array = canonical(each.field.type, pa.array(cells, pa.string()))
            columns[each.slot.column.name] = Values(array)
        table = self.table.model_copy(update={"columns": tuple(c for c in self.table.columns if c.name in columns)})
        return ChangeBatch(table, columns, np.full(len(rows), Op.READ, np.uint8), datetime.now(UTC))

    def _select(self, chosen: Sequence[Bound], tests: Sequence[str]) -> str:
        dialect = self._dialect
        cells = (dialect.selected(each.field.type, f"t.{dialect.name(each.field.name)}") for each in chosen)
        # Under names of their own, or ORDER BY might take them for the columns.
        named = ", ".join(f"{cell} AS _tailrace_{place}" for place, cell in enumerate(cells))
        return f"SELECT {named} FROM {self._name} t WHERE {' AND '.join(tests) or 'TRUE'}"

    def _tests(self, result: Json) -> list[str]:
        if "below" in result:
            return [f"COALESCE(t.{SEQUENCE}, '') < {self._dialect.literal(result['below'])}"]
        if "above" not in result:
            return []
        same_key = " AND ".join(f"later.{name.removeprefix('t.')} = {name}" for name in self._key)
        return [
            f"t.{SEQUENCE} > {self._dialect.literal(result['above'])} AND t.{OP} <> 'delete'",
            *(f"{name} IS NOT NULL" for name in self._key),
            f"NOT EXISTS (SELECT 1 FROM {self._name} later WHERE {same_key} AND later.{SEQUENCE} > t.{SEQUENCE})",
        ]

    def _history_ends(self, session: Session) -> str:
        """An appended table's rows up to this sequence no longer stand for the source's."""
        truncated = session.value(f"SELECT MAX({SEQUENCE}) FROM {self._name} WHERE {OP} = 'truncate'")
        return max(truncated or "", sequence_text((self._binding.record.current_from or 0, 0, 0, 0)))

    def _between(self, start: Sequence[str] | None, end: Sequence[str] | None) -> list[str]:
        tests = [self._dialect.after(self._key, self._literals(start))] if start else []
        return tests + ([self._dialect.up_to(self._key, self._literals(end))] if end else [])

    def _is_key(self, key: Sequence[str]) -> str:
        return " AND ".join(f"{name} = {value}" for name, value in zip(self._key, self._literals(key), strict=True))

    def _literals(self, key: Sequence[str]) -> list[str]:
        kinds = [each.field.type for each in self._binding.key]
        return [
            self._dialect.typed_literal(kind, bytes.fromhex(text) if kind.family is Family.BYTES else text)
            for kind, text in zip(kinds, key, strict=True)
        ]


def _kind_of(bound: Bound) -> Kind:
    kind = bound.field.type
    # PostgreSQL gives a jsonb value the same text on any server.
    is_respelt = kind.is_parsed and not (bound.fit.is_native and bound.slot.column.kind is Kind.STRING)
    return Kind.BYTES if kind.family is Family.BYTES else Kind.JSON if is_respelt else Kind.STRING


def _as_text(part: str | bytes) -> str:
    return part.hex() if isinstance(part, bytes) else part
