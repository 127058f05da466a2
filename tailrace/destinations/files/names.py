"""Each table's folder, and its columns' names in events.

A placement is `{"folder": ..., "object": ..., "columns": {source name: field name}}`.
"""

import re
from collections.abc import Callable, Mapping, Sequence

from tailrace.core.errors import Problem
from tailrace.core.naming import distinct_names
from tailrace.core.schema import Json, TableSchema
from tailrace.destinations.files.config import FilesConfig
from tailrace.destinations.files.target import TableTarget

TargetOf = Callable[[str], TableTarget]

# A file system takes 255 bytes.
_LONGEST_FOLDER_BYTES = 240


def avro_name(name: str) -> str:
    return re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)


def _folder_name(name: str) -> str:
    """One that begins with a dot would be hidden from most readers."""
    legal = re.sub(r"[/\\\x00-\x1f\x7f]|^\.", "_", name)
    return legal.encode()[:_LONGEST_FOLDER_BYTES].decode(errors="ignore")


def joined_path(*parts: str) -> str:
    return "/".join(piece for part in parts for piece in part.split("/") if piece)


def place(
    config: FilesConfig, target_of: TargetOf, tables: Sequence[TableSchema], placed: Mapping[str, Json]
) -> dict[str, Json | Problem]:
    # Both a.b_c and a_b.c ask for a_b_c, and a file system may ignore case.
    wanted = {table.name: f"{table.namespace}_{table.table}" for table in tables if table.name not in placed}
    objects = distinct_names(wanted, (each["object"] for each in placed.values()), _folder_name, str.casefold)
    placements: dict[str, Json | Problem] = {}
    for table in tables:
        if table.name in placed:
            placements[table.name] = placed[table.name]
        else:
            folder = joined_path(config.root_path, target_of(table.name).path, objects[table.name])
            placements[table.name] = with_columns({"folder": folder, "object": objects[table.name]}, table)
    return placements


def with_columns(placement: Json, table: TableSchema) -> Json:
    wanted = {column.name: column.output_name or column.name for column in table.columns}
    return placement | {"columns": distinct_names(wanted, (), avro_name, str.casefold)}


def full_name(config: FilesConfig, placement: Json) -> str:
    return f"{config.address}/{placement['folder']}"
