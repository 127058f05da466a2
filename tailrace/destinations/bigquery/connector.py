"""What is known of BigQuery without Google's clients."""

from collections.abc import Sequence

from tailrace.core.connector import DestinationConnector
from tailrace.core.errors import Problem
from tailrace.core.schema import TableSchema
from tailrace.destinations.bigquery import names
from tailrace.destinations.bigquery.config import BigQueryConfig, BigQueryTarget
from tailrace.destinations.bigquery.types import bigquery_type
from tailrace.destinations.bigquery.url import parse_url


def _name_tables(
    config: BigQueryConfig, target: BigQueryTarget, tables: Sequence[TableSchema]
) -> dict[str, str | Problem]:
    placed = names.place(config.project_id, target, tables, {})
    return {name: found if isinstance(found, Problem) else names.full_name(found) for name, found in placed.items()}


BIGQUERY = DestinationConnector(
    title="BigQuery",
    description="Tables that follow their source, written through the Storage Write API.",
    config=BigQueryConfig,
    stream_settings=BigQueryTarget,
    class_path="tailrace.destinations.bigquery.destination:BigQueryDestination",
    parse_url=parse_url,
    url_example="bigquery://project",
    address_template="{project_id}",
    name_tables=_name_tables,
    column_type=bigquery_type,
)
