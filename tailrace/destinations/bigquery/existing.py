"""Whether a table that exists can take a layout's rows, and how it would be widened. Columns match by name."""

from math import inf

from google.cloud import bigquery

from tailrace.core.errors import Problem
from tailrace.core.schema import Kind
from tailrace.destinations.bigquery.layout import Layout, Slot, schema_field, type_of
from tailrace.destinations.bigquery.names import METADATA_COLUMN, full_name, quoted
from tailrace.destinations.bigquery.types import BIGNUMERIC_DIGITS, DECIMALS, FieldType, can_hold

_AFRESH = "have Tailrace make the table afresh: delete it, or before its first start set table_policy: recreate."
_REMAKE = f"Choose another table, or {_AFRESH}"


def fields_of(existing: bigquery.Table) -> dict[str, bigquery.SchemaField]:
    return {field.name.casefold(): field for field in existing.schema}


def primary_key_of(existing: bigquery.Table) -> list[str]:
    constraints = existing.table_constraints
    return constraints.primary_key.columns if constraints and constraints.primary_key else []


def missing_slots(existing: bigquery.Table, layout: Layout) -> list[Slot]:
    present = fields_of(existing)
    return [slot for slot in layout.slots if slot.name.casefold() not in present]


def widened(existing: bigquery.Table, layout: Layout) -> list[bigquery.SchemaField] | None:
    """Its schema with all that it lacks, if it lacks anything."""
    added = [layout.field(slot) for slot in missing_slots(existing, layout)]
    members = [schema_field(*member).to_api_repr() for member in _missing_metadata(existing, layout)]

    def completed(field: bigquery.SchemaField) -> bigquery.SchemaField:
        if not members or field.name.casefold() != METADATA_COLUMN:
            return field
        document = field.to_api_repr()
        return bigquery.SchemaField.from_api_repr(document | {"fields": [*document["fields"], *members]})

    return [*map(completed, existing.schema), *added] if added or members else None


def problem_with(existing: bigquery.Table, layout: Layout) -> Problem | None:
    name = full_name(layout.placement)
    found = _kind_mismatch(existing) or _key_mismatch(existing, layout) or _column_mismatch(existing, layout)
    if found := found or _partition_mismatch(existing, layout):
        return Problem(code="destination_table_unfit", message=f"{name} {found[0]}.", fix=found[1])
    if problem := too_narrow(existing, layout):
        return problem
    if layout.target.table_policy != "never_alter" or not widened(existing, layout):
        return None
    missing = missing_slots(existing, layout)
    lacking = [slot.name for slot in missing] or [f"{METADATA_COLUMN}.{_missing_metadata(existing, layout)[0][0]}"]
    additions = ", ".join(f"ADD COLUMN `{slot.name}` {slot.type}" for slot in missing)
    return Problem(
        code="destination_columns_missing",
        message=f"{name} lacks {', '.join(lacking)}, and table_policy is never_alter.",
        fix="Add what it lacks, in BigQuery, or else leave that out of the stream.",
        sql=f"ALTER TABLE {quoted(layout.placement)} {additions};" if missing else None,
    )


def too_narrow(existing: bigquery.Table, layout: Layout) -> Problem | None:
    """Datastream copies the source's sizes, which nobody chose as limits. What outgrew them would become NULL."""
    if layout.target.existing_rows != "take_over":
        return None
    present = {name: type_of(field) for name, field in fields_of(existing).items()}
    narrow = [
        (slot, theirs)
        for slot in layout.slots
        if (theirs := present.get(slot.name.casefold())) and _is_narrower(theirs, slot, layout)
    ]
    if not narrow:
        return None
    first, theirs = narrow[0]
    changes = ", ".join(f"ALTER COLUMN `{slot.name}` SET DATA TYPE {slot.type}" for slot, _ in narrow)
    return Problem(
        code="destination_column_narrow",
        message=f"{full_name(layout.placement)} has {first.name} as {theirs}, and the source's can hold more.",
        fix="Widen it, which BigQuery may refuse for some hours after the last write. Or set that column's type to "
        f"{theirs}, and have what does not fit become NULL.",
        sql=f"ALTER TABLE {quoted(layout.placement)} {changes};",
    )


