"""What a comparison of an object with its source stores as it goes."""

from dataclasses import dataclass, field
from enum import StrEnum

from tailrace.core.schema import Json

WRITE_ONLY = "write_only"
"""Set in a placement whose rows Tailrace cannot read back, as those of files that others consume."""
MOST_DIFFERENCES = 10_000
"""More are counted, but not listed."""


class Side(StrEnum):
    """What a run of digests is of."""

    SOURCE = "source"
    DESTINATION = "destination"
    TOUCHED = "touched"
    """Keys that the log has changed since the verification began."""
    SUSPECTS = "suspects"


class DifferenceKind(StrEnum):
    MISSING = "missing"
    EXTRA = "extra"
    DIFFERENT = "different"


@dataclass(frozen=True)
class Watch:
    """A verification for which the reader notes the keys that change."""

    id: int
    partitions: int


@dataclass(frozen=True)
class Digests:
    verification: int
    side: Side
    partition: int
    data: bytes = field(repr=False)
    chunk: int | None = None
    """The one that read their rows."""


@dataclass(frozen=True)
class Suspect:
    """A key whose rows may differ."""

    key_hash: int
    key: dict[str, str | None]
    """As the destination has it, so after its mask."""
    source_key: Json | None = field(repr=False)
    """What to look the row up by. None if the source had no such row."""
    kind: DifferenceKind | None = None
    """None until it has been read again, and if it was then equal."""
    columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class VerificationFacts:
    watch: Watch
    generation: int
    suspects: int
    keeps_rows: bool


@dataclass
class Findings:
    """What one step adds to its verification."""

    counts: dict[str, int] = field(default_factory=dict)
    digests: list[Digests] = field(default_factory=list)
    suspects: list[Suspect] = field(default_factory=list)
    steps: list[Json] = field(default_factory=list)
    """To be run now."""
    later_steps: list[Json] = field(default_factory=list)
    """To be run once all others are done, and the reader has passed a barrier."""
