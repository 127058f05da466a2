"""Which tables and columns a stream copies."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from glob import escape

_QUOTED = r'"(?:[^"]|"")+"'
_PATTERN = re.compile(rf'({_QUOTED}|[^."]+)\.({_QUOTED}|[^"]+)')


class TablePattern:
    """`namespace.table`, where `*` matches anything and a double-quoted part is literal."""

    def __init__(self, text: str) -> None:
        parts = _PATTERN.fullmatch(text)
        if parts is None:
            raise ValueError(f"{text!r} is not of the form schema.table; write public.orders or public.*")
        if not parts[2].startswith('"') and re.search(r"[,;\s].*\.", parts[2]):
            raise ValueError(f"{text!r} looks like several tables; give each on its own, or double-quote its name")
        self.text = text
        self._namespace, self._table = (_as_glob(part) for part in parts.groups())

    def matches(self, namespace: str, table: str) -> bool:
        return fnmatchcase(namespace, self._namespace) and fnmatchcase(table, self._table)

    def names(self, object_name: str) -> bool:
        parts = _PATTERN.fullmatch(object_name)
        return parts is not None and self.matches(*(_unquoted(part) for part in parts.groups()))


def _unquoted(part: str) -> str:
    return part[1:-1].replace('""', '"') if part.startswith('"') else part


def _as_glob(part: str) -> str:
    if part.startswith('"'):
        return escape(_unquoted(part))
    return "*".join(escape(piece) for piece in part.split("*"))


class Selection:
    def __init__(
        self,
        include: Sequence[str] = ("*.*",),
        exclude: Sequence[str] = (),
        excluded_columns: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.include = [TablePattern(text) for text in include]
        self.exclude = [TablePattern(text) for text in exclude]
        self.excluded_columns = {name: set(columns) for name, columns in (excluded_columns or {}).items()}

    def has_object(self, name: str) -> bool:
        return any(pattern.names(name) for pattern in self.include) and not any(
            pattern.names(name) for pattern in self.exclude
        )

    def has_table(self, namespace: str, table: str) -> bool:
        return any(pattern.matches(namespace, table) for pattern in self.include) and not any(
            pattern.matches(namespace, table) for pattern in self.exclude
        )
