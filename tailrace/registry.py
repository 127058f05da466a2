"""Connector types by name."""

from tailrace.core.connector import Connector
from tailrace.destinations.bigquery.config import BigQueryConfig, BigQueryTarget
from tailrace.sources.postgresql.config import PostgresConfig, PostgresOptions

SOURCES = {
    "postgresql": Connector(PostgresConfig, PostgresOptions, "tailrace.sources.postgresql.source:PostgresSource"),
}
DESTINATIONS = {
    "bigquery": Connector(
        BigQueryConfig, BigQueryTarget, "tailrace.destinations.bigquery.destination:BigQueryDestination"
    ),
}
CONNECTORS = SOURCES | DESTINATIONS
