"""Sets of transactions: MySQL's, and the last of each domain, which is how MariaDB names one."""

import re
import struct
from functools import lru_cache
from uuid import UUID

Gtid = tuple[str, int]
"""What numbers it, and its number: `uuid` or `uuid:tag` in MySQL, and `domain-server` in MariaDB."""

_MARIADB = re.compile(r"(\d{1,10}-\d{1,10})-(\d{1,20})", re.ASCII)
_SPAN = re.compile(r"(\d{1,19})(?:-(\d{1,19}))?", re.ASCII)
_TAG = re.compile(r"[a-z_][a-z0-9_]{0,31}")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def gtid_text(gtid: Gtid) -> str:
    source, number = gtid
    return f"{_before_number(source)}{number}"


@lru_cache(256)
def _before_number(source: str) -> str:
    return f"{source}{':' if _UUID.match(source) else '-'}"


class MysqlGtids:
    def __init__(self, text: str = "") -> None:
        """Raises ValueError."""
        self._spans: dict[str, list[list[int]]] = {}
        for item in filter(None, "".join(text.lower().split()).split(",")):
            uuid, *parts = item.split(":")
            if not (_UUID.fullmatch(uuid) and parts):
                raise ValueError("not a set of GTIDs")
            source = uuid
            for part in parts:
                if _TAG.fullmatch(part):
                    source = f"{uuid}:{part}"
                elif (span := _SPAN.fullmatch(part)) and 0 < int(span[1]) <= int(span[2] or span[1]) < 2**63:
                    self._add(source, int(span[1]), int(span[2] or span[1]))
                else:
                    raise ValueError("not a set of GTIDs")

    def __str__(self) -> str:
        def spelled(spans: list[list[int]]) -> str:
            return "".join(f":{first}" if first == last else f":{first}-{last}" for first, last in spans)

        return ",".join(source + spelled(spans) for source, spans in sorted(self._spans.items()))

    def add(self, gtid: Gtid) -> None:
        source, number = gtid
        if (spans := self._spans.get(source)) and spans[-1][1] + 1 == number:
            spans[-1][1] = number
        else:
            self._add(source, number, number)

    def add_logged(self, body: bytes) -> None:
        """The set at the head of each file."""
        is_tagged = body[7:8] == b"\1"
        count, at = int.from_bytes(body[1:7] if is_tagged else body[:8], "little"), 8
        try:
            for _ in range(count):
                source, at = str(UUID(bytes=body[at : at + 16])), at + 16
                if is_tagged:
                    end = at + 1 + body[at] // 2
                    source, at = f"{source}:{body[at + 1 : end].decode()}".rstrip(":"), end
                [spans], at = struct.unpack_from("<Q", body, at), at + 8
                for _ in range(spans):
                    (first, end), at = struct.unpack_from("<QQ", body, at), at + 16
                    self._add(source, first, end - 1)
        except (struct.error, IndexError):
            raise ValueError("a set of GTIDs ends too soon") from None

    def covers(self, other: "MysqlGtids") -> bool:
        return all(
            any(ours[0] <= first and last <= ours[1] for ours in self._spans.get(source, ()))
            for source, spans in other._spans.items()
            for first, last in spans
        )

    def meets(self, other: "MysqlGtids") -> bool:
        return any(
            ours[0] <= last and first <= ours[1]
            for source, spans in other._spans.items()
            for first, last in spans
            for ours in self._spans.get(source, ())
        )

    @property
    def has_tags(self) -> bool:
        return any(":" in source for source in self._spans)

    def encoded(self) -> bytes:
        count, parts = len(self._spans), []
        for source, spans in sorted(self._spans.items()):
            uuid, _, tag = source.partition(":")
            parts += [UUID(uuid).bytes, bytes([2 * len(tag)]) + tag.encode() if self.has_tags else b""]
            parts += [struct.pack("<Q", len(spans)), *(struct.pack("<QQ", first, last + 1) for first, last in spans)]
        return struct.pack("<Q", 1 | count << 8 | 1 << 56 if self.has_tags else count) + b"".join(parts)

    def _add(self, source: str, first: int, last: int) -> None:
        merged: list[list[int]] = []
        for span in sorted([*self._spans.get(source, ()), [first, last]]):
            if merged and span[0] <= merged[-1][1] + 1:
                merged[-1][1] = max(merged[-1][1], span[1])
            else:
                merged.append(span)
        self._spans[source] = merged


class MariadbGtids:
    def __init__(self, text: str = "") -> None:
        """Raises ValueError."""
        self._last = {gtid[0].partition("-")[0]: gtid for gtid in mariadb_gtids(text)}

    def __str__(self) -> str:
        return ",".join(f"{source}-{number}" for _, (source, number) in sorted(self._last.items()))

    def add(self, gtid: Gtid) -> None:
        self._last[gtid[0].partition("-")[0]] = gtid

    def add_logged(self, body: bytes) -> None:
        """Needless: the server gives the whole of it for any offset."""


def mariadb_gtids(text: str) -> list[Gtid]:
    matches = [_MARIADB.fullmatch(item) for item in "".join(text.split()).split(",") if item]
    if not all(matches):
        raise ValueError("not a list of GTIDs")
    return [(match[1], int(match[2])) for match in matches if match]


def parse_gtids(text: str, *, is_mariadb: bool) -> MysqlGtids | MariadbGtids:
    return MariadbGtids(text) if is_mariadb else MysqlGtids(text)
