"""Whether a table that exists can take a layout's rows. Columns match by name."""

from collections.abc import Iterator, Sequence

from tailrace.core.errors import Problem
from tailrace.destinations.sql.catalog import Description, Field
from tailrace.destinations.sql.layout import IS_STORED, Layout, Slot
from tailrace.destinations.sql.names import SEQUENCE
from tailrace.destinations.sql.types import Family

_AFRESH = "have Tailrace make the table afresh: drop it, or before its first start set table_policy: recreate."
_SEQUENCE_LENGTH = 67


def paired(described: Description, layout: Layout) -> list[tuple[Slot, Field | None]]:
    fields = described.by_name()
    return [(slot, fields.get(described.fold(slot.name))) for slot in layout.slots]


def missing_slots(described: Description, layout: Layout) -> list[Slot]:
    return [slot for slot, field in paired(described, layout) if field is None]


def additions(described: Description, layout: Layout, slots: Sequence[Slot]) -> str:
    columns = ", ".join(f"ADD COLUMN {layout.definition(slot)}" for slot in slots)
    return f"ALTER TABLE {layout.dialect.table(described)} {columns}"


def suits(field: Field, slot: Slot) -> bool:
    """Unless the user has asked for it, no value becomes another sort of thing."""
    theirs, column = field.type, slot.column
    if field.is_generated:
        return False
    if slot.name == SEQUENCE:
        return theirs.family is Family.TEXT and (theirs.length or _SEQUENCE_LENGTH) >= _SEQUENCE_LENGTH
    if slot.is_own or column.native.get(IS_STORED) or column.mask == "nullify":
        return theirs.is_like(slot.type)
    is_meant = theirs.text == slot.type.text if column.output_type else theirs.is_like(slot.type)
    return is_meant and theirs.can_take(column, in_key=slot.is_key)


def key_mismatch(described: Description, layout: Layout) -> str | None:
    theirs, ours = ({*map(described.fold, key)} for key in (described.primary_key, layout.primary_key))
    written = {described.fold(slot.name) for slot in layout.slots}
    # An appended table may number its own rows.
    if theirs == ours or not (ours or theirs & written):
        return None
    found = f"the primary key ({', '.join(described.primary_key)})" if theirs else "no primary key"
    needed = f"the source's is ({', '.join(layout.primary_key)})" if ours else "its rows are appended"
    return f"has {found}, but {needed}"


def unfit(described: Description, cause: str, fix: str, sql: str | None = None) -> Problem:
    message = f"{described.schema}.{described.name} {cause}."
    return Problem(code="destination_table_unfit", message=message, fix=fix, sql=sql)


def retyping(described: Description, layout: Layout, slot: Slot, field: Field) -> Problem:
    dialect = layout.dialect
    needs_exact = slot.is_key and field.type.compares_loosely
    cause = f"has column {field.name} as {field.type.text}, where {slot.type.text} is needed"
    if field.is_generated:
        return unfit(described, f"generates column {field.name} itself", "Exclude that column from the stream.")
    return unfit(
        described,
        f"compares key column {field.name} loosely, so that two keys could become one" if needs_exact else cause,
        "Change the column, or set its `type` in the stream to have the values converted. Then resume the object.",
        f"ALTER TABLE {dialect.table(described)} {dialect.retype(layout.field(slot), in_key=slot.is_key)};",
    )


def column_problem(described: Description, layout: Layout) -> Problem | None:
    for slot, field in paired(described, layout):
        if field and not suits(field, slot):
            return retyping(described, layout, slot, field)
    if (missing := missing_slots(described, layout)) and not layout.target.alters_table:
        return Problem(
            code="destination_columns_missing",
            message=f"{described.schema}.{described.name} lacks {', '.join(slot.name for slot in missing)}, "
            "and table_policy is never_alter.",
            fix="Add what it lacks.",
            sql=f"{additions(described, layout, missing)};",
        )
    return None


def shape_problem(described: Description, layout: Layout) -> Problem | None:
    written = {described.fold(slot.name) for slot in layout.slots}
    if cause := described.flaw or key_mismatch(described, layout):
        return unfit(described, cause, f"Change that, choose another table, or {_AFRESH}")
    for field in described.fields:
        if field.is_required and not field.has_default and described.fold(field.name) not in written:
            cause = f"requires column {field.name}, which the stream does not write"
            return unfit(described, cause, f"Give it a default, drop its NOT NULL, or {_AFRESH}")
    return None


def narrow_columns(described: Description, layout: Layout) -> Iterator[Problem]:
    for slot, field in paired(described, layout):
        if field is None or slot.is_own or field.type.alters_unseen:
            continue
        if field.type.family is slot.type.family and not field.type.holds(slot.type):
            message = f"Column {field.name} is {field.type.text}, where Tailrace would use {slot.type.text}."
            fix = "Widen it, or a value that does not fit becomes NULL, with its text in _tailrace_unconverted."
            yield Problem(code="column_narrower", message=message, fix=fix, severity="warning")
