"""PostgreSQL's array text as JSON."""

import json
import math
import re
from collections.abc import Callable

from tailrace.core.json_text import survives_as_json_number
from tailrace.core.schema import Kind

_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _float(text: str) -> str:
    number = float(text)
    return repr(number) if math.isfinite(number) else _string(text)


def _decimal(text: str) -> str:
    return text if text[-1].isdigit() and survives_as_json_number(text) else _string(text)


_ELEMENTS: dict[Kind, Callable[[str], str]] = {
    Kind.BOOL: lambda text: "true" if text == "t" else "false",
    Kind.INT64: str,
    Kind.FLOAT64: _float,
    Kind.DECIMAL: _decimal,
    Kind.JSON: str,
}


def array_reader(element: Kind, delimiter: str) -> Callable[[str], str]:
    """Returns a function from an array's text to JSON. Dimensions nest; subscript bounds are dropped."""
    render = _ELEMENTS.get(element, _string)
    punctuation = {"{": "[", "}": "]", delimiter: ",", "NULL": "null"}
    token = re.compile(rf'"((?:[^"\\]++|\\.)*+)"|[^{{}}"{re.escape(delimiter)}]+|.', re.DOTALL)

    def translate(match: re.Match[str]) -> str:
        quoted = match[1]
        if quoted is not None:
            return render(_ESCAPE.sub(r"\1", quoted))
        return punctuation.get(match[0]) or render(match[0])

    # Unusual bounds come first, as in "[0:1]={7,8}".
    return lambda text: token.sub(translate, text[text.index("{") :])
