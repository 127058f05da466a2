"""Reads a table's copy into rows that compare with the source's, sharing no code with Tailrace.

The copy is read by a query, through BigQuery's REST API. A value that the column's BigQuery type cannot hold must be
NULL, with its exact text in `_tailrace.unconverted`; one that it can hold must not be.
"""

import base64
import json
import re
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal, localcontext

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Unconverted:
    text: str


def describe(missing, extra):
    summary = f"{len(missing)} rows missing, {len(extra)} extra"
    for row in missing[:1]:
        for copy in (copy for copy in extra if copy[0] == row[0]):
            return f"{summary}; for {row[0]!r}: {[pair for pair in zip(row, copy, strict=True) if pair[0] != pair[1]]}"
    return f"{summary}; missing {missing[:3]!r:.1000}, extra {extra[:3]!r:.1000}"


def expected(read, text, *more):
    try:
        return None if text is None else read(text, *more)
    except ValueError:
        return Unconverted(text)


def _decimal(text):
    with localcontext(prec=200_000):
        scaled = Decimal(text).scaleb(38)
        if not scaled.is_finite() or scaled != scaled.to_integral_value() or abs(scaled) >= 2**255:
            raise ValueError
    return Decimal(text)


def json_number(text):
    number = Decimal(text)
    is_64_bit_integer = re.fullmatch(r"-?\d+", text) and -(2**63) <= number < 2**64
    if not is_64_bit_integer and Decimal(repr(float(text))) != number:
        raise ValueError
    return number


def _members(pairs):
    if len(dict(pairs)) != len(pairs):
        raise ValueError
    return dict(pairs)


def exact_json(text):
    return json.loads(text, parse_int=json_number, parse_float=json_number, object_pairs_hook=_members)


def frozen(value):
    """Hashable, and such that true is not 1 and JSON's null is not NULL."""
    if isinstance(value, dict):
        return "object", frozenset((name, frozen(inner)) for name, inner in value.items())
    if isinstance(value, list):
        return "array", tuple(map(frozen, value))
    return type(value).__name__, value.encode() if isinstance(value, str) else value


def _float(text):
    return repr(float(text))


FROM_TEXT = {
    "STRING": str,
    "INTEGER": int,
    "FLOAT": _float,
    "NUMERIC": _decimal,
    "BIGNUMERIC": _decimal,
    "DATE": date.fromisoformat,
    "TIME": time.fromisoformat,
    "DATETIME": datetime.fromisoformat,
}


def _bigquery_interval(text):
    sign, years, months, days, time_sign, hours, minutes, seconds = re.fullmatch(
        r"(-?)(\d+)-(\d+) (-?\d+) (-?)(\d+):(\d+):([\d.]+)", text
    ).groups()
    micros = (int(hours) * 60 + int(minutes)) * 60_000_000 + int(Decimal(seconds) * 1_000_000)
    return int(f"{sign}{int(years) * 12 + int(months)}"), int(days), int(f"{time_sign}{micros}")


_FROM_BIGQUERY = {
    **FROM_TEXT,
    "BOOLEAN": {"true": True, "false": False}.__getitem__,
    "BYTES": base64.b64decode,
    "TIMESTAMP": lambda micros: (_EPOCH + timedelta(microseconds=int(micros))).replace(tzinfo=None),
    "INTERVAL": _bigquery_interval,
    "JSON": lambda text: frozen(json.loads(text, parse_int=Decimal, parse_float=Decimal)),
}


class Copy:
    def __init__(self, bigquery, item, suffix=""):
        """`suffix` names a view beside the table."""
        table = item["destination_table"]
        queries = f"/bigquery/v2/projects/{table.partition('.')[0]}/queries"
        request = {"query": f"SELECT * FROM `{table}{suffix}`", "useLegacySql": False, "maxResults": 0}
        result = bigquery.post(queries, json=request).raise_for_status().json()
        self._bigquery, self._url = bigquery, f"{queries}/{result['jobReference']['jobId']}"
        self._fields = {field["name"]: field for field in result["schema"]["fields"]}
        self._names = item["columns"]

    def type_of(self, column):
        return self._fields[self._names[column]]["type"]

    def rows(self, columns, readers=None):
        """Both go by the source's names. `readers` are for columns whose text has more than one spelling."""
        names, places = [self._names[column] for column in columns], list(self._fields)
        assert len(set(names)) == len(columns)
        chosen = [(readers or {}).get(column) or _FROM_BIGQUERY[self.type_of(column)] for column in columns]
        return Counter(self._rows(list(zip(names, map(places.index, names), chosen, strict=True))))

    def _rows(self, readers):
        metadata_place = list(self._fields).index("_tailrace")
        unconverted_place = [field["name"] for field in self._fields["_tailrace"]["fields"]].index("unconverted")
        parameters = {"formatOptions.useInt64Timestamp": "true"}
        while True:
            page = self._bigquery.get(self._url, params=parameters).raise_for_status().json()
            for row in page.get("rows", []):
                cells = [cell["v"] for cell in row["f"]]
                set_aside = json.loads(cells[metadata_place]["f"][unconverted_place]["v"] or "{}")
                yield tuple(
                    read(cells[place])
                    if cells[place] is not None
                    else (Unconverted(set_aside[name]) if name in set_aside else None)
                    for name, place, read in readers
                )
            if "pageToken" not in page:
                return
            parameters["pageToken"] = page["pageToken"]
