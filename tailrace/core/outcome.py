"""What comes of a write besides rows in the destination. It is stored with the checkpoint or the finished chunk."""

from dataclasses import dataclass, field

from tailrace.core.schema import Json
from tailrace.core.verification import Digests


@dataclass(frozen=True)
class Buffer:
    """Rows that the destination holds for an appended table, which stay invisible until they are flushed.

    Only a count that has been stored is ever flushed, so anyone may flush it, at any time, and more than once.
    """

    object: str
    name: str
    rows: int
    """All that it has ever taken."""


@dataclass(frozen=True)
class LooseBuffer:
    buffer: Buffer
    is_flushed: bool
    is_abandoned: bool
    """Its task has gone, and may have left rows past the stored count. It must never be written again."""


@dataclass(frozen=True)
class DeadLetter:
    """A row that the destination would not take, as it was after its masks."""

    object: str
    identity: str
    """Of its key in a merged table, and of the event itself in an appended one."""
    key: dict[str, str | None]
    op: str
    sequence: str
    code: str
    reason: str
    size: int
    payload: Json = field(repr=False)


@dataclass(frozen=True)
class Retry:
    """A dead letter that someone wants tried again."""

    id: int
    identity: str
    generation: int


@dataclass
class Outcome:
    buffers: dict[str, Buffer] = field(default_factory=dict)
    letters: dict[tuple[str, str], DeadLetter] = field(default_factory=dict)
    """By object and identity."""
    delivered: dict[tuple[str, str], str] = field(default_factory=dict)
    """Likewise, the sequence of a good row, which makes up for a dead letter that is no later."""
    flushed: list[Buffer] = field(default_factory=list)
    released: list[Buffer] = field(default_factory=list)
    """Others may take one up, if its stored count is all that it holds."""
    truncates: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """By object, the sequence of its last one."""
    touched: list[Digests] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def add(self, later: "Outcome") -> None:
        self.buffers |= later.buffers
        self.letters |= later.letters
        self.delivered |= later.delivered
        self.flushed += later.flushed
        self.released += later.released
        self.truncates |= later.truncates
        self.touched += later.touched
