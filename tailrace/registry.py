"""Connector types by name."""

from collections.abc import Mapping

from tailrace.core.connector import Connector
from tailrace.destinations.bigquery.connector import BIGQUERY
from tailrace.sources.postgresql.connector import POSTGRESQL

SOURCES = {"postgresql": POSTGRESQL}
DESTINATIONS = {"bigquery": BIGQUERY}
CONNECTORS: Mapping[str, Connector] = {**SOURCES, **DESTINATIONS}
