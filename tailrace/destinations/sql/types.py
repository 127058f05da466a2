"""What a column's type can hold, in terms that both engines share."""

from dataclasses import dataclass
from enum import StrEnum

from tailrace.core.schema import Column, Kind


class Family(StrEnum):
    BOOL = "bool"
    INTEGER = "integer"
    DECIMAL = "decimal"
    FLOAT = "float"
    TEXT = "text"
    BYTES = "bytes"
    DATE = "date"
    TIME = "time"
    DATETIME = "datetime"
    TIMESTAMP = "timestamp"
    INTERVAL = "interval"
    JSON = "json"
    UUID = "uuid"
    OTHER = "other"
    """Only the server can tell which texts it takes."""


NUMBERS = {Family.INTEGER, Family.DECIMAL, Family.FLOAT}
MOMENTS = {Family.DATETIME, Family.TIMESTAMP}
_NOT_IN_KEYS = {Family.FLOAT, Family.INTERVAL, Family.JSON, Family.OTHER}
# Any value can also be text, and text or JSON can be read as any type.
_CONVERSIONS = {
    Kind.BOOL: {Family.BOOL, Family.INTEGER},
    Kind.INT64: {*NUMBERS, Family.BOOL},
    Kind.FLOAT64: NUMBERS,
    Kind.DECIMAL: NUMBERS,
    Kind.BYTES: {Family.BYTES},
    Kind.DATE: {Family.DATE, *MOMENTS},
    Kind.TIME: {Family.TIME, Family.INTERVAL},
    Kind.DATETIME: MOMENTS,
    Kind.TIMESTAMP: MOMENTS,
}
_RELATED = ({Family.INTEGER, Family.DECIMAL, Family.BOOL}, MOMENTS)
_SPELT = {Family.TEXT, Family.UUID, Family.JSON, Family.INTERVAL, Family.OTHER}


@dataclass(frozen=True)
class SqlType:
    """A limit of None is no limit."""

    text: str
    """As the server's catalogue spells it."""
    family: Family
    bounds: tuple[int, int] | None = None
    """Of an integer, or in epoch seconds of a timestamp."""
    whole_digits: int | None = None
    places: int | None = None
    """After the point, of a decimal or of seconds."""
    length: int | None = None
    """In characters."""
    most_bytes: int | None = None
    is_single: bool = False
    """A float of 32 bits."""
    is_padded: bool = False
    """A shorter value would be filled up."""
    trims_spaces: bool = False
    is_parsed: bool = False
    """JSON whose text is not kept."""
    compares_loosely: bool = False
    """Its collation takes some texts that differ for equal."""
    alters_unseen: bool = False
    """It rounds or cuts values, and only the server could tell which."""
    unsized: str = ""
    """What text can be cast to with no risk of being cut."""

    def holds(self, other: "SqlType") -> bool:
        """Whether every value of the other is the same value in this one."""
        if self.text == other.text:
            return True
        if self.family is not other.family or self.family in (Family.OTHER, Family.JSON, Family.INTERVAL):
            return False
        if self.is_padded or other.is_padded or self.trims_spaces or self.is_single != other.is_single:
            return False
        limits = (
            (self.whole_digits, other.whole_digits),
            (self.places, other.places),
            (self.length, other.length or other.most_bytes),
            (self.most_bytes, other.most_bytes or (other.length and 4 * other.length)),
        )
        ours, theirs = self.bounds, other.bounds
        if ours and not (theirs and ours[0] <= theirs[0] and ours[1] >= theirs[1]):
            return False
        return all(most is None or (needed is not None and needed <= most) for most, needed in limits)

    def is_like(self, other: "SqlType") -> bool:
        """If not, the other's values would become another sort of thing, as a number does as text."""
        both = {self.family, other.family}
        # An empty array's text would pass for a JSON object.
        is_read_alike = both <= _SPELT and (Family.TEXT in both or self.family is Family.OTHER)
        return len(both) == 1 or is_read_alike or any(both <= each for each in _RELATED)

    def can_take(self, column: Column, *, in_key: bool) -> bool:
        """Some values may not fit. No two keys may become one."""
        kind = column.masked_kind
        if in_key and (self.family in _NOT_IN_KEYS or self.compares_loosely):
            return False
        if self.alters_unseen and (column.mask or self.text != column.source_type):
            return False
        if kind in _CONVERSIONS:
            return self.family in {Family.TEXT, *_CONVERSIONS[kind]}
        # Text has many spellings of one number or date.
        return not in_key or self.family in (Family.TEXT, Family.BYTES, Family.UUID, Family.TIME)


def integer(text: str, bits: int, *, is_signed: bool = True) -> SqlType:
    bounds = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if is_signed else (0, 2**bits - 1)
    return SqlType(text, Family.INTEGER, bounds=bounds, unsized=text)
