"""What is known of PostgreSQL without its driver."""

from tailrace.core.connector import Connector
from tailrace.core.forms import Prerequisite
from tailrace.network.postgresql.url import parse_url
from tailrace.sources.postgresql.config import PostgresConfig, PostgresOptions

POSTGRESQL = Connector(
    title="PostgreSQL",
    description="Version 13 or later, read through logical replication. No superuser is needed.",
    config=PostgresConfig,
    stream_settings=PostgresOptions,
    class_path="tailrace.sources.postgresql.source:PostgresSource",
    parse_url=parse_url,
    url_example="postgresql://user:password@host/database",
    address_template="{host}:{port}/{database}",
    prerequisites=[
        Prerequisite(text="A primary server, of version 13 or later", codes=["version_too_old", "source_is_standby"]),
        Prerequisite(text="wal_level is logical", codes=["wal_level"]),
        Prerequisite(text="The role may read the log", codes=["replication_privilege", "barrier_privilege"]),
        Prerequisite(text="Commits will not wait for Tailrace", codes=["synchronous_standby"]),
        Prerequisite(text="The log that is kept for a stream has a limit", codes=["wal_retention_unlimited"]),
    ],
    incomplete_codes=["inserts_only", "generated_column_left_out"],
)
