"""BigQuery's scalar values: their literal formats and their ranges.

Each parser raises ValueError for what BigQuery refuses. Dates are days, and times microseconds, from 1970.
"""

import decimal
import re
from datetime import date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tailrace.sandbox.bigquery.schema import Field

_SECOND = 1_000_000
_HOUR = 3600 * _SECOND
_DAY = 24 * _HOUR
_EPOCH = datetime(1970, 1, 1)
_EPOCH_ORDINAL = _EPOCH.toordinal()
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896
_FIRST_MOMENT, _LAST_MOMENT = _FIRST_DAY * _DAY, (_LAST_DAY + 1) * _DAY - 1

_DATE_FORMAT = r"(\d{4})-(\d\d?)-(\d\d?)"
_TIME_FORMAT = r"(\d\d?):(\d\d?):(\d\d?)(?:\.(\d{1,6}))?"
_DATE = re.compile(_DATE_FORMAT, re.ASCII)
_TIME = re.compile(_TIME_FORMAT, re.ASCII)
_DATETIME = re.compile(f"{_DATE_FORMAT}(?:[ Tt]{_TIME_FORMAT})?", re.ASCII)
_OFFSET = re.compile(r"([+-])(\d\d?)(?::?(\d\d))?", re.ASCII)
_INTERVAL = re.compile(
    r"(?:([+-]?)(\d+)-(\d+)(?: |\Z))?(?:([+-]?\d+)(?: |\Z))?(?:([+-]?)(\d+):(\d+):(\d+)(?:\.(\d{1,6}))?)?",
    re.ASCII,
)
_DECIMAL = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,9})?\s*", re.ASCII)
_PLAIN_NUMERIC = re.compile(r"-?\d{1,29}(\.\d{1,9})?", re.ASCII)
_WIDE = decimal.Context(prec=100, rounding=decimal.ROUND_HALF_UP)
DECIMAL_SCALES = {"NUMERIC": 9, "BIGNUMERIC": 38}
_DECIMAL_UNITS = {"NUMERIC": range(1 - 10**38, 10**38), "BIGNUMERIC": range(-(2**255), 2**255)}


class Interval(NamedTuple):
    months: int
    days: int
    microseconds: int

    @property
    def seconds(self) -> float:
        return (self.months * 30 + self.days) * 86_400 + self.microseconds / _SECOND

    def __str__(self) -> str:
        years, months = divmod(abs(self.months), 12)
        seconds, fraction = divmod(abs(self.microseconds), _SECOND)
        clock = f"{seconds // 3600}:{seconds // 60 % 60}:{seconds % 60}" + f".{fraction:06}".rstrip("0")
        calendar_sign, clock_sign = "-" * (self.months < 0), "-" * (self.microseconds < 0)
        return f"{calendar_sign}{years}-{months} {self.days} {clock_sign}{clock.rstrip('.')}"


def check_date(days: int) -> int:
    if not _FIRST_DAY <= days <= _LAST_DAY:
        raise ValueError(f"day {days} is outside 0001-01-01 to 9999-12-31")
    return days


def check_timestamp(microseconds: int) -> int:
    if not _FIRST_MOMENT <= microseconds <= _LAST_MOMENT:
        raise ValueError(f"microsecond {microseconds} is outside the years 1 to 9999")
    return microseconds


def parse_date(text: str) -> int:
    year, month, day = _groups(_DATE, text)
    return _days(int(year), int(month), int(day))


def parse_time(text: str) -> int:
    hour, minute, second, fraction = _groups(_TIME, text)
    return _time_of_day(int(hour), int(minute), int(second), int(fraction.ljust(6, "0")))


def parse_datetime(text: str) -> int:
    *whole, fraction = _groups(_DATETIME, text)
    year, month, day, hour, minute, second = map(int, whole)
    return _days(year, month, day) * _DAY + _time_of_day(hour, minute, second, int(fraction.ljust(6, "0")))


