"""A one-to-one map from the source's names to names that the server keeps as they are given.

A placement has the `schema` and `table` that users query, and by the source's names the `columns`. Once its table is
claimed, it has that table's `id` and the columns' `types`.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from tailrace.core.errors import Problem
from tailrace.core.naming import distinct_names
from tailrace.core.schema import Column, Json, TableSchema
from tailrace.destinations.sql.target import SqlTableTarget

TargetOf = Callable[[str], SqlTableTarget]

OWN_PREFIX = "_tailrace_"
SEQUENCE, OP, SOURCE_TIMESTAMP, UNCONVERTED, UNSENT, ROW_NUMBER = (
    OWN_PREFIX + name for name in ("sequence", "op", "source_timestamp", "unconverted", "unsent", "row")
)
OWN_TABLES = RECORDS, TOMBSTONES, BUFFERS = "_tailrace_tables", "_tailrace_tombstones", "_tailrace_buffers"
STAGE = "_tailrace_stage"
PASSING_PARTS = ("renaming", "former", "retired")
"""Of a placement: renames that are yet to be made, where the log's older columns go, and names no longer written."""


@dataclass(frozen=True)
class Naming:
    """One engine's rules."""

    fits: Callable[[str], bool]
    """Whether a name is short enough."""
    forbidden: str
    """A pattern of the characters that a name cannot have."""
    reserved_columns: str
    reserved_schemas: str
    fold: Callable[[str], str]
    """Gives the same for names that the server may take for one."""
    most_key_columns: int

    def shortened(self, name: str, suffix: str = "") -> str:
        """Long names often differ only at their ends, so one that is cut ends in a hash of the whole."""
        if self.fits(name + suffix):
            return name + suffix
        suffix = f"_{hashlib.sha256(name.encode()).hexdigest()[:6]}{suffix}"
        return next(name[:end] + suffix for end in range(min(64, len(name)), -1, -1) if self.fits(name[:end] + suffix))

    def column(self, name: str) -> str:
        return self._legal(name, f"(?i:{OWN_PREFIX}.*)|{self.reserved_columns}")

    def columns(self, wanted: Mapping[str, str], taken: Iterable[str]) -> dict[str, str]:
        return self._distinct(wanted, taken, self.column)

    def tables(self, wanted: Mapping[str, str], taken: Iterable[str]) -> dict[str, str]:
        return self._distinct(wanted, taken, lambda name: self._legal(name, f"(?i:{OWN_PREFIX}.*)"))

    def schemas(self, wanted: Iterable[str], taken: Iterable[str]) -> dict[str, str]:
        return self._distinct({name: name for name in wanted}, taken, lambda n: self._legal(n, self.reserved_schemas))

    def _legal(self, name: str, reserved: str) -> str:
        name = re.sub(self.forbidden, "_", name)
        return self.shortened(f"source_{name.lstrip('_')}" if re.fullmatch(reserved, name, re.DOTALL) else name)

    def _distinct(self, wanted: Mapping[str, str], taken: Iterable[str], legal: Callable[[str], str]) -> dict[str, str]:
        # A name may be too long once it has its number.
        given = distinct_names(wanted, taken, legal, lambda name: self.fold(self.shortened(name)))
        return {owner: self.shortened(name) for owner, name in given.items()}


def place(
    naming: Naming, target_of: TargetOf, tables: Sequence[TableSchema], placed: Mapping[str, Json]
) -> dict[str, Json | Problem]:
    outcomes: dict[str, Json | Problem] = {}
    owners = {tuple(placement["asked_for"]): name for name, placement in placed.items()}
    wanted = {}
    for table in tables:
        if problem := _unplaceable(naming, table):
            outcomes[table.name] = problem
        elif table.name not in placed:
            target = target_of(table.name)
            asked_for = tuple(
                template.format(schema=table.namespace, table=table.table)
                for template in (target.namespace, target.table)
            )
            if (owner := owners.setdefault(asked_for, table.name)) == table.name:
                wanted[table.name] = asked_for
            else:
                message = f"{owner} is also written to {'.'.join(asked_for)}, and their rows would mix."
                fix = "Put {schema} in target.namespace or target.table, or exclude one of the two."
                outcomes[table.name] = Problem(code="destination_table_shared", message=message, fix=fix)
    placements = {**placed, **_new_placements(naming, wanted, placed)}
    for table in tables:
        if table.name not in outcomes:
            placement = placements[table.name]
            # The columns of one that has started depend on those that it has.
            outcomes[table.name] = placement if "id" in placement else afresh(naming, placement, table)
    return outcomes


def afresh(naming: Naming, placement: Json, table: TableSchema) -> Json:
    """For a table that is yet to be made or claimed."""
    columns = naming.columns({column.name: wanted_for(column) for column in table.columns}, ())
    return {part: placement[part] for part in ("schema", "table", "asked_for")} | {"columns": columns}


def wanted_for(column: Column) -> str:
    return column.output_name or column.name


def full_name(placement: Json) -> str:
    return f"{placement['schema']}.{placement['table']}"


def _unplaceable(naming: Naming, table: TableSchema) -> Problem | None:
    if table.sequence_column:
        message = "A SQL destination orders a key's changes by the log, so it takes no sequence_column."
        return Problem(code="target_unfit", message=message, fix="Remove that from the table's entry in `tables`.")
    if len(table.key) > naming.most_key_columns:
        message = f"The key has {len(table.key)} columns, and the destination takes {naming.most_key_columns}."
        return Problem(code="key_too_wide", message=message, fix="Give it a narrower key.")
    return None


def _new_placements(naming: Naming, wanted: Mapping[str, Sequence[str]], placed: Mapping[str, Json]) -> dict[str, Json]:
    schemas = {placement["asked_for"][0]: placement["schema"] for placement in placed.values()}
    schemas |= naming.schemas([schema for schema, _ in wanted.values() if schema not in schemas], schemas.values())
    by_schema: dict[str, dict[str, str]] = defaultdict(dict)
    for owner, (schema, table) in wanted.items():
        by_schema[schemas[schema]][owner] = table
    return {
        owner: {"schema": schema, "table": table, "asked_for": list(wanted[owner])}
        for schema, tables in by_schema.items()
        for owner, table in naming.tables(
            tables, (p["table"] for p in placed.values() if p["schema"] == schema)
        ).items()
    }
