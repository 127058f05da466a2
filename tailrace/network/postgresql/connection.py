"""Connections whose text formats are pinned."""

from collections.abc import Mapping
from typing import Any

import psycopg
from psycopg.rows import namedtuple_row

from tailrace.network.addresses import AddressPolicy
from tailrace.network.database import TlsConfig
from tailrace.network.postgresql.tls import NO_FILE, tls_parameters
from tailrace.network.route import Route

Connection = psycopg.Connection[Any]

# Values travel as text, and a role or database may set any of these otherwise.
_SETTINGS = {
    "DateStyle": "ISO, YMD",
    "IntervalStyle": "postgres",
    "TimeZone": "UTC",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "search_path": "pg_catalog",
    "quote_all_identifiers": "off",
    "standard_conforming_strings": "on",
    "default_transaction_isolation": "read committed",
    # A policy that would hide rows becomes an error.
    "row_security": "off",
    "statement_timeout": "0",
    "idle_in_transaction_session_timeout": "0",
    "idle_session_timeout": "0",
    "transaction_timeout": "0",
    # Set at the server, so that a statement we gave up on does not wait there for ever.
    "lock_timeout": "5s",
    "jit": "off",
}
# A clone has the same system identifier, but did not start in the same microsecond.
_IDENTITY = (
    "pg_catalog.concat(EXTRACT(epoch FROM pg_catalog.pg_postmaster_start_time()), pg_catalog.current_database())"
)


class Dialer:
    """Opens connections to one database."""

    def __init__(self, config: TlsConfig, database: str, policy: AddressPolicy, settings: Mapping[str, str]) -> None:
        self.identity = ""
        """Of the database that the last connection led to."""
        self._config = config
        self._database = database
        self._route = Route(config, policy)
        values = ", ".join(f"('{name}', '{value}')" for name, value in {**_SETTINGS, **settings}.items())
        self._preparation = (
            f"SELECT {_IDENTITY}, pg_catalog.set_config(name, value, false) FROM (VALUES {values}) "
            "AS wanted (name, value) WHERE pg_catalog.current_setting(name, true) IS NOT NULL"
        )

    def dial(self, application: str, *, replication: bool = False) -> Connection:
        config = self._config
        addresses, port = ([""], config.port) if config.is_socket else self._route.next_hop()
        try:
            with tls_parameters(config) as tls:
                # The name is only there for the certificate to be checked against.
                where = {
                    "host": ",".join([config.host] * len(addresses)),
                    "hostaddr": ",".join(addresses),
                    "port": port,
                    "dbname": self._database,
                    "application_name": application,
                }
                connection = _connect(config, where | tls, replication=replication)
        except psycopg.OperationalError:
            self._route.blame_tunnel()
            raise
        try:
            self.identity = connection.execute(self._preparation).fetchall()[0][0]
        except BaseException:
            connection.close()
            raise
        return connection

    def close(self) -> None:
        self._route.close()


def _connect(config: TlsConfig, parameters: dict[str, Any], *, replication: bool) -> Connection:
    return psycopg.connect(
        **parameters,
        user=config.username,
        password=config.password.get_secret_value() if config.password else "",
        # The worker's own passwords and Kerberos tickets must not be lent to a stored connection.
        passfile=NO_FILE,
        gssencmode="disable",
        require_auth="!gss,!sspi",
        replication="database" if replication else "false",
        client_encoding="UTF8",
        connect_timeout=10,
        keepalives_idle=15,
        keepalives_interval=5,
        keepalives_count=6,
        tcp_user_timeout=60_000,
        autocommit=True,
        prepare_threshold=None,
        row_factory=namedtuple_row,
    )
