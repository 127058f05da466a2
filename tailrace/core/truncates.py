"""A truncate's place in the order of writes, and the row that tells an appended table of it."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from tailrace.core.batch import ChangeBatch, LogOrigin, Op, Values
from tailrace.core.position import Position
from tailrace.core.schema import TableSchema
from tailrace.core.texts import arrow_type


def truncate_event(table: TableSchema, origin: LogOrigin | datetime) -> ChangeBatch:
    columns = {column.name: Values(pa.nulls(1, arrow_type(column.masked_kind))) for column in table.columns}
    return ChangeBatch(table, columns, np.array([Op.TRUNCATE], np.uint8), origin)


def sequence_at(generation: int, origin: LogOrigin) -> tuple[int, ...]:
    return generation, int(origin.high[0]), int(origin.low[0]), int(origin.ordinal[0])


def origin_at(position: Position) -> LogOrigin:
    """For a drop, which is not in the log."""
    high, low, ordinal = (np.array([section], np.uint64) for section in (position.high, position.low, 0))
    return LogOrigin(high, low, ordinal, pa.array([datetime.now(UTC)], pa.timestamp("us", "UTC")))
