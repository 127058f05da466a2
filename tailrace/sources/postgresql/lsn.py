"""Log sequence numbers, as integers, as text and as positions."""

from tailrace.core.position import Position
from tailrace.core.schema import Json


def parse_lsn(text: str) -> int:
    high, low = text.split("/")
    return int(high, 16) << 32 | int(low, 16)


def format_lsn(lsn: int) -> str:
    return f"{lsn >> 32:X}/{lsn & 0xFFFFFFFF:X}"


def position_at(lsn: int, identity: Json | None = None) -> Position:
    return Position(high=lsn >> 32, low=lsn & 0xFFFFFFFF, text=format_lsn(lsn), native=identity or {})


def lsn_of(position: Position) -> int:
    return position.high << 32 | position.low
