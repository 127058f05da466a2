"""The selected tables, each judged."""

from collections.abc import Collection, Mapping
from functools import cache

from tailrace.core.errors import Problem
from tailrace.core.schema import SourceTable, TableSchema, object_name
from tailrace.core.selection import Selection
from tailrace.sources.mysql.cascades import triggers_of
from tailrace.sources.mysql.catalog import Catalog
from tailrace.sources.mysql.definitions import Definitions
from tailrace.sources.mysql.pool import Pool
from tailrace.sources.mysql.shape import Name, Shape
from tailrace.sources.mysql.tables import Surroundings, TableJudge, unreadable


def discover(
    pool: Pool,
    catalog: Catalog,
    definitions: Definitions,
    selection: Selection,
    known: Mapping[str, TableSchema] | None,
    followed: Collection[str],
) -> list[SourceTable]:
    names = {name: (table.namespace, table.table) for name, table in (known or {}).items()}
    shapes = {names[name]: Shape.of(table) for name, table in (known or {}).items()}
    entries = definitions.entries(selection, shapes, {names[name] for name in followed}, names_too=known is not None)
    around = Surroundings(definitions.follows_log, *definitions.database_filters)
    has_cascades = around.follows_log and not catalog.facts.logs_cascades
    literals = {pattern.literal for pattern in selection.include.all}

    @cache
    def shape_of(name: Name) -> Shape | None:
        if (entry := entries.get(name)) is None:
            with pool.connection() as connection:
                entry = catalog.read(connection, name)
        return entry if isinstance(entry, Shape) else None

    def judged(name: Name, entry: Shape | Problem) -> SourceTable:
        if isinstance(entry, Problem):
            return unreadable(name, entry, shapes.get(name))
        triggers = triggers_of(entry, shape_of) if has_cascades else []
        judge = TableJudge(name, entry, selection.mapping(object_name(*name)), triggers, around)
        return judge.verdict(*catalog.sizes.get(name, (None, None)), is_named=name in literals)

    return [judged(*each) for each in entries.items()]
