"""A file from its first event until it is stored."""

import secrets
import time
from collections.abc import Callable
from concurrent.futures import Future
from datetime import datetime
from io import BytesIO
from itertools import count
from typing import IO

from tailrace.core.destination import Acknowledgement
from tailrace.destinations.files.encoder import TableEncoder
from tailrace.destinations.files.formats.base import Rows

Put = Callable[[str, IO[bytes], str], None]

_numbers = count()


class OpenFile:
    def __init__(self, encoder: TableEncoder, read_method: str, began: datetime, *, has_remarks: bool) -> None:
        self.encoder = encoder
        self.size = 0
        self.due_at = time.monotonic() + encoder.target.rotation_seconds
        self.acknowledgement: Future[Acknowledgement] = Future()
        self._has_remarks = has_remarks
        self._spool = encoder.format.spool(has_remarks=has_remarks)
        # Tasks write side by side, and know nothing of each other's names.
        unique = f"{secrets.randbits(32) - 2**31}_{secrets.randbits(31)}_{next(_numbers)}"
        folder = f"{encoder.placement['folder']}/{began.year:04}/{began:%m/%d/%H/%M}"
        self._stem = f"{folder}/{encoder.shape.schema_key}_{read_method}_{unique}"

    def append(self, rows: Rows, first: int, end: int) -> None:
        self._spool.append(rows, first, end)
        self.size += int(rows.offsets[end]) - int(rows.offsets[first])

    def store(self, put: Put) -> None:
        encoder = self.encoder
        with self._spool.finish() as file:
            # First, so that whoever finds the events finds their schema.
            if encoder.target.schema_file:
                schema = encoder.shape.avro_schema(has_remarks=self._has_remarks)
                put(f"{self._stem}.schema", BytesIO(schema), "application/json")
            put(self._stem + encoder.format.suffix, file, encoder.format.media_type)

    def discard(self) -> None:
        self._spool.discard()
