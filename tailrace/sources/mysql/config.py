from typing import Annotated, Literal

from pydantic import Field

from tailrace.core.config import Config, Port
from tailrace.core.forms import Section, explained
from tailrace.network.database import DatabaseConfig


class MysqlConfig(DatabaseConfig):
    port: Port = 3306


class MysqlOptions(Config):
    """A stream's `source_options`."""

    sections = (Section(title="Log options", fields=["resume_by", "server_id", "silence_seconds"], is_advanced=True),)

    resume_by: Literal["auto", "gtid", "file"] = Field(
        "auto",
        description="How the reader names its place in the binlog.",
        json_schema_extra=explained(
            auto="By file and position on the same server, and by GTID, if there are any, on another.",
            gtid="Always by GTID. A server without them is refused.",
            file="By file and position, which hold on one server only.",
        ),
    )
    server_id: Annotated[int, Field(ge=1, lt=1 << 32)] | None = Field(
        None, title="Server id", description="The reader's, as a replica. By default, one made from the stream's id."
    )
    silence_seconds: int = Field(
        30, ge=2, le=3600, description="After this long with not even a heartbeat, the reader connects again."
    )
