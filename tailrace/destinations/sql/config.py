from pydantic import Field

from tailrace.core.config import Port, Text
from tailrace.core.connection import DestinationConfig
from tailrace.core.forms import Section
from tailrace.destinations.sql.target import TargetDefaults
from tailrace.network.config import SERVER_ROUTE, SIGN_IN
from tailrace.network.database import TLS_SECTIONS, TlsConfig

_DEFAULTS = Field(None, description="For what a stream's `target` leaves out. Streams that exist keep what they have.")


class SqlConfig(DestinationConfig, TlsConfig):
    sections = (
        SIGN_IN,
        *TLS_SECTIONS,
        Section(title="Masks", fields=["mask_key"], is_advanced=True),
        Section(title="Defaults for streams", fields=["defaults"], is_advanced=True),
        SERVER_ROUTE,
    )


class PostgresDestinationConfig(SqlConfig):
    fixed_once_started = ("database",)

    port: Port = 5432
    database: Text
    defaults: TargetDefaults | None = _DEFAULTS  # type: ignore[valid-type]


class MysqlDestinationConfig(SqlConfig):
    port: Port = 3306
    defaults: TargetDefaults | None = _DEFAULTS  # type: ignore[valid-type]
