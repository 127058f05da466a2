from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tailrace.core.config import Config, Port, Text, in_words
from tailrace.core.forms import Section, explained
from tailrace.network.database import DatabaseConfig


class PostgresConfig(DatabaseConfig):
    fixed_once_started = ("database",)

    port: Port = 5432
    database: Text


class PostgresOptions(Config):
    """A stream's `source_options`."""

    fixed_once_started = ("slot", "publication")
    sections = (
        Section(
            title="Log options", fields=["keyless_tables", "publication", "slot", "failover_slot"], is_advanced=True
        ),
    )

    slot: (
        Annotated[str, Field(pattern=r"^[a-z0-9_]{1,63}$"), in_words("up to 63 small letters, digits and _")] | None
    ) = Field(None, description="A pgoutput slot of your own. By default Tailrace makes one.")
    publication: Text | None = Field(None, description="A publication of your own. By default Tailrace makes one.")
    failover_slot: bool = Field(True, description="From version 17, let standbys keep a copy of Tailrace's slot.")
    keyless_tables: Literal["inserts_only", "leave_out"] = Field(
        "inserts_only",
        description="What to do with a table whose updates and deletes cannot be published.",
        json_schema_extra=explained(
            inserts_only="Its rows and its inserts are copied, with a warning.", leave_out="It is not copied."
        ),
    )

    @model_validator(mode="after")
    def _slot_needs_publication(self) -> Self:
        if self.slot and not self.publication:
            # pgoutput fails on any change that is older than the publication.
            raise ValueError("a slot of your own needs `publication` too, one made before the slot")
        return self
