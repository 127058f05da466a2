"""What a run of events comes to, once it is sorted into transactions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tailrace.core.batch import Indices, LogOrigin
from tailrace.core.position import Position
from tailrace.core.schema import Column, Kind
from tailrace.sources.mysql.binlog.events import Events, Query
from tailrace.sources.mysql.gtids import Gtid, gtid_text
from tailrace.sources.mysql.shape import Place

ORDERING_FIELDS = (
    Column(name="log_file", kind=Kind.STRING),
    Column(name="log_position", kind=Kind.INT64),
    Column(name="gtid", kind=Kind.STRING),
)
_YEAR_10000_MICROS = 253_402_300_800_000_000


class Transaction(NamedTuple):
    file: str
    place: Place
    """Of its first event."""
    gtid: Gtid | None
    micros: int


def origin_of(transactions: Sequence[Transaction]) -> LogOrigin:
    """A row for each."""
    files, places, gtids, micros = zip(*transactions, strict=True)
    high, low = np.array(places, np.uint64).T
    times = [each if each < _YEAR_10000_MICROS else None for each in micros]
    fields = {
        "log_file": pa.array(files, pa.string()),
        "log_position": pa.array(low.astype(np.int64)),
        "gtid": pa.array([gtid and gtid_text(gtid) for gtid in gtids], pa.string()),
    }
    return LogOrigin(high, low, np.zeros_like(low), pa.array(times, pa.timestamp("us", "UTC")), fields)


@dataclass(frozen=True)
class RowEvents:
    events: Events
    maps: Indices
    """Each one's table map, among `bodies`."""
    bodies: Sequence[bytes]
    numbers: Indices
    """Each one's place among its transaction's row events, of whatever tables, so that a replay numbers it alike."""
    owners: Indices
    """Each one's transaction, among `transactions`."""
    transactions: Sequence[Transaction]

    def take(self, chosen: Indices) -> "RowEvents":
        taken = {name: getattr(self, name)[chosen] for name in ("maps", "numbers", "owners")}
        return replace(self, events=self.events.take(chosen), **taken)

    def committed_by(self, transaction: Transaction) -> "RowEvents":
        """They count as logged there."""
        events = replace(self.events, offsets=np.full_like(self.events.offsets, transaction.place[1]))
        return replace(self, events=events, owners=np.zeros_like(self.owners), transactions=[transaction])


@dataclass(frozen=True)
class Said:
    """A statement that is logged as text."""

    query: Query
    transaction: Transaction
    before: Position


@dataclass(frozen=True)
class Prepared:
    """The commit of rows that were logged earlier, and are to be read from there."""

    start: tuple[str, int] | None
    """None if that was before the reader's first position."""
    transaction: Transaction


@dataclass(frozen=True)
class Upset:
    """The log is wrong or incomplete about some tables."""

    cause: str
    maps: Sequence[bytes] | None
    """Theirs. None if they could be any."""


Step = RowEvents | Said | Prepared | Upset
