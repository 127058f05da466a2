from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tailrace.core.config import Config, Port, Text
from tailrace.core.schema import Json
from tailrace.network.config import Certificates, PrivateKey, ServerConfig


class PostgresConfig(ServerConfig):
    fixed_once_started = ("database",)

    port: Port = 5432
    database: Text
    ssl_mode: Literal["disable", "prefer", "require", "verify-ca", "verify-full"] = Field(
        "prefer", description="verify-ca checks who signed the server's certificate; verify-full also its name."
    )
    ssl_ca: Certificates | None = Field(None, description="For verify-full, the public authorities by default.")
    ssl_client_certificate: Certificates | None = None
    ssl_client_key: PrivateKey | None = None

    @model_validator(mode="after")
    def _tls_fits_together(self) -> Self:
        if self.ssl_ca and not self.ssl_mode.startswith("verify"):
            raise ValueError("ssl_ca is only checked when ssl_mode is verify-full or verify-ca")
        if self.ssl_mode == "verify-ca" and not self.ssl_ca:
            raise ValueError("ssl_mode verify-ca needs ssl_ca")
        if self.ssl_client_key and not self.ssl_client_certificate:
            raise ValueError("ssl_client_key needs ssl_client_certificate")
        if self.ssl_client_certificate and self.ssl_mode == "disable":
            raise ValueError("a client certificate cannot be used when ssl_mode is disable")
        return self

    def recipient(self) -> Json:
        return super().recipient() | {"ssl_mode": self.ssl_mode, "ssl_ca": self.ssl_ca}


class PostgresOptions(Config):
    """A stream's `source_options`."""

    fixed_once_started = ("slot", "publication")

    slot: Annotated[str, Field(pattern=r"^[a-z0-9_]{1,63}$")] | None = Field(
        None, description="A pgoutput slot of your own. By default Tailrace makes one."
    )
    publication: Text | None = Field(None, description="A publication of your own. By default Tailrace makes one.")
    keyless_tables: Literal["inserts_only", "leave_out"] = Field(
        "inserts_only", description="What to do with a table whose updates and deletes cannot be published."
    )

    @model_validator(mode="after")
    def _slot_needs_publication(self) -> Self:
        if self.slot and not self.publication:
            # pgoutput fails on any change that is older than the publication.
            raise ValueError("a slot of your own needs `publication` too, one made before the slot")
        return self
