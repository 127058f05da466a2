"""Finds the tables that someone has dropped, replaced or claimed, without waiting for a write to fail."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from tailrace.core.errors import ObjectError, Problem
from tailrace.core.schema import Json
from tailrace.destinations.sql.records import Record, Records
from tailrace.destinations.sql.tables import Tables


def lost_tables(tables: Tables, placements: Mapping[str, Json]) -> Iterator[tuple[str, Problem]]:
    for schema, placed, records in _by_schema(tables, placements):
        markers = tables.session.markers(schema, [placement["table"] for placement in placed.values()])
        ours = {each.id: each for each in records if each.stream_id == tables.stream.id and not each.expires_at}
        for name, placement in placed.items():
            record, marker = ours.get(placement["id"]), markers.get(placement["table"])
            if (
                record
                and placement["table"] in markers
                and (marker and marker.table_id) == (record.id if record.is_marked else None)
            ):
                continue
            try:
                tables.get(placement)
            except ObjectError as error:
                yield name, error.problem


def last_generations(tables: Tables, placements: Mapping[str, Json]) -> Iterator[tuple[str, int]]:
    for _, placed, records in _by_schema(tables, placements):
        last = {each.table_name: each.generation for each in sorted(records, key=lambda each: each.generation)}
        yield from ((name, last[each["table"]]) for name, each in placed.items() if each["table"] in last)


def _by_schema(tables: Tables, placements: Mapping[str, Json]) -> Iterator[tuple[str, dict[str, Json], list[Record]]]:
    by_schema: dict[str, dict[str, Json]] = defaultdict(dict)
    for name, placement in placements.items():
        by_schema[placement["schema"]][name] = placement
    for schema, placed in by_schema.items():
        yield schema, placed, Records(tables.session, schema).where("TRUE")
