"""Looks at parts of the log other than the reader's, on connections of their own."""

from collections.abc import Generator, Iterator
from contextlib import closing

import numpy as np

from tailrace.sources.mysql.binlog.dump import glance
from tailrace.sources.mysql.binlog.events import Query, Type
from tailrace.sources.mysql.binlog.steps import RowEvents, Said, Step, Transaction
from tailrace.sources.mysql.binlog.transactions import Transactions
from tailrace.sources.mysql.catalog import Catalog
from tailrace.sources.mysql.charsets import Charsets
from tailrace.sources.mysql.pool import Pool
from tailrace.sources.mysql.positions import Bookmark, log_files, place_of
from tailrace.sources.mysql.shape import Name, Place
from tailrace.sources.mysql.sql.statements import Statement, read_statement


class Replay:
    def __init__(self, pool: Pool, catalog: Catalog, charsets: Charsets) -> None:
        self._pool = pool
        self._catalog = catalog
        self._charsets = charsets
        self._last_ddl: dict[Name, Place] = {}
        self._scanned_to: Place = (0, 0)

    def statement(self, query: Query) -> Statement:
        is_plain = query.collation is None or query.text.isascii()
        charset = "ascii" if is_plain else self._charsets.of_collation(query.collation or 0)
        text = self._charsets.leniently(query.text, charset)
        return read_statement(text, query.database, query.dialect, self._catalog.fold)

    def has_ddl(self, name: Name, *, after: Transaction, until: Place) -> bool:
        """The reader only moves on, so no stretch is read twice."""
        if self._scanned_to < until:
            self._last_ddl |= self.ddl_from((after.file, after.place[1]), until)
            self._scanned_to = until
        return any(self._last_ddl.get(each, (0, 0)) > after.place for each in (name, (name[0], "")))

    def ddl_from(self, start: tuple[str, int] | str, until: Place) -> dict[Name, Place]:
        """Each table's last. A dropped database has an empty table name."""
        found: dict[Name, Place] = {}
        with closing(self._steps(start, self._transactions(), until)) as steps:
            for step in steps:
                if isinstance(step, Said):
                    statement = self.statement(step.query)
                    databases = [(statement.dropped_database, "")] if statement.dropped_database else []
                    found |= dict.fromkeys((*statement.redefined, *databases), step.transaction.place)
        return found

    def prepared_rows(self, start: tuple[str, int]) -> Iterator[RowEvents] | None:
        """None if that file is gone."""
        with self._pool.connection() as connection:
            return self._prepared_rows(start) if start[0] in log_files(connection) else None

    def _prepared_rows(self, start: tuple[str, int]) -> Iterator[RowEvents]:
        transactions = self._transactions(holds_prepared=False)
        with closing(glance(self._pool, (start[0], start[1]))) as blocks:
            for events in blocks:
                ends = np.flatnonzero(events.types == Type.XA_PREPARE)
                steps = transactions.steps(events.take(np.arange(ends[0])) if len(ends) else events)
                yield from (step for step in steps if isinstance(step, RowEvents))
                if len(ends):
                    return
        raise ValueError("an XA transaction is not where it was")

    def _transactions(self, *, holds_prepared: bool = True) -> Transactions:
        with self._pool.connection() as connection:
            start, is_mariadb = Bookmark(connection.server).at((0, 0)), connection.flavor.is_mariadb
        return Transactions(start, is_mariadb=is_mariadb, learns_gtids=False, holds_prepared=holds_prepared)

    def _steps(
        self, start: tuple[str, int] | str, transactions: Transactions, until: Place
    ) -> Generator[Step, None, None]:
        with closing(glance(self._pool, start)) as blocks:
            for events in blocks:
                yield from transactions.steps(events)
                if place_of(transactions.position) >= until:
                    return
