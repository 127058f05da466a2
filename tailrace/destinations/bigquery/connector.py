"""What is known of BigQuery without Google's clients."""

from collections.abc import Sequence

from tailrace.core.connector import DestinationConnector
from tailrace.core.errors import Problem
from tailrace.core.schema import Column, Json, TableSchema
from tailrace.destinations.bigquery import names
from tailrace.destinations.bigquery.config import BigQueryConfig
from tailrace.destinations.bigquery.target import BigQueryTarget, TableOverrides
from tailrace.destinations.bigquery.types import field_type, parse_type
from tailrace.destinations.bigquery.url import parse_url


def _name_tables(
    config: BigQueryConfig, target_of: names.TargetOf, tables: Sequence[TableSchema]
) -> dict[str, str | Problem]:
    placed = names.place(config.project_id, target_of, tables, {})
    return {name: found if isinstance(found, Problem) else names.full_name(found) for name, found in placed.items()}


def _column_type(column: Column, placement: Json) -> str:
    if (raw := placement.get("raw")) and column.name not in raw["key"]:
        return f"in {raw['column']} ({raw['type']})"
    return str(placement.get("types", {}).get(column.name) or field_type(column))


def _writes_columns(placement: Json, columns: Sequence[str]) -> bool:
    written = {*placement["columns"].values(), *placement.get("former", {}).values(), *names.OWN_COLUMNS}
    written |= {names.DATASTREAM_COLUMN} if names.is_in_dialect(placement) else set()
    return "renaming" not in placement and set(columns) <= written | {placement.get("raw", {}).get("column")}


BIGQUERY = DestinationConnector(
    title="BigQuery",
    description="Tables that follow their source, written through the Storage Write API.",
    config=BigQueryConfig,
    stream_settings=BigQueryTarget,
    class_path="tailrace.destinations.bigquery.destination:BigQueryDestination",
    parse_url=parse_url,
    url_example="bigquery://project",
    address_template="{project_id}",
    table_settings=TableOverrides,
    name_tables=_name_tables,
    column_type=_column_type,
    writes_columns=_writes_columns,
    parse_type=parse_type,
    has_prices=True,
    rebuild_description="A new table is filled from the source, with today's types, partitioning and clustering. Once "
    "it is complete, the old name becomes a view of it. Until then, queries see the old rows.",
)
