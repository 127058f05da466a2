from functools import partial

from tailrace.core.schema import Column, Kind
from tailrace.destinations.sql.config import PostgresDestinationConfig, SqlConfig
from tailrace.destinations.sql.destination import Access, SqlDestination
from tailrace.destinations.sql.postgresql import types
from tailrace.destinations.sql.postgresql.session import PostgresSession
from tailrace.network.addresses import AddressPolicy
from tailrace.network.postgresql.connection import Dialer

# The stage of one transaction stays in memory.
_SETTINGS = {"temp_buffers": "32MB"}


class PostgresDestination(SqlDestination):
    naming = types.NAMING

    @staticmethod
    def access(config: SqlConfig, policy: AddressPolicy, timeout_seconds: float) -> Access:
        assert isinstance(config, PostgresDestinationConfig)
        dialer = Dialer(config, config.database, policy, _SETTINGS)
        return Access(partial(PostgresSession, dialer, timeout_seconds), dialer.close)

    def stored_kind(self, column: Column) -> Kind:
        return types.stored_kind(column, self._source.type)
