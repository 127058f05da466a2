"""The columns that Tailrace writes to a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from tailrace.core.errors import Problem
from tailrace.core.schema import Column, Json, Kind, TableSchema
from tailrace.core.source import SourceTraits
from tailrace.destinations.sql import names
from tailrace.destinations.sql.catalog import Field
from tailrace.destinations.sql.dialect import Dialect
from tailrace.destinations.sql.target import SqlTableTarget
from tailrace.destinations.sql.types import SqlType

IS_STORED = "is_stored"
"""In `Column.native`: its values were read from the destination's own column."""


@dataclass(frozen=True)
class Slot:
    name: str
    type: SqlType
    column: Column
    is_key: bool = False
    is_own: bool = False
    """Tailrace makes it up."""


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    table: TableSchema
    placement: Json
    target: SqlTableTarget
    source: SourceTraits

    @cached_property
    def wanted(self) -> dict[str, SqlType]:
        """By the source's names, the types of a new table."""
        return self.dialect.types_for(self.table, self.source.type)

    @cached_property
    def slots(self) -> list[Slot]:
        """The sequence comes last."""
        return [*self._copied(), *self._own()]

    @property
    def key(self) -> list[str]:
        return [self.placement["columns"][name] for name in self.table.key]

    @property
    def primary_key(self) -> list[str]:
        return self.key if self.table.is_merged else []

    def definition(self, slot: Slot) -> str:
        return self.dialect.definition(self.field(slot), in_key=slot.is_key)

    def field(self, slot: Slot) -> Field:
        # An appended delete may carry its key alone, and a truncate not even that.
        return Field(slot.name, slot.type, is_required=slot.is_key and self.table.is_merged)

    def mistake(self) -> Problem | None:
        """In the settings, for this table."""
        for column in self.table.columns:
            wanted, in_key = self.wanted[column.name], column.name in self.table.key
            if column.output_type and not (column.mask == "nullify" or wanted.can_take(column, in_key=in_key)):
                kind = "a hash" if column.mask == "hash" else column.source_type
                message = f"{'Key column' if in_key else 'Column'} {column.name} ({kind}) cannot become {wanted.text}."
                return Problem(code="target_unfit", message=message, fix="A text type holds any value.")
        if excess := self.overflow():
            message = f"{names.full_name(self.placement)} would have {excess}, which the destination refuses."
            return Problem(
                code="target_unfit", message=message, fix="Exclude some columns, or give them smaller types."
            )
        return None

    def overflow(self, others: Sequence[Field] = ()) -> str | None:
        """With other columns that its table has."""
        kinds = [each.type for each in self.slots] + [each.type for each in others]
        return self.dialect.overflow(kinds, [slot.type for slot in self.slots if slot.is_key])

    def _copied(self) -> Iterator[Slot]:
        placed, settled = self.placement.get("former", {}) | self.placement["columns"], self.placement.get("types", {})
        for column in self.table.columns:
            kind = self.dialect.type_named(text) if (text := settled.get(column.name)) else self.wanted[column.name]
            yield Slot(placed[column.name], kind, column, column.name in self.table.key)

    def _own(self) -> Iterator[Slot]:
        kinds = {names.OP: Kind.STRING, names.SOURCE_TIMESTAMP: Kind.TIMESTAMP, names.UNCONVERTED: Kind.JSON}
        kinds |= {names.UNSENT: Kind.JSON} if self.table.appends else {}
        kinds |= {names.OWN_PREFIX + field.name: field.kind for field in self.source.ordering_fields}
        for name, kind in (kinds | {names.SEQUENCE: Kind.STRING}).items():
            column = Column(name=name, kind=kind)
            yield Slot(name, self.dialect.own_type(name, column), column, is_own=True)
