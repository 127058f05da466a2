"""A one-to-one map from the source's names to names that BigQuery accepts.

A placement is `{"table": ..., "columns": {source name: column name}}`, with the dataset and project beside.
That of a rebuilt table also has its `alias`, the name that users query.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from tailrace.core.errors import Problem
from tailrace.core.naming import distinct_names
from tailrace.core.schema import Column, Json, TableSchema
from tailrace.destinations.bigquery.target import PLACEHOLDER, BigQueryTarget, TableTarget

TargetOf = Callable[[str], BigQueryTarget]

OWN_COLUMNS = METADATA_COLUMN, DELETED_COLUMN = "_tailrace", "_tailrace_deleted"
DATASTREAM_COLUMN = "datastream_metadata"
PASSING_PARTS = ("renaming", "former", "retired")
"""Of a placement: renames that are yet to be made, where the log's older columns go, and names no longer written."""
MOST_KEY_COLUMNS = 16
_RESERVED_PREFIXES = (
    "_table_",
    "_file_",
    "_partition",
    "_row_timestamp",
    "__root__",
    "_colidentifier",
    "_change_type",
    "_change_sequence_number",
    "_change_timestamp",
    "_field_",
)
# Short of BigQuery's limits (300 characters, 1,024 bytes) by room for a suffix.
_LONGEST_COLUMN = 290
_LONGEST_TABLE_BYTES = 1000


def _keep_allowed(name: str, punctuation: str) -> str:
    return "".join(c if c in punctuation or unicodedata.category(c)[0] in "LMN" else "_" for c in name)


def legal_column(name: str) -> str:
    legal = _keep_allowed(name, "_- &%=+:'<>#|")[:_LONGEST_COLUMN]
    return f"c{legal}" if legal.lower().startswith(_RESERVED_PREFIXES) else legal


def _legal_table(name: str) -> str:
    return _keep_allowed(name, "_- ").encode()[:_LONGEST_TABLE_BYTES].decode(errors="ignore")


def _legal_dataset(name: str) -> str:
    return re.sub(r"\W", "_", name, flags=re.ASCII)[:_LONGEST_TABLE_BYTES]


def place(
    project: str, target_of: TargetOf, tables: Sequence[TableSchema], placed: Mapping[str, Json]
) -> dict[str, Json | Problem]:
    outcomes: dict[str, Json | Problem] = {}
    owners = {_asked_for(placement): name for name, placement in placed.items()}
    wanted = {}
    for table in tables:
        if table.is_merged and len(table.key) > MOST_KEY_COLUMNS:
            message = f"The key has {len(table.key)} columns, and BigQuery takes {MOST_KEY_COLUMNS}."
            outcomes[table.name] = Problem(code="key_too_wide", message=message, fix="Give it a narrower key.")
        elif table.name not in placed:
            target = target_of(table.name)
            asked_for = _render(target.dataset, table), _render(target.table, table)
            if owners.setdefault(asked_for, table.name) == table.name:
                wanted[table.name] = asked_for
            else:
                outcomes[table.name] = Problem(
                    code="destination_table_shared",
                    message=f"{owners[asked_for]} is also written to {asked_for[1]}, and their rows would mix.",
                    fix="Put both {schema} and {table} in target.table, or exclude one of the two.",
                )
    placements = {**placed, **_new_placements(project, target_of, wanted, placed)}
    fitting = [table for table in tables if table.name not in outcomes]
    viewed = [table.name for table in fitting if table.key and target_of(table.name).latest_view]
    placements |= _with_views(viewed, placements)
    for table in fitting:
        placement, target = placements[table.name], target_of(table.name)
        # The columns of one that has started depend on those that it has.
        placement = placement if "created" in placement else with_new_columns(placement, table, target)
        # An existing table must be told of this setting, so a change of it has to show.
        outcomes[table.name] = placement | {"max_staleness_seconds": target.max_staleness_seconds}
    return outcomes


