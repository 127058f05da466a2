"""Spatial values as well-known text. The server stores a reference system's id, and then well-known binary."""

import struct

from tailrace.sources.mysql.types import SHAPES

_POINT, _LINE, _POLYGON, _COLLECTION = 1, 2, 3, 7
_DEEPEST = 100


def well_known_text(stored: bytes) -> str:
    """Longitude comes first, whatever the reference system says. Raises ValueError."""
    reader = _Reader(stored)
    try:
        system = reader.number()
        name, body = reader.shape(0)
    except struct.error:
        raise ValueError("a spatial value ends too soon") from None
    if reader.at != len(stored):
        raise ValueError("a spatial value has bytes to spare")
    return f"SRID={system};{name}{body}" if system else f"{name}{body}"


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.at = 0
        self._data = data
        self._order = "<"

    def number(self) -> int:
        return int(self._take("I")[0])

    def shape(self, depth: int) -> tuple[str, str]:
        self._order = "<" if self._take("B")[0] else ">"
        kind = self.number()
        if not _POINT <= kind <= _COLLECTION or depth > _DEEPEST:
            raise ValueError("a spatial value is of an unknown shape")
        if kind == _POINT:
            parts = [self._point()]
        elif kind == _LINE:
            parts = self._points()
        elif kind == _POLYGON:
            parts = [f"({','.join(self._points())})" for _ in range(self.number())]
        else:
            members = [self.shape(depth + 1) for _ in range(self.number())]
            parts = [name + body if kind == _COLLECTION else body for name, body in members]
        return SHAPES[kind - 1].upper(), f"({','.join(parts)})" if parts else " EMPTY"

    def _points(self) -> list[str]:
        return [self._point() for _ in range(self.number())]

    def _point(self) -> str:
        return " ".join(repr(each).removesuffix(".0") for each in self._take("dd"))

    def _take(self, layout: str) -> tuple[float, ...]:
        found = struct.unpack_from(self._order + layout, self._data, self.at)
        self.at += struct.calcsize(self._order + layout)
        return found
