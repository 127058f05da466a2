from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tailrace.core.config import Config, Secret, Text


class PostgresConfig(Config):
    fixed_once_started = ("database",)

    host: Text
    port: int = Field(5432, ge=1, le=65535)
    database: Text
    username: Text
    password: Secret | None = None
    ssl_mode: Literal["disable", "prefer", "require"] = "prefer"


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
