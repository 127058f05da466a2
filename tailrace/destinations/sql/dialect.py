"""How one engine spells names, values and definitions. Users' text reaches a statement only through here."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

import pyarrow as pa

from tailrace.core.schema import Column, TableSchema
from tailrace.destinations.sql.catalog import Description, Field, Marker
from tailrace.destinations.sql.names import Naming
from tailrace.destinations.sql.types import SqlType


class Dialect(ABC):
    engine: ClassVar[str]
    """The type of source that has the same types."""
    naming: ClassVar[Naming]
    now: ClassVar[str]
    """In epoch seconds."""
    own_types: ClassVar[Mapping[str, str]]
    """For Tailrace's tables: an `id`, a `name`, a row's `key`, a `sequence`, a `list` of names and a `payload`."""
    row_separator: ClassVar[str]
    largest_row_bytes: int

    @abstractmethod
    def name(self, *parts: str) -> str: ...

    def names(self, names: Iterable[str]) -> str:
        return ", ".join(map(self.name, names))

    @abstractmethod
    def literal(self, value: str | bytes | int | None) -> str: ...

    @abstractmethod
    def typed_literal(self, kind: SqlType, value: str | bytes) -> str:
        """To compare a key column with."""

    @abstractmethod
    def after(self, columns: Sequence[str], literals: Sequence[str]) -> str:
        """A test, which an index can serve, that the columns' values come after these."""

    @abstractmethod
    def up_to(self, columns: Sequence[str], literals: Sequence[str]) -> str: ...

    @abstractmethod
    def cells(self, kind: SqlType, values: pa.Array) -> pa.Array:
        """Fitted values, as the comma-separated rows of a load have them."""

    @abstractmethod
    def unfit(self, kind: SqlType, texts: pa.Array, *, is_native: bool) -> pa.Array | None:
        """Which of them the engine cannot hold, whatever the type's sizes."""

    @abstractmethod
    def selected(self, kind: SqlType, column: str) -> str:
        """An expression whose text is the whole value, with bytes in hex."""

    @abstractmethod
    def shown(self, field: Field, length: int) -> str:
        """An expression for the start of its text."""

    @abstractmethod
    def type_named(self, text: str) -> SqlType:
        """Any that a catalogue may show."""

    @abstractmethod
    def natural_type(self, column: Column, source: str, *, in_key: bool) -> SqlType: ...

    @abstractmethod
    def types_for(self, table: TableSchema, source: str) -> dict[str, SqlType]:
        """What a new table has, by the source's names."""

    def overflow(self, kinds: Sequence[SqlType], key: Sequence[SqlType]) -> str | None:
        """What a table of such columns would have, if that is more than the server takes."""
        return None

    @abstractmethod
    def own_type(self, name: str, column: Column) -> SqlType:
        """For a column that Tailrace adds."""

    @abstractmethod
    def definition(self, field: Field, *, in_key: bool) -> str: ...

    @abstractmethod
    def create_schema(self, schema: str) -> str: ...

    @abstractmethod
    def create_table(
        self, table: str, definitions: Sequence[str], primary_key: Sequence[str], marker: Marker | None = None
    ) -> list[str]:
        """With a marker, the sequence column is the last of them."""

    @abstractmethod
    def create_index(self, table: str, columns: Sequence[str]) -> str: ...

    @abstractmethod
    def mark(self, table: str, sequence: Field, marker: Marker) -> str: ...

    @abstractmethod
    def retype(self, field: Field, *, in_key: bool) -> str:
        """A clause of ALTER TABLE."""

    @abstractmethod
    def rename_tables(self, schema: str, renames: Sequence[tuple[str, str]]) -> list[str]:
        """Inside `Session.defining`, all take effect at once."""

    def table(self, described: Description) -> str:
        return self.name(described.schema, described.name)
