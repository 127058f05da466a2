"""What the translation of one kind of source or destination provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from tailrace.api.datastream.translation.messages import Declared, Message
from tailrace.api.datastream.translation.names import ResourceName
from tailrace.api.datastream.translation.objections import Objections
from tailrace.api.datastream.translation.trees import Tree
from tailrace.core.schema import Json


@dataclass(frozen=True)
class Scene:
    """What a translation depends on, beside the resource itself."""

    name: ResourceName
    bigquery_emulator: Sequence[str] = ()
    storage_emulator: str | None = None
    objections: Objections = field(default_factory=Objections)


class Kind(ABC):
    """Settings that are None must not be set. Secrets that are left out stay as they are."""

    type: ClassVar[str]
    """Of its connections."""
    prefix: ClassVar[str]
    """Of Google's names for its fields."""
    profile: ClassVar[Message]
    profile_names: ClassVar[Mapping[str, str]]
    """By a connection's field, Google's name for it within the profile."""
    config_names: ClassVar[Mapping[str, str]]
    """The same for a stream's settings."""

    @property
    def profile_field(self) -> str:
        return f"{self.prefix}Profile"

    @abstractmethod
    def connection(self, profile: Json, scene: Scene) -> Json: ...

    @abstractmethod
    def profile_of(self, config: Json, secrets: Collection[str]) -> Json | None:
        """None if Google has no way to say it."""


@dataclass(frozen=True)
class StartPosition:
    message: Message
    text_of: Callable[[Json], str]


class SourceKind(Kind):
    tree: ClassVar[Tree]
    options: ClassVar[Mapping[str, Declared]]
    """The fields of its source config, beside the objects and the backfill tasks."""
    positions: ClassVar[Mapping[str, StartPosition]] = {}
    skipped_gaps: ClassVar[Collection[str]] = ()
    """The codes of those that `:run` goes past when it is given no strategy. After any other it only tries again."""
    exclusive_options: ClassVar[Mapping[str, str]] = {}
    """By their names in `source_options`, what cannot be shared with Datastream's stream."""
    sql_dialect: ClassVar[str]
    """sqlglot's, for event filters."""

    @property
    def config_field(self) -> str:
        return f"{self.prefix}SourceConfig"

    @property
    def excluded_field(self) -> str:
        return f"{self.prefix}ExcludedObjects"

    @property
    def identifier_field(self) -> str:
        return f"{self.prefix}Identifier"

    @abstractmethod
    def unprinted(self, profile: Json) -> list[str]:
        """The connection's fields that a profile must have had, which Google never shows again."""

    @abstractmethod
    def source_options(self, config: Json, scene: Scene) -> Json: ...

    @abstractmethod
    def options_of(self, source_options: Json) -> Json: ...

    @abstractmethod
    def column_type(self, source_type: str) -> Json:
        """A discovered column's `dataType`, with its sizes."""


class DestinationKind(Kind):
    config: ClassVar[Message]
    takes_rules: ClassVar[bool] = False

    @property
    def config_field(self) -> str:
        return f"{self.prefix}DestinationConfig"

    @abstractmethod
    def target(self, config: Json, connection: Json, scene: Scene) -> Json: ...

    def with_defaults(self, target: Json) -> Json:
        """Where Datastream's differ from Tailrace's."""
        return target

    @abstractmethod
    def config_of(self, target: Json, connection: Json) -> Json: ...

    @abstractmethod
    def shadow_of(self, target: Json) -> Json:
        """Writes the same somewhere else, to be compared with Datastream's."""
