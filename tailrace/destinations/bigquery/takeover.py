"""Going on with a table that Datastream has filled.

Datastream's sequences begin with each event's time, and ours with the generation. So a write of its for a later event
outranks all of ours until the next generation. A table is taken over only once Datastream has stopped, and is watched
afterwards, since a stream that is merely idle looks stopped.
"""

import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from google.cloud import bigquery

from tailrace.core.errors import COPY_AGAIN, ObjectError, Problem
from tailrace.core.phrases import duration
from tailrace.core.schema import Json
from tailrace.destinations.bigquery import creation
from tailrace.destinations.bigquery.errors import classified
from tailrace.destinations.bigquery.existing import fields_of
from tailrace.destinations.bigquery.names import DATASTREAM_COLUMN, METADATA_COLUMN, full_name, quoted
from tailrace.destinations.bigquery.queries import OverCapError, Queries, within_cap

_CODE = "datastream_still_writing"
_MARK = "taken_over"
_FIRST_SECONDS, _WATCHED_SECONDS = 60, 7 * 86_400
_QUERIES_AT_ONCE = 16
KEYLESS_TAKEN_OVER = Problem(
    code="takeover_without_key",
    message="It has no key, so a backfill would add every row a second time.",
    fix="Put it in backfill.exclude, or delete Datastream's table first.",
    severity="warning",
)


class Takeovers:
    def __init__(self, queries: Queries, quiet_seconds: int) -> None:
        self._queries = queries
        self._quiet_seconds = quiet_seconds
        self._looked_at: dict[str, float] = {}

    def marked(self, existing: bigquery.Table, placement: Json) -> Json:
        """The placement, with what Datastream has written so far. Raises ObjectError if it may write more."""
        fields, name = fields_of(existing), full_name(placement)
        if DATASTREAM_COLUMN not in fields:
            message = f"{name} has no {DATASTREAM_COLUMN}, so it is not Datastream's."
            fix = "Choose another table, or set this table's existing_rows."
            raise ObjectError(Problem(code="destination_table_unfit", message=message, fix=fix))
        with classified(), within_cap("The takeover"):
            newest = self._newest(placement, has_ours=METADATA_COLUMN in fields)
        age, needed = time.time() - newest / 1000, self._quiet_seconds + creation.staleness_of(existing)
        if age < needed:
            message = f"Datastream has written an event of {duration(max(age, 0))} ago to {name}, and may write more."
            fix = f"Pause its stream, and let it drain. If it has, try again in {duration(needed - age)}."
            raise ObjectError(Problem(code=_CODE, message=message, fix=fix))
        return placement | {_MARK: {"newest": newest, "at": time.time()}}

    def written_since(self, placements: Mapping[str, Json]) -> Iterator[tuple[str, Problem]]:
        """Each look is a query, so they come at ever longer intervals."""
        due = {name: each for name, each in placements.items() if _MARK in each and self._is_due(name, each[_MARK])}
        with ThreadPoolExecutor(_QUERIES_AT_ONCE) as pool:
            for name, is_written in zip(due, pool.map(self._is_written, due.values()), strict=True):
                self._looked_at[name] = time.time()
                if is_written:
                    message = f"Datastream has written to {full_name(due[name])} since it was taken over."
                    fix = "Its rows would outrank every later change. Pause its stream, and let it drain."
                    yield name, Problem(code=_CODE, message=message, fix=fix).then(COPY_AGAIN)

    def _is_due(self, name: str, mark: Json) -> bool:
        age, last_age = time.time() - mark["at"], self._looked_at.get(name, 0) - mark["at"]
        return bool(age < _WATCHED_SECONDS and (age < _FIRST_SECONDS or age > 2 * last_age))

    def _is_written(self, placement: Json) -> bool:
        with suppress(OverCapError), classified():
            return bool(self._newest(placement, has_ours=True) > placement[_MARK]["newest"])
        return False

    def _newest(self, placement: Json, *, has_ours: bool) -> int:
        theirs = f" WHERE `{METADATA_COLUMN}`.sequence IS NULL" if has_ours else ""
        query = f"SELECT MAX(`{DATASTREAM_COLUMN}`.source_timestamp) FROM {quoted(placement)}{theirs}"
        return int(next(iter(self._queries.read("takeover", query)))[0] or 0)
