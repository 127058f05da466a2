"""Each kind of value as text, and back. Hashes, raw rows and dead letters are made of these, so they never change."""

import base64
import json
import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from tailrace.core.batch import Values
from tailrace.core.schema import Kind

_TYPES = {
    Kind.BOOL: pa.bool_(),
    Kind.INT64: pa.int64(),
    Kind.FLOAT64: pa.float64(),
    Kind.BYTES: pa.binary(),
    Kind.DATE: pa.date32(),
    Kind.TIME: pa.time64("us"),
    Kind.DATETIME: pa.timestamp("us"),
    Kind.TIMESTAMP: pa.timestamp("us", "UTC"),
}
_INTERVAL = re.compile(r"-?\d{1,4}-(\d|1[01]) -?\d{1,6} -?\d{1,7}:[0-5]?\d:[0-5]?\d(\.\d{1,6})?", re.ASCII)


def arrow_type(kind: Kind) -> pa.DataType:
    return _TYPES.get(kind, pa.string())


def as_text(kind: Kind, values: Values) -> pa.Array:
    """A value that its kind could not hold is here too, as the source spelt it."""
    array = values.array
    if kind is Kind.BYTES:
        texts = pa.array([value and base64.b64encode(value) for value in array.to_pylist()], pa.string())
    elif kind is Kind.TIMESTAMP:
        texts = pc.binary_join_element_wise(array.view(pa.timestamp("us")).cast(pa.string()), "Z", "")
    else:
        texts = array.cast(pa.string())
    return texts if values.unconverted is None else pc.coalesce(texts, values.unconverted)


def as_key_text(kind: Kind, values: Values) -> pa.Array:
    """Equal exactly when the values are."""
    texts = as_text(kind, values)
    return in_shortest_form(texts) if kind is Kind.DECIMAL else texts


def in_shortest_form(decimals: pa.Array) -> pa.Array:
    """With no trailing zeros, and no sign on a zero, which some sources keep and no destination does."""
    short = pc.if_else(pc.match_substring(decimals, "."), pc.ascii_rtrim(pc.ascii_rtrim(decimals, "0"), "."), decimals)
    is_minus_zero = pc.equal(short, "-0")
    return pc.if_else(is_minus_zero, "0", short) if is_minus_zero.true_count else short


def from_text(kind: Kind, texts: list[str | None]) -> pa.Array:
    """Raises ValueError. A timestamp with no zone is in UTC."""
    if kind is Kind.BYTES:
        return pa.array([text and base64.b64decode(text, validate=True) for text in texts], pa.binary())
    array = pa.array(texts, pa.string())
    if kind is Kind.TIME:
        # Arrow parses a time only as part of a timestamp.
        array = pc.binary_join_element_wise("1970-01-01", array, " ").cast(pa.timestamp("us"))
    if kind is Kind.TIMESTAMP and not pc.any(pc.match_substring_regex(array, r"[ T].*[Z+-]")).as_py():
        array = array.cast(pa.timestamp("us"))
    if kind is Kind.DECIMAL and pc.match_substring_regex(array, r"^-?\d+(\.\d+)?$").false_count:
        raise ValueError("not a plain decimal")
    return array.cast(arrow_type(kind))


def from_users_text(kind: Kind, text: str | None) -> pa.Scalar:
    """Also checks the kinds that stay text, which `from_text` takes on trust."""
    if text is not None and kind is Kind.INTERVAL and not _INTERVAL.fullmatch(text):
        raise ValueError("not an interval")
    if text is not None and kind is Kind.JSON:
        try:
            json.dumps(json.loads(text), allow_nan=False)
        except RecursionError:
            raise ValueError("nested too deep") from None
    return from_text(kind, [text])[0]


def one_by_one(read: Callable[[str], str], texts: pa.Array) -> Values:
    """A text for which `read` raises ValueError is left unconverted."""

    def attempt(text: str | None) -> str | None:
        try:
            return None if text is None else read(text)
        except ValueError:
            return None

    converted = pa.array([attempt(text) for text in texts.to_pylist()], pa.string())
    if converted.null_count == texts.null_count:
        return Values(converted)
    return Values(converted, pc.if_else(converted.is_valid(), None, texts))
