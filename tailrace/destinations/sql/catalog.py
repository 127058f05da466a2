"""A destination table as its server's catalogue shows it.

A table's *marker* is the comment on its sequence column. It goes along with renames and dumps, and not to another
table that is made under the same name.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tailrace.destinations.sql.types import SqlType

_MARKER = re.compile(r"Tailrace table (\w+) of stream (\S+)")


@dataclass(frozen=True)
class Marker:
    table_id: str
    stream_id: str

    def __str__(self) -> str:
        return f"Tailrace table {self.table_id} of stream {self.stream_id}"

    @classmethod
    def parse(cls, comment: str | None) -> "Marker | None":
        found = _MARKER.fullmatch(comment or "")
        return cls(found[1], found[2]) if found else None


@dataclass(frozen=True)
class Field:
    name: str
    type: SqlType
    is_required: bool = False
    has_default: bool = False
    is_generated: bool = False


@dataclass(frozen=True)
class Description:
    schema: str
    name: str
    fields: Sequence[Field]
    primary_key: Sequence[str]
    indexes: Sequence[Sequence[str]]
    """The columns of each, but for the primary key."""
    marker: Marker | None
    flaw: str | None
    """Why nothing can safely be written to it."""
    estimated_rows: int
    fold: Callable[[str], str]

    def by_name(self) -> dict[str, Field]:
        """Folded."""
        return {self.fold(field.name): field for field in self.fields}

    @property
    def table_id(self) -> str | None:
        return self.marker.table_id if self.marker else None
