from decimal import Decimal, InvalidOperation

_SMALLEST_INTEGER = -(2**63)
_LARGEST_INTEGER = 2**64 - 1


def survives_as_json_number(text: str) -> bool:
    """Whether a reader that keeps 64-bit integers and doubles gives this number back unchanged."""
    is_integer = len(text) <= 20 and text.lstrip("-").isdigit()
    if is_integer and _SMALLEST_INTEGER <= int(text) <= _LARGEST_INTEGER:
        return True
    try:
        return Decimal(repr(float(text))) == Decimal(text)
    except InvalidOperation:
        return False