def _is_narrower(theirs: FieldType, slot: Slot, layout: Layout) -> bool:
    if (column := slot.column) is None or column.output_type or column.mask:
        return False
    if theirs.scalar == "STRING" and theirs.sizes:
        return (layout.source.dialect.longest_text(column) or inf) > theirs.sizes[0]
    if column.kind is not Kind.DECIMAL or theirs.scalar not in DECIMALS or not theirs.digits:
        return False
    # Datastream makes a plain NUMERIC of up to 38 digits, though only 29 fit before the point.
    whole, part = theirs.digits if theirs.sizes else (BIGNUMERIC_DIGITS, theirs.digits[1])
    return column.precision is None or column.precision - (column.scale or 0) > whole or (column.scale or 0) > part


def _missing_metadata(existing: bigquery.Table, layout: Layout) -> list[tuple[str, FieldType]]:
    theirs = fields_of(existing).get(METADATA_COLUMN)
    if theirs is None or not layout.target.metadata_column:
        return []
    present = {field.name.casefold() for field in theirs.fields}
    return [member for member in layout.slots[-1].type.members if member[0] not in present]


def _kind_mismatch(existing: bigquery.Table) -> tuple[str, str] | None:
    is_table = existing.table_type in (None, "TABLE")
    return None if is_table else (f"is a {existing.table_type}, not a table", "Choose another name, or delete it.")


def _key_mismatch(existing: bigquery.Table, layout: Layout) -> tuple[str, str] | None:
    theirs, ours = primary_key_of(existing), layout.primary_key
    if {name.casefold() for name in theirs} == {name.casefold() for name in ours}:
        return None
    found = f"the primary key ({', '.join(theirs)})" if theirs else "no primary key"
    needed = f"the source's is ({', '.join(ours)})" if ours else "a table that is appended to must have none"
    return f"has {found}, but {needed}", _REMAKE


def _column_mismatch(existing: bigquery.Table, layout: Layout) -> tuple[str, str] | None:
    ours = {slot.name.casefold(): slot for slot in layout.slots}
    for field in existing.schema:
        slot, theirs = ours.get(field.name.casefold()), type_of(field)
        is_filled = (
            slot.is_key if slot else field.default_value_expression and layout.target.extra_columns == "use_default"
        )
        if field.mode == "REQUIRED" and not is_filled:
            return (
                f"requires column {field.name}, which not every change carries",
                f"Drop its NOT NULL, or {_AFRESH}",
            )
        if slot and not fits(theirs, slot):
            can_convert = slot.column and can_hold(theirs, slot.column, in_key=slot.is_key)
            fix = f"To have its values converted, set that column's type to {theirs}." if can_convert else _REMAKE
            return f"has column {field.name} as {theirs}, where {slot.type} is needed", fix
    return None


def fits(theirs: FieldType, slot: Slot) -> bool:
    """Unless the user has asked for it, no value becomes another sort of thing, as a number does as text."""
    ours, column = slot.type, slot.column
    if column is None:
        members = {name.casefold(): kind for name, kind in theirs.members}
        is_alike = (theirs.name, theirs.sizes, theirs.is_repeated) == (ours.name, (), False)
        # Only Tailrace's own column is given the members that it lacks.
        members = (dict(ours.members) if slot.name == METADATA_COLUMN else {}) | members
        return is_alike and all(members.get(name) == kind for name, kind in ours.members)
    if column.output_type:
        return str(theirs).casefold() == str(ours).casefold()
    kind = column.masked_kind
    is_natural = (
        theirs.scalar == ours.name
        or (theirs.scalar in DECIMALS and kind in (Kind.INT64, Kind.DECIMAL))
        or (theirs.scalar == "GEOGRAPHY" and kind is Kind.STRING)
        or (theirs.scalar in (None, "STRING", "GEOGRAPHY") and kind is Kind.JSON)
    )
    return is_natural and can_hold(theirs, column, in_key=slot.is_key)


def _partition_mismatch(existing: bigquery.Table, layout: Layout) -> tuple[str, str] | None:
    by = existing.time_partitioning
    if layout.target.partition_decorator == "none" or (by and by.type_ == "DAY" and by.field is None):
        return None
    return (
        "is not partitioned by day of ingestion, which partition_decorator needs",
        f"Leave that out, or {_AFRESH}",
    )