def parse_timestamp(text: str) -> int:
    match = _DATETIME.match(text)
    local = parse_datetime(match[0] if match else text)
    zone = text[match.end() if match else 0 :].strip()
    if zone.upper() in ("", "Z", "UTC"):
        return local
    if offset := _OFFSET.fullmatch(zone):
        minutes = int(offset[2]) * 60 + int(offset[3] or 0)
        return check_timestamp(local - _signed(offset[1], minutes) * 60 * _SECOND)
    try:
        shift = ZoneInfo(zone).utcoffset(_EPOCH + timedelta(microseconds=local))
    except KeyError:
        raise ValueError(f"unknown time zone {zone!r}") from None
    return check_timestamp(local - (shift or timedelta()) // timedelta(microseconds=1))


def unpack_time(packed: int) -> int:
    """From the high bits down: hour, 6 bits of minute, 6 of second and 20 of microsecond."""
    return _time_of_day(packed >> 32, packed >> 26 & 63, packed >> 20 & 63, packed & 0xFFFFF)


def unpack_datetime(packed: int) -> int:
    """From the high bits down: year, 4 bits of month, 5 of day and a packed time of 37."""
    days = _days(packed >> 46, packed >> 42 & 15, packed >> 37 & 31)
    return days * _DAY + unpack_time(packed & (1 << 37) - 1)


def parse_interval(text: str) -> Interval:
    if not text or text.endswith(" ") or text.lstrip("+-").isdigit():
        raise ValueError(f"cannot parse {text[:100]!r}")
    sign, years, months, days, clock_sign, hours, minutes, seconds, fraction = _groups(_INTERVAL, text)
    clock = (int(hours) * 3600 + int(minutes) * 60 + int(seconds)) * _SECOND + int(fraction.ljust(6, "0"))
    return interval(_signed(sign, int(years) * 12 + int(months)), int(days), _signed(clock_sign, clock))


def interval(months: int, days: int, microseconds: int) -> Interval:
    if abs(months) > 120_000 or abs(days) > 3_660_000 or abs(microseconds) > 87_840_000 * _HOUR:
        raise ValueError("a part of the interval is longer than 10,000 years")
    return Interval(months, days, microseconds)


def parse_decimal(text: str) -> decimal.Decimal:
    _groups(_DECIMAL, text)
    return decimal.Decimal(text)


def fit_decimal(number: decimal.Decimal, field: Field) -> str:
    """The number as the column holds it, rounded half away from zero, in its shortest plain form."""
    if not number.is_finite() or (number and number.adjusted() > 39):
        raise ValueError(f"{number} is out of range")
    type_scale = DECIMAL_SCALES[field.type]
    scale = type_scale if field.precision is None else field.scale or 0
    rounded = number.quantize(decimal.Decimal(1).scaleb(-scale), context=_WIDE)
    if int(rounded.scaleb(type_scale, _WIDE)) not in _DECIMAL_UNITS[field.type]:
        raise ValueError(f"{number} is out of range")
    if field.precision is not None and rounded.copy_abs() >= 10 ** (field.precision - scale):
        raise ValueError(f"{number} is out of range for {field.type}({field.precision}, {scale})")
    return f"{rounded.normalize(_WIDE):f}" if rounded else "0"


def fit_decimal_text(text: str, field: Field) -> str:
    """As `fit_decimal`, but a NUMERIC with a tenth decimal is refused rather than rounded."""
    if field.type == "BIGNUMERIC":
        return fit_decimal(parse_decimal(text), field)
    if field.precision is None and _PLAIN_NUMERIC.fullmatch(text):
        return text
    number = parse_decimal(text)
    if decimal.Decimal(fit_decimal(number, Field(field.name, field.type))) != number:
        raise ValueError(f"{text[:100]} has more than 9 decimals")
    return fit_decimal(number, field)


def decimal_from_bytes(data: bytes, field: Field) -> str:
    if not 0 < len(data) <= (16 if field.type == "NUMERIC" else 32):
        raise ValueError(f"{len(data)} bytes do not encode a {field.type}")
    units = decimal.Decimal(int.from_bytes(data, "little", signed=True))
    return fit_decimal(units.scaleb(-DECIMAL_SCALES[field.type], _WIDE), field)


def bignumeric_order(text: str) -> str:
    """Hex digits that sort as the number does."""
    return f"{int(decimal.Decimal(text).scaleb(38, _WIDE)) + 2**255:064x}"


def _groups(pattern: re.Pattern[str], text: str) -> tuple[str, ...]:
    match = pattern.fullmatch(text)
    if match is None:
        raise ValueError(f"cannot parse {text[:100]!r}")
    return match.groups("0")


def _signed(sign: str, magnitude: int) -> int:
    return -magnitude if sign == "-" else magnitude


def _days(year: int, month: int, day: int) -> int:
    return date(year, month, day).toordinal() - _EPOCH_ORDINAL


def _time_of_day(hour: int, minute: int, second: int, microsecond: int) -> int:
    if not (0 <= hour < 24 and minute < 60 and second < 60 and microsecond < _SECOND):
        raise ValueError(f"{hour}:{minute}:{second}.{microsecond:06} is not a time of day")
    return (hour * 3600 + minute * 60 + second) * _SECOND + microsecond
