"""Connector types by name."""

from tailrace.core.connector import Connector
from tailrace.destinations.bigquery import url as bigquery_url
from tailrace.destinations.bigquery.config import BigQueryConfig, BigQueryTarget
from tailrace.sources.postgresql import url as postgresql_url
from tailrace.sources.postgresql.config import PostgresConfig, PostgresOptions

SOURCES = {
    "postgresql": Connector(
        PostgresConfig, PostgresOptions, "tailrace.sources.postgresql.source:PostgresSource", postgresql_url.parse_url
    ),
}
DESTINATIONS = {
    "bigquery": Connector(
        BigQueryConfig,
        BigQueryTarget,
        "tailrace.destinations.bigquery.destination:BigQueryDestination",
        bigquery_url.parse_url,
    ),
}
CONNECTORS = SOURCES | DESTINATIONS
