from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from tailrace.core.config import Config


@dataclass(frozen=True)
class Connector:
    """A kind of source or destination."""

    config: type[Config]
    """A connection's fields."""
    stream_settings: type[Config]
    """A stream's `source_options`, or its `target`."""
    class_path: str
    """`module:Class`. Only workers import it, so the API does without drivers."""

    def load(self) -> Any:
        return resolve_name(self.class_path)
