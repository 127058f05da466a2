"""What a table's first start finds at the destination, and what it does with it."""

from collections.abc import Iterator

from tailrace.core.errors import ObjectError, Problem
from tailrace.destinations.sql import existing, names
from tailrace.destinations.sql.layout import Layout
from tailrace.destinations.sql.tables import Found, Tables


def problems(tables: Tables, layout: Layout, found: Found | None) -> Iterator[Problem]:
    placement, target = layout.placement, layout.target
    for column in layout.table.columns:
        if (asked := names.wanted_for(column)) != (given := placement["columns"][column.name]):
            message = (
                f"The name {asked} is taken, or the destination refuses it, so that column will be called {given}."
            )
            yield Problem(code="name_changed", message=message, fix="Give it another in `tables`.", severity="warning")
    if problem := _obstacle(tables, layout, found):
        yield problem
    elif found and (target.table_policy == "recreate" or target.existing_rows == "drop"):
        what = "will be dropped and made afresh" if target.table_policy == "recreate" else "will lose its rows"
        message, fix = f"{names.full_name(placement)} {what}.", "If that is not meant, change the target."
        yield Problem(code="destination_will_be_emptied", message=message, fix=fix, severity="warning")
    elif found:
        yield from existing.narrow_columns(found.described, layout)


def prepare(tables: Tables, layout: Layout) -> None:
    """It can be repeated, since nothing is written until it has been noted as done."""
    with tables.session.defining(layout.placement["schema"]):
        if problem := _obstacle(tables, layout, found := tables.find(layout.placement)):
            raise ObjectError(problem)
        if found:
            verb = "DROP" if layout.target.table_policy == "recreate" else "TRUNCATE"
            tables.session.rows(f"{verb} TABLE {layout.dialect.table(found.described)}")


def _obstacle(tables: Tables, layout: Layout, found: Found | None) -> Problem | None:
    if found and layout.target.table_policy == "recreate":
        return tables.taken(found) or layout.mistake()
    return tables.problem(found, layout) or (existing.column_problem(found.described, layout) if found else None)
