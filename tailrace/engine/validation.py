"""Everything that stands between a stream and a right copy, found at once and without changing anything."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from tailrace.core.destination import Destination
from tailrace.core.errors import Problem, TailraceError
from tailrace.core.reports import PlannedObject, Validation
from tailrace.core.selection import Selection, TablePattern, parts_of
from tailrace.core.source import Source
from tailrace.core.state import StoredObject
from tailrace.engine.survey import Surveyed, not_empty, survey

# Leaving such a table out would go against what the stream's own settings ask for.
_MISTAKES_IN_SETTINGS = {"unknown_column", "key_column_excluded", "destination_table_shared"}


def validate(
    source: Source,
    destination: Destination,
    selection: Selection,
    stored: Mapping[str, StoredObject],
    *,
    auto_backfill: bool,
    first_position: str | None,
) -> Validation:
    problems: list[Problem] = []
    tables: dict[str, Surveyed] = {}
    with _noting(problems):
        problems += source.check()
        tables = survey(source, destination, selection, stored)
        problems += _selection_problems(selection, tables)
        problems += _exclusion_problems(source, selection, tables)
        if first_position is not None:
            source.locate(first_position)
    starting = []
    for name, item in tables.items():
        problems += item.found.warnings
        if reason := item.problem or item.found.blocker:
            problems.append(reason if reason.code in _MISTAKES_IN_SETTINGS else reason.as_warning())
        elif name not in stored or stored[name].generation is None:
            starting.append(item)
    if starting and not auto_backfill and not any(known.generation for known in stored.values()):
        with _noting(problems):
            problems += source.check_past([item.table for item in starting])
    with _noting(problems):
        problems += (unmet := destination.check())
        for item in [] if unmet else starting:
            problem = destination.check_table(item.table, item.placement)
            if problem is None and auto_backfill and destination.has_rows(item.placement):
                problem = not_empty(destination, item.placement)
            problems += [problem.about(item.table.name)] if problem else []
    objects = [
        PlannedObject(
            name=name,
            destination_table=None if item.problem or item.found.blocker else destination.describe(item.placement),
            key=list(item.table.key),
            estimated_rows=item.found.estimated_rows,
        )
        for name, item in tables.items()
    ]
    return Validation.of(problems, objects=objects)


@contextmanager
def _noting(problems: list[Problem]) -> Iterator[None]:
    try:
        yield
    except TailraceError as error:
        problems.append(error.problem)


def _exclusion_problems(source: Source, selection: Selection, tables: Mapping[str, Surveyed]) -> Iterator[Problem]:
    """A slip here copies the very table that was to be kept out."""
    texts = [pattern.text for pattern in selection.exclude.all]
    excluded = [found.definition.name for found in source.tables(Selection(texts))] if texts else []
    for pattern in selection.exclude.unmatched(excluded):
        message = f"exclude's {pattern.text} matches no table."
        problem = Problem(code="pattern_matches_nothing", message=message, fix="Check its spelling and case.")
        in_any_case = TablePattern(pattern.text.lower())
        meant = next((name for name in tables if in_any_case.names(name.lower())), None)
        yield problem.as_warning() if meant is None else problem.about(meant)


def _selection_problems(selection: Selection, tables: Mapping[str, Surveyed]) -> Iterator[Problem]:
    for pattern in selection.include.unmatched(tables):
        yield Problem(
            code="pattern_matches_nothing",
            message=f"include's {pattern.text} selects no table.",
            fix="Check its spelling and case. Views are not tables, and partitions go by their parent's name.",
            severity="warning",
        )
    for name, columns in selection.excluded_columns.items():
        if columns and name not in tables and not selection.exclude.match(*parts_of(name)):
            yield Problem(
                code="unknown_table",
                message=f"`tables` excludes columns of {name}, which the stream does not select.",
                fix="Correct the name (case matters), or remove the entry.",
            )
    if all(item.problem or item.found.blocker for item in tables.values()):
        yield Problem(
            code="no_tables",
            message="The stream has no table that it can copy.",
            fix="Widen `include`, or apply the fixes of the tables that are left out.",
        )
