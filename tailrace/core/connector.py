from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

from tailrace.core.config import Config
from tailrace.core.connection import ConnectionConfig
from tailrace.core.schema import Json


@dataclass(frozen=True)
class PastedConnection:
    """What a connection URL says."""

    fields: Json
    files: dict[str, str] = field(default_factory=dict)
    """By field, the path of a file, on the machine where the URL was pasted, that holds its value."""
    ignored: Sequence[str] = ()
    """Options that only concern other clients."""


@dataclass(frozen=True)
class Connector:
    """A kind of source or destination."""

    config: type[ConnectionConfig]
    """A connection's fields."""
    stream_settings: type[Config]
    """A stream's `source_options`, or its `target`."""
    class_path: str
    """`module:Class`. Only workers import it, so the API does without drivers."""
    parse_url: Callable[[str], PastedConnection | None]
    """Returns None for another connector's URL, and raises ValueError for a malformed one of its own."""

    def load(self) -> Any:
        return resolve_name(self.class_path)
