"""Which BigQuery type holds each column."""

from tailrace.core.schema import Column, Kind

BIGNUMERIC_DIGITS = 38
_REFUSED_IN_KEYS = {Kind.FLOAT64, Kind.TIME, Kind.INTERVAL, Kind.JSON}


def _decimal_type(column: Column) -> str | None:
    if column.precision is None:
        return "BIGNUMERIC"
    scale = column.scale or 0
    whole_digits = column.precision - scale
    if whole_digits <= 29 and scale <= 9:
        return "NUMERIC"
    return "BIGNUMERIC" if max(whole_digits, scale) <= BIGNUMERIC_DIGITS else None


def stored_kind(column: Column, *, in_key: bool) -> Kind:
    too_wide = column.kind is Kind.DECIMAL and _decimal_type(column) is None
    return Kind.STRING if too_wide or (in_key and column.kind in _REFUSED_IN_KEYS) else column.kind


def bigquery_type(column: Column) -> str:
    return (_decimal_type(column) or "STRING") if column.kind is Kind.DECIMAL else column.kind.name
