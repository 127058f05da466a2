"""An array, which a batch holds as JSON, as Datastream's record that nests itself."""

import json
import re
from collections.abc import Callable, Iterator
from io import BytesIO
from typing import Any

import fastavro

from tailrace.core.datastream.dialect import Unified
from tailrace.core.schema import Json
from tailrace.destinations.files.shape import Field, avro_type

_AS_TEXT = json.JSONDecoder(parse_int=str, parse_float=str)
_SEPARATOR = re.compile(r"\s*[\[,]\s*")


def _integer(bits: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not -(2 ** (bits - 1)) <= int(text) < 2 ** (bits - 1):
            raise ValueError("too large")
        return int(text)

    return read


_ELEMENTS: dict[Unified, Callable[[Any], Any]] = {
    Unified.INTEGER: _integer(32),
    Unified.LONG: _integer(64),
    Unified.FLOAT: float,
    Unified.DOUBLE: float,
}


def array_encoder(field: Field) -> Callable[[str], bytes]:
    """The result raises ValueError for what is no such array."""
    schema, unified = fastavro.parse_schema(avro_type(field, set())), field.type.unified
    read = _ELEMENTS.get(unified, lambda value: value)

    def nested(item: Any) -> Json:
        if isinstance(item, list):
            return {"nestedArray": list(map(nested, item)), "elementValue": None}
        return {"nestedArray": None, "elementValue": None if item is None else read(item)}

    def encode(text: str) -> bytes:
        try:
            items, out = list(_documents(text)) if unified is Unified.JSON else _AS_TEXT.decode(text), BytesIO()
            fastavro.schemaless_writer(out, schema, nested(items))
        except (TypeError, RecursionError):
            raise ValueError("no such array") from None
        return out.getvalue()

    return encode


def _documents(text: str) -> Iterator[str | None]:
    """Each as it is spelt. A further dimension looks like a document that is an array, and is written as one."""
    if not text.startswith("["):
        raise ValueError("not an array")
    at = 0
    while (separator := _SEPARATOR.match(text, at)) and text[separator.end()] != "]":
        value, at = _AS_TEXT.raw_decode(text, separator.end())
        yield None if value is None else text[separator.end() : at]
