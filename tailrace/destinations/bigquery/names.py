"""A one-to-one map from the source's names to names that BigQuery accepts.

A placement is `{"table": ..., "columns": {source name: column name}}`, with the dataset and project beside.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence

from tailrace.core.errors import Problem
from tailrace.core.schema import Json, TableSchema
from tailrace.destinations.bigquery.config import BigQueryTarget

METADATA_COLUMN = "_tailrace"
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


def _legal_column(name: str) -> str:
    legal = _keep_allowed(name, "_- &%=+:'<>#|")[:_LONGEST_COLUMN]
    return f"c{legal}" if legal.lower().startswith(_RESERVED_PREFIXES) else legal


def _legal_table(name: str) -> str:
    return _keep_allowed(name, "_- ").encode()[:_LONGEST_TABLE_BYTES].decode(errors="ignore")


def _assign(
    wanted: Mapping[str, str], taken: Iterable[str], legal: Callable[[str], str], fold: Callable[[str], str]
) -> dict[str, str]:
    """Names that are legal as they stand choose first; one that is taken gets `_2`, `_3` and so on."""
    used = {fold(name) for name in taken}
    assigned = {}
    for owner, name in sorted(wanted.items(), key=lambda item: legal(item[1]) != item[1]):
        base = candidate = legal(name)
        number = 1
        while fold(candidate) in used:
            number += 1
            candidate = f"{base}_{number}"
        used.add(fold(candidate))
        assigned[owner] = candidate
    return assigned


def place(
    project: str, target: BigQueryTarget, tables: Sequence[TableSchema], placed: Mapping[str, Json]
) -> dict[str, Json | Problem]:
    outcomes: dict[str, Json | Problem] = {}
    owners = {placement["asked_for"]: name for name, placement in placed.items()}
    wanted = {}
    for table in tables:
        if len(table.key) > MOST_KEY_COLUMNS:
            message = f"The key has {len(table.key)} columns, and BigQuery takes {MOST_KEY_COLUMNS}."
            outcomes[table.name] = Problem(code="key_too_wide", message=message, fix="Give it a narrower key.")
        elif table.name not in placed:
            asked_for = _render(target.table, table)
            if owners.setdefault(asked_for, table.name) == table.name:
                wanted[table.name] = asked_for
            else:
                outcomes[table.name] = Problem(
                    code="destination_table_shared",
                    message=f"{owners[asked_for]} is also written to {asked_for}, and their rows would mix.",
                    fix="Put both {schema} and {table} in target.table, or exclude one of the two.",
                )
    names = _assign(wanted, (placement["table"] for placement in placed.values()), _legal_table, str)
    for table in tables:
        if table.name not in outcomes:
            placement = placed.get(table.name) or {
                "project": project,
                "dataset": target.dataset,
                "table": names[table.name],
                "asked_for": wanted[table.name],
                "columns": {},
            }
            known = placement["columns"]
            new = {column.name: column.name for column in table.columns if column.name not in known}
            added = _assign(new, [METADATA_COLUMN, *known.values()], _legal_column, str.casefold)
            outcomes[table.name] = {**placement, "columns": known | added}
    return outcomes


def _render(template: str, table: TableSchema) -> str:
    parts = {"schema": table.namespace, "table": table.table}
    return re.sub(r"\{(schema|table)\}", lambda match: parts[match[1]], template)


def full_name(placement: Json) -> str:
    return f"{placement['project']}.{placement['dataset']}.{placement['table']}"
