"""Where a table's columns go after a schema change, and whether the table that exists can still take them."""

from collections.abc import Iterator

from google.cloud import bigquery

from tailrace.core.errors import Problem
from tailrace.core.schema import Column, Json, TableSchema
from tailrace.destinations.bigquery import names, ownership
from tailrace.destinations.bigquery.existing import fields_of, fits, primary_key_of
from tailrace.destinations.bigquery.layout import Layout, Slot, type_of
from tailrace.destinations.bigquery.types import field_type


class Evolution:
    def __init__(
        self, before: TableSchema, after: TableSchema, placement: Json, existing: bigquery.Table, *, may_rename: bool
    ) -> None:
        self._before, self._after, self._old, self._existing = before, after, placement, existing
        self._was = {column.number: column for column in before.columns}
        self._types = {name: type_of(field) for name, field in fields_of(existing).items()}
        self._is_ours = ownership.CREATED_LABEL in existing.labels
        self._fixed = _fixed_columns(existing) if may_rename and self._is_ours else set(self._types)
        self._retired = {*placement.get("retired", ()), *placement["columns"].values()}
        self._columns: dict[str, str] = {}
        self._renames: dict[str, str] = {}
        self.has_stale_values = False
        self._place_newcomers([column for column in after.columns if not self._carry_over(column)])
        if not (before.is_merged or after.is_merged):
            self._move_retyped()
        self.former = dict(self._former())

    @property
    def placement(self) -> Json:
        changes = {
            "columns": self._columns,
            "renamed": names.renamed_in(self._after),
            "renaming": self._renames,
            "former": {column.name: name for column, name in self.former.values()},
            "retired": sorted(self._retired - set(self._columns.values())),
        }
        if raw := self._old.get("raw"):
            changes["raw"] = raw | {"key": list(self._after.key)}
        return {key: value for key, value in (self._old | changes).items() if value or key not in names.PASSING_PARTS}

    def misfit(self, layout: Layout) -> Problem | None:
        name, theirs = names.full_name(layout.placement), primary_key_of(self._existing)
        unfit = [slot for slot in layout.slots if slot.column and not self._holds(slot.name, slot.column)]
        if {each.casefold() for each in theirs} != {each.casefold() for each in layout.primary_key}:
            cause, unfit = f"has the primary key ({', '.join(theirs)}), not ({', '.join(layout.primary_key)})", []
        elif unfit:
            cause = f"has {unfit[0].name} as {self._types[unfit[0].name.casefold()]}, where {unfit[0].type} is needed"
        else:
            return None
        is_alterable = unfit and _fixed_columns(self._existing).isdisjoint(slot.name.casefold() for slot in unfit)
        return Problem(
            code="destination_table_unfit",
            message=f"{name} {cause}. Tailrace did not create it, so it does not rebuild it.",
            fix=f"Run this in BigQuery{'' if is_alterable else ', which discards its rows'}. Then resume the object.",
            sql=self._alteration(layout, unfit) if is_alterable else _recreation(layout),
        )

    def _carry_over(self, column: Column) -> bool:
        """Whether it keeps the column that it had, under whatever name."""
        if (was := self._was.get(column.number)) is None:
            return False
        name, wanted = self._old["columns"][was.name], names.legal_column(names.wanted_for(column))
        if names.wanted_for(was) != names.wanted_for(column) and wanted.casefold() != name.casefold():
            taken = {*self._types, *map(str.casefold, (*self._retired, *names.OWN_COLUMNS))}
            if self._is_in_document(column) or (name.casefold() not in self._fixed and wanted.casefold() in taken):
                self.has_stale_values = True
                return False
            if name.casefold() in self._types.keys() - self._fixed:
                self._types[wanted.casefold()] = self._types.pop(name.casefold())
                self._retired.remove(name)
                self._renames[name] = name = wanted
        self._columns[column.name] = name
        return True

    def _place_newcomers(self, columns: list[Column]) -> None:
        given = names.assign_columns({each.name: names.wanted_for(each) for each in columns}, self._columns.values())
        retired = set(map(str.casefold, self._retired))
        self.has_stale_values |= any(name.casefold() in retired for name in given.values())
        placed = self._columns | given
        self._columns = {column.name: placed[column.name] for column in self._after.columns}

    def _move_retyped(self) -> None:
        """An appended table's history stays as it was written."""
        for column in self._after.columns:
            if self._holds(self._columns[column.name], column):
                continue
            self._retired.add(self._columns.pop(column.name))
            self.has_stale_values = True
            wanted, kind = names.wanted_for(column), field_type(column)
            others = [*self._columns.values(), *(name for name, theirs in self._types.items() if theirs != kind)]
            if names.legal_column(wanted).casefold() in map(str.casefold, others):
                wanted = f"{wanted}_{'array' if kind.is_repeated else kind.name.lower()}"
            self._columns |= names.assign_columns({column.name: wanted}, others)

    def _former(self) -> Iterator[tuple[str, tuple[Column, str]]]:
        in_use = set(map(str.casefold, self._columns.values()))
        places = [(column, self._old["former"][column.name]) for column in self._before.former_columns]
        for column in self._before.columns:
            made_up = column.model_copy(update={"name": f"{column.name} ({column.number}, {column.source_type})"})
            places.append((made_up, self._old["columns"][column.name]))
        now = {column.number: column for column in self._after.columns}
        for column, old_name in places:
            name, present = self._renames.get(old_name, old_name), now.get(column.number)
            is_hidden = column.number in self._after.skipped_numbers or (present and present.mask != column.mask)
            goes_on = present is not None and present.value_type == column.value_type
            if not (is_hidden or goes_on or name.casefold() in in_use):
                yield column.name, (column, name)

    def _holds(self, name: str, column: Column) -> bool:
        theirs, ours, was = self._types.get(name.casefold()), field_type(column), self._was.get(column.number)
        if theirs is None or theirs == ours or self._is_in_document(column):
            return True
        # A wider type that the user gave it stays; but in Tailrace's own table, no new type is squeezed into an old.
        is_retyped = was is None or field_type(was) != ours
        return not (self._is_ours and is_retyped) and fits(
            theirs, Slot(name, ours, column, column.name in self._after.key)
        )

    def _is_in_document(self, column: Column) -> bool:
        return "raw" in self._old and column.name not in self._after.key

    def _alteration(self, layout: Layout, unfit: list[Slot]) -> str:
        spare = names.assign_columns({slot.name: f"{slot.name}_before" for slot in unfit}, self._types)
        renames = ", ".join(f"RENAME COLUMN `{slot.name}` TO `{spare[slot.name]}`" for slot in unfit)
        additions = ", ".join(f"ADD COLUMN `{slot.name}` {slot.type}" for slot in unfit)
        return "\n".join(f"ALTER TABLE {names.quoted(layout.placement)} {each};" for each in (renames, additions))


def _fixed_columns(existing: bigquery.Table) -> set[str]:
    """BigQuery neither renames nor drops these."""
    partitioning = existing.time_partitioning or existing.range_partitioning
    fixed = [*primary_key_of(existing), *(existing.clustering_fields or ()), partitioning and partitioning.field]
    return {name.casefold() for name in fixed if name}


def _recreation(layout: Layout) -> str:
    parts = [f"`{slot.name}` {slot.type}" for slot in layout.slots]
    if layout.primary_key:
        parts.append(f"PRIMARY KEY ({', '.join(f'`{name}`' for name in layout.primary_key)}) NOT ENFORCED")
    return f"CREATE OR REPLACE TABLE {names.quoted(layout.placement)} ({', '.join(parts)});"
