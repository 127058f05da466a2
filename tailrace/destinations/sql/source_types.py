import re

from tailrace.core.schema import Column

_SIZES = re.compile(r"\((\d+)(,-?\d+)?\)")


def declared(column: Column) -> tuple[str, int | None]:
    """Its type at the source: the name with no sizes, and the first of those."""
    sizes = _SIZES.search(column.source_type)
    return _SIZES.sub("", column.source_type), int(sizes[1]) if sizes else None
