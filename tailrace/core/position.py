from pydantic import BaseModel, ConfigDict

from tailrace.core.schema import Json


class Position(BaseModel):
    """A point between two transactions in a source's log."""

    model_config = ConfigDict(frozen=True)

    high: int
    low: int
    text: str
    """As the source's own tools print it."""
    native: Json = {}
    """Whatever else the source needs in order to resume here, such as the server's identity."""

    def reaches(self, other: "Position") -> bool:
        return (self.high, self.low) >= (other.high, other.low)
