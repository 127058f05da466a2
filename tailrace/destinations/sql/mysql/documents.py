"""JSON for MySQL, whose parser rounds long numbers: about one double in fifteen comes back as its neighbour.

A number in a statement is read exactly, so those that the parser may not keep are put into the document as such.
"""

import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tailrace.core.json_text import survives_as_json_number

# It is exact with up to 15 digits and no exponent. This also matches inside strings, which only costs time.
_DOUBTFUL = r"(^|[\[,:\s])-?([\d.]{17}|[\d.]+[eE])"
_DEEPEST = 100
_MOST_DIGITS, _MOST_PLACES = 65, 30


class _Number(str):
    pass


def unfit(texts: pa.Array) -> pa.Array | None:
    may_be_deep = pc.greater(pc.add(pc.count_substring(texts, "["), pc.count_substring(texts, "{")), _DEEPEST - 1)
    doubtful = pc.or_(pc.match_substring_regex(texts, _DOUBTFUL), may_be_deep).fill_null(False)
    if not doubtful.true_count:
        return None
    return pc.replace_with_mask(doubtful, doubtful, pa.array(map(_is_unfit, texts.filter(doubtful).to_pylist())))


def expressions(texts: pa.Array, quoted: pa.Array, literal: Callable[[str], str]) -> pa.Array:
    def expression(text: str) -> str:
        exact = "".join(f", {literal(path)}, {number}" for path, number in _long_numbers(_parsed(text), "$", 1))
        return f"JSON_REPLACE({literal(text)}{exact})" if exact else literal(text)

    doubtful = pc.match_substring_regex(texts, _DOUBTFUL).fill_null(False)
    if not doubtful.true_count:
        return quoted
    return pc.replace_with_mask(quoted, doubtful, pa.array(map(expression, texts.filter(doubtful).to_pylist())))


def _is_unfit(text: str) -> bool:
    try:
        list(_long_numbers(_parsed(text), "$", 1))
    except (ValueError, ArithmeticError, RecursionError):
        return True
    return False


def _parsed(text: str) -> Any:
    return json.loads(text, parse_int=_Number, parse_float=_Number)


def _long_numbers(value: Any, path: str, depth: int) -> Iterator[tuple[str, str]]:
    """Each one's path and its literal. Raises ValueError for a document that MySQL cannot hold."""
    if depth > _DEEPEST:
        raise ValueError("nested too deeply")
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _long_numbers(inner, f"{path}.{json.dumps(name, ensure_ascii=False)}", depth + 1)
    elif isinstance(value, list):
        for place, inner in enumerate(value):
            yield from _long_numbers(inner, f"{path}[{place}]", depth + 1)
    elif isinstance(value, _Number) and re.match(_DOUBTFUL, value):
        if value.lstrip("-").isdigit() and -(2**63) <= int(value) < 2**64:
            return
        yield path, f"{float(value):.17e}" if survives_as_json_number(value) else _decimal(Decimal(value))


def _decimal(number: Decimal) -> str:
    _, digits, exponent = number.as_tuple()
    places = max(0, -int(exponent))
    if places > _MOST_PLACES or len(digits) + max(0, int(exponent)) > _MOST_DIGITS:
        raise ValueError("too many digits")
    return f"{number:f}"
