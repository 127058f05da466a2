"""What the encoder asks of a format."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tailrace.core.batch import Values
from tailrace.core.datastream.stamps import Stamps
from tailrace.destinations.files.shape import Field


@dataclass(frozen=True)
class Choice:
    """A column that holds few values."""

    options: Sequence[Any]
    picks: NDArray[np.uint8]


@dataclass(frozen=True)
class Events:
    count: int
    stamps: Stamps
    read_millis: int
    texts: dict[str, str]
    """The fields between the times and the sort keys, which are the same for all."""
    metadata: dict[str, Any]
    """In the schema's order: each an array, a Choice, or one value for all."""
    cells: dict[str, pa.Array]
    """As the format made them."""
    remarks: pa.Array | None


@dataclass(frozen=True)
class Rows:
    data: Any
    offsets: NDArray[Any]
    """The bytes before each, and the total."""


class Spool(Protocol):
    """A file that is being written."""

    def append(self, rows: Rows, first: int, end: int) -> None: ...

    def finish(self) -> IO[bytes]:
        """Takes long, and is called on another thread. The caller closes the result."""

    def discard(self) -> None: ...


class Format(Protocol):
    suffix: str
    media_type: str
    always_has_remarks: bool

    def cells(self, field: Field, values: Values) -> Values: ...

    def rows(self, events: Events) -> Rows: ...

    def spool(self, *, has_remarks: bool) -> Spool: ...
