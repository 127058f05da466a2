"""A layout together with the table as it is, whose types need not be the ones that Tailrace would have given it."""

from dataclasses import dataclass

from tailrace.destinations.sql import existing
from tailrace.destinations.sql.catalog import Description, Field
from tailrace.destinations.sql.fitting import Fitter
from tailrace.destinations.sql.layout import Layout, Slot
from tailrace.destinations.sql.records import Record
from tailrace.destinations.sql.session import Load


@dataclass(frozen=True)
class Bound:
    slot: Slot
    field: Field
    fit: Fitter


class Binding:
    def __init__(self, layout: Layout, described: Description, record: Record) -> None:
        self.layout, self.described, self.record = layout, described, record
        pairs = [(slot, field) for slot, field in existing.paired(described, layout) if field]
        bound = [
            Bound(slot, field, Fitter(slot.column, field.type, layout.dialect, layout.source.type, in_key=slot.is_key))
            for slot, field in pairs
        ]
        self.copied = [each for each in bound if not each.slot.is_own]
        self.own = [each for each in bound if each.slot.is_own]
        by_name = {described.fold(each.field.name): each for each in self.copied}
        # In the order of the table's index.
        self.key = [
            by_name[described.fold(name)] for name in (described.primary_key if layout.table.is_merged else layout.key)
        ]
        retired = set(map(described.fold, layout.placement.get("retired", ()))) - by_name.keys()
        self.load = Load(
            described.schema,
            described.name,
            record.id,
            [each.field for each in bound],
            [each.field.name for each in self.key],
            [
                field.name
                for field in described.fields
                if described.fold(field.name) in retired and not field.is_required
            ],
        )
