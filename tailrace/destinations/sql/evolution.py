"""Where a table's columns go after a schema change, and whether the table that exists can still take them."""

from collections.abc import Iterator

from tailrace.core.destination import Standing
from tailrace.core.errors import Problem
from tailrace.core.schema import Column, Json
from tailrace.destinations.sql import existing, names
from tailrace.destinations.sql.catalog import Field
from tailrace.destinations.sql.layout import Layout, Slot
from tailrace.destinations.sql.tables import Found
from tailrace.destinations.sql.types import SqlType


class Evolution:
    def __init__(self, before: Layout, after: Layout, found: Found, *, may_rename: bool) -> None:
        """Both layouts have the placement from before."""
        self._before, self._after, self._old = before, after, before.placement
        self._described, self._naming = found.described, after.dialect.naming
        self._fold, self._fields = self._naming.fold, found.described.by_name()
        self._is_ours = bool(found.record and found.record.is_created and after.target.creates_table)
        self._was = {column.number: column for column in before.table.columns}
        self._retired = {*self._old.get("retired", ()), *self._old["columns"].values()}
        self._columns: dict[str, str] = {}
        self._renames: dict[str, str] = {}
        self._has_stale_values = False
        newcomers = [each for each in after.table.columns if not self._carry_over(each, may_rename and self._is_ours)]
        self._place(newcomers)
        if not (before.table.is_merged or after.table.is_merged) and after.target.alters_table:
            self._move_retyped()

    def standing(self, *, is_claimed: bool) -> Standing:
        former = [] if self._after.table.is_merged else list(self._former())
        placement = self._placement({column.name: name for column, name in former})
        return Standing(
            placement,
            exists=True,
            is_claimed=is_claimed,
            is_made_by_us=self._is_ours,
            misfit=self._misfit(placement),
            has_stale_values=self._has_stale_values,
            former_columns=tuple(column for column, _ in former),
        )

    def _placement(self, former: dict[str, str]) -> Json:
        columns, wanted = self._after.table.columns, self._after.wanted
        changes = {
            "columns": {column.name: self._columns[column.name] for column in columns},
            "types": {column.name: (self._type_of(column) or wanted[column.name]).text for column in columns},
            "renaming": self._renames,
            "former": former,
            "retired": sorted(self._retired - set(self._columns.values())),
        }
        return {key: value for key, value in (self._old | changes).items() if value or key not in names.PASSING_PARTS}

    def _misfit(self, placement: Json) -> Problem | None:
        after, described = self._after, self._described
        # The key's columns have yet to be renamed.
        as_now = {new: old for old, new in self._renames.items()}
        columns = {name: as_now.get(placed, placed) for name, placed in placement["columns"].items()}
        layout = Layout(after.dialect, after.table, placement | {"columns": columns}, after.target, after.source)
        if cause := existing.key_mismatch(described, layout):
            fix = "Tailrace did not create it, so it does not rebuild it. Change its key. Then resume the object."
            return existing.unfit(described, cause, fix)
        for slot in layout.slots:
            if not slot.is_own and (field := self._field_of(slot.column)) and self._type_of(slot.column) is None:
                return existing.retyping(described, layout, slot, field)
        written = {self._fold(slot.name) for slot in layout.slots}
        if excess := layout.overflow([field for field in described.fields if self._fold(field.name) not in written]):
            fix = "Drop the columns that are no longer copied, or make some smaller. Then resume the object."
            return existing.unfit(described, f"would have {excess}", fix)
        return None

    def _carry_over(self, column: Column, may_rename: bool) -> bool:
        """Whether it keeps the column that it had, under whatever name."""
        if (was := self._was.get(column.number)) is None:
            return False
        fold, name = self._fold, self._old["columns"][was.name]
        wanted = self._naming.column(names.wanted_for(column))
        if may_rename and names.wanted_for(was) != names.wanted_for(column) and fold(wanted) != fold(name):
            if fold(wanted) in {*self._fields, *map(fold, self._retired)}:
                self._has_stale_values = True
                return False
            if fold(name) in self._fields:
                self._fields[fold(wanted)] = self._fields.pop(fold(name))
                self._retired.remove(name)
                self._renames[name] = name = wanted
        self._columns[column.name] = name
        return True

    def _place(self, columns: list[Column]) -> None:
        given = self._naming.columns({each.name: names.wanted_for(each) for each in columns}, self._columns.values())
        self._has_stale_values |= not set(map(self._fold, self._retired)).isdisjoint(map(self._fold, given.values()))
        self._columns |= given

    def _move_retyped(self) -> None:
        """An appended table's history stays as it was written."""
        for column in self._after.table.columns:
            taken = list(self._columns.values())
            while self._type_of(column) is None:
                self._retired.add(self._columns[column.name])
                self._has_stale_values = True
                wanted = f"{names.wanted_for(column)}_{self._after.wanted[column.name].family}"
                self._columns |= self._naming.columns({column.name: wanted}, taken)
                taken.append(self._columns[column.name])

    def _former(self) -> Iterator[tuple[Column, str]]:
        """Where the values go that the log still has for columns that were dropped or moved."""
        before, after = self._before.table, self._after.table
        places = [(column, self._old["former"][column.name]) for column in before.former_columns]
        places += [
            (
                column.model_copy(update={"name": f"{column.name} ({column.number}, {column.source_type})"}),
                self._old["columns"][column.name],
            )
            for column in before.columns
        ]
        now, in_use = {each.number: each for each in after.columns}, set(map(self._fold, self._columns.values()))
        for column, old_name in places:
            name, successor = self._renames.get(old_name, old_name), now.get(column.number)
            if column.number in after.skipped_numbers or self._fold(name) in in_use:
                continue
            if successor is None or (successor.mask == column.mask and successor.value_type != column.value_type):
                yield column, name

    def _field_of(self, column: Column) -> Field | None:
        return self._fields.get(self._fold(self._columns[column.name]))

    def _type_of(self, column: Column) -> SqlType | None:
        """What its column is to be. None if the one that is there will not do."""
        wanted, was = self._after.wanted[column.name], self._was.get(column.number)
        if (field := self._field_of(column)) is None:
            return wanted
        theirs, earlier = field.type, self._before.wanted[was.name] if was else None
        slot = Slot(field.name, wanted, column, column.name in self._after.table.key)
        # A type that the user gave it stays, but no new type is squeezed into one that was made for the old.
        was_whole = self._is_ours or (earlier is not None and theirs.holds(earlier))
        if earlier != wanted and was_whole and (column.output_type or not theirs.holds(wanted)):
            can_widen = self._is_ours and wanted.holds(theirs) and not (slot.is_key and theirs.compares_loosely)
            if theirs.text != wanted.text:
                return wanted if can_widen else None
        return theirs if existing.suits(field, slot) else None
