"""What the settings of every kind of connection have in common."""

from typing import Annotated, ClassVar

from pydantic import Field

from tailrace.core.config import KEY_LENGTH, Config, Name, Secret
from tailrace.core.forms import Option, Section
from tailrace.core.schema import Json

DEFAULT_POOL = "default"


DIRECT = Option(title="Direct", description="The default workers connect to it.")
POOLED = Option(title="Worker pool", description="Workers inside its network connect to it.", fields=["worker_pool"])
ROUTE = Section(title="Route", options=[DIRECT, POOLED])


class ConnectionConfig(Config):
    sections: ClassVar[tuple[Section, ...]] = (ROUTE,)

    worker_pool: Name | None = Field(None, description="Only the workers of this pool ever reach the connection.")

    def hosts(self) -> dict[str, str]:
        """By field, each host that the connection names."""
        return {}

    def recipient(self) -> Json:
        """By field, all that decides who is handed the secrets. After a change, they must be given again."""
        return {"worker_pool": self.worker_pool}

    def borrowed_from_host(self) -> list[str]:
        """What it uses of the worker's own files, environment or identity, which only an admin may arrange."""
        return []


class DestinationConfig(ConnectionConfig):
    """A subclass adds `defaults`, for the `target` of streams."""

    mask_key: Annotated[Secret, Field(min_length=16), KEY_LENGTH] | None = Field(
        None, description="The key of hash masks: 16 characters or more, and random. Keep a copy."
    )
