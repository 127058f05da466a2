"""What is known of the SQL destinations without their drivers."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from tailrace.core.connector import DestinationConnector
from tailrace.core.errors import Problem
from tailrace.core.forms import Prerequisite
from tailrace.core.schema import Column, Json, TableSchema
from tailrace.destinations.sql import names
from tailrace.destinations.sql.config import MysqlDestinationConfig, PostgresDestinationConfig
from tailrace.destinations.sql.mysql import types as mysql_types
from tailrace.destinations.sql.postgresql import types as postgresql_types
from tailrace.destinations.sql.target import SqlTarget, TableOverrides
from tailrace.network.mysql.url import read_url
from tailrace.network.postgresql.url import parse_url


def _name_tables(
    naming: names.Naming, _: object, target_of: names.TargetOf, tables: Sequence[TableSchema]
) -> dict[str, str | Problem]:
    placed = names.place(naming, target_of, tables, {})
    return {name: found if isinstance(found, Problem) else names.full_name(found) for name, found in placed.items()}


def _column_type(column: Column, placement: Json) -> str:
    return str(placement["types"][column.name])


def _writes_columns(placement: Json, columns: Sequence[str]) -> bool:
    written = {*placement["columns"].values(), *placement.get("former", {}).values()}
    return "renaming" not in placement and all(name in written or name.startswith(names.OWN_PREFIX) for name in columns)


_SHARED: dict[str, Any] = {
    "stream_settings": SqlTarget,
    "table_settings": TableOverrides,
    "column_type": _column_type,
    "writes_columns": _writes_columns,
}
_DURABLE = Prerequisite(text="Its commits outlast a crash", codes=["commits_not_durable"])
_WRITABLE = Prerequisite(text="It takes writes", codes=["destination_read_only", "binlog_format"])

POSTGRESQL_DESTINATION = DestinationConnector(
    title="PostgreSQL",
    description="Tables that follow their source, in version 13 or later. No superuser or extension is needed.",
    config=PostgresDestinationConfig,
    class_path="tailrace.destinations.sql.postgresql.destination:PostgresDestination",
    parse_url=parse_url,
    url_example="postgresql://user:password@host/database",
    address_template="{host}:{port}/{database}",
    prerequisites=[
        Prerequisite(text="A UTF8 database, of version 13 or later", codes=["version_too_old", "database_encoding"]),
        _WRITABLE,
        Prerequisite(text="The role may make temporary tables", codes=["destination_privilege"]),
        _DURABLE,
    ],
    name_tables=partial(_name_tables, postgresql_types.NAMING),
    parse_type=postgresql_types.parse_type,
    **_SHARED,
)
MYSQL_DESTINATION = DestinationConnector(
    title="MySQL or MariaDB",
    description="Tables that follow their source, in MySQL 8.0.17 or MariaDB 10.6, or later.",
    config=MysqlDestinationConfig,
    class_path="tailrace.destinations.sql.mysql.destination:MysqlDestination",
    parse_url=partial(read_url, databases_setting="target.namespace"),
    url_example="mysql://user:password@host",
    address_template="{host}:{port}",
    prerequisites=[
        Prerequisite(text="MySQL 8.0.17 or MariaDB 10.6, or later", codes=["version_too_old"]),
        _WRITABLE,
        _DURABLE,
    ],
    name_tables=partial(_name_tables, mysql_types.NAMING),
    parse_type=mysql_types.parse_type,
    **_SHARED,
)
