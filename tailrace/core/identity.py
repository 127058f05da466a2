from dataclasses import dataclass


@dataclass(frozen=True)
class StreamIdentity:
    """Marks what a stream makes at its source and destination. A name can be reused; an id never is."""

    id: str
    name: str