def _asked_for(placement: Json) -> tuple[str, str]:
    return placement.get("dataset_asked_for") or placement["dataset"], placement["asked_for"]


def _new_placements(
    project: str, target_of: TargetOf, wanted: Mapping[str, tuple[str, str]], placed: Mapping[str, Json]
) -> dict[str, Json]:
    datasets = {_asked_for(placement)[0]: placement["dataset"] for placement in placed.values()}
    new = {dataset: dataset for dataset, _ in wanted.values() if dataset not in datasets}
    datasets |= distinct_names(new, datasets.values(), _legal_dataset, str)
    names = _assign_tables({name: (datasets[dataset], table) for name, (dataset, table) in wanted.items()}, placed)
    return {
        name: {
            "project": target_of(name).project_id or project,
            "dialect": target_of(name).dialect,
            "dataset": datasets[dataset],
            "dataset_asked_for": dataset,
            "table": names[name],
            "asked_for": table,
            "columns": {},
        }
        for name, (dataset, table) in wanted.items()
    }


def _with_views(viewed: Sequence[str], placements: Mapping[str, Json]) -> dict[str, Json]:
    lacking = {name: placements[name] for name in viewed if "view" not in placements[name]}
    wanted = {name: (each["dataset"], f"{alias_of(each)['table']}_latest") for name, each in lacking.items()}
    return {name: placements[name] | {"view": view} for name, view in _assign_tables(wanted, placements).items()}


def _assign_tables(wanted: Mapping[str, tuple[str, str]], placed: Mapping[str, Json]) -> dict[str, str]:
    taken: dict[str, list[str]] = defaultdict(list)
    for placement in placed.values() if wanted else ():
        taken[placement["dataset"]] += [placement[part] for part in ("table", "view", "alias") if part in placement]
    by_dataset: dict[str, dict[str, str]] = defaultdict(dict)
    for owner, (dataset, name) in wanted.items():
        by_dataset[dataset][owner] = name
    assigned: dict[str, str] = {}
    for dataset, names in by_dataset.items():
        assigned |= distinct_names(names, taken[dataset], _legal_table, str)
    return assigned


def wanted_for(column: Column) -> str:
    return column.output_name or column.name


def renamed_in(table: TableSchema) -> dict[str, str]:
    return {column.name: column.output_name for column in table.columns if column.output_name}


def assign_columns(wanted: Mapping[str, str], taken: Iterable[str]) -> dict[str, str]:
    return distinct_names(wanted, [*OWN_COLUMNS, *taken], legal_column, str.casefold)


def with_new_columns(placement: Json, table: TableSchema, target: TableTarget) -> Json:
    """For a table that is yet to be made or claimed."""
    columns = assign_columns({column.name: wanted_for(column) for column in table.columns}, ())
    completed: Json = {"labelled": target.metadata_column or target.creates_table}
    completed |= {key: value for key, value in placement.items() if key not in PASSING_PARTS}
    completed |= {"columns": columns, "renamed": renamed_in(table)}
    if target.row_format != "columns":
        column = assign_columns({"": target.raw_column}, (columns[name] for name in table.key))[""]
        completed["raw"] = {"column": column, "type": target.row_format.upper(), "key": list(table.key)}
    return completed


def _render(template: str, table: TableSchema) -> str:
    parts = {"schema": table.namespace, "table": table.table}
    return PLACEHOLDER.sub(lambda match: parts[match[1]], template)


def is_in_dialect(placement: Json) -> bool:
    return placement.get("dialect") == "datastream"


def alias_of(placement: Json) -> Json:
    return placement | {"table": placement.get("alias", placement["table"])}


def full_name(placement: Json) -> str:
    return f"{placement['project']}.{placement['dataset']}.{placement['table']}"


def quoted(placement: Json) -> str:
    """For SQL. Legal names hold no backtick or backslash."""
    return f"`{placement['project']}`.`{placement['dataset']}`.`{placement['table']}`"
