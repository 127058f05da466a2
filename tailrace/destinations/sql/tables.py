"""Finds, makes, claims and widens tables. A table has one writer, which its record names.

MySQL commits each definition by itself, so every step here can be repeated after a crash: a record is written before
its table is made, and counts only once a table bears its marker.
"""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tailrace.core.destination import TABLE_DELETED
from tailrace.core.errors import ObjectError, Problem
from tailrace.core.failpoints import Failpoint, failpoint
from tailrace.core.identity import StreamIdentity
from tailrace.core.schema import Json
from tailrace.core.sequence import next_generation
from tailrace.destinations.sql import existing
from tailrace.destinations.sql.catalog import Description, Marker
from tailrace.destinations.sql.errors import table_missing, table_replaced
from tailrace.destinations.sql.layout import Layout
from tailrace.destinations.sql.names import RECORDS, SEQUENCE, full_name
from tailrace.destinations.sql.records import Record, Records
from tailrace.destinations.sql.session import Session

OLD_ROWS_SECONDS = 7 * 86_400


@dataclass(frozen=True)
class Found:
    described: Description
    record: Record | None
    """None for a table that no stream has claimed."""


class Tables:
    def __init__(self, session: Session, stream: StreamIdentity) -> None:
        self.session = session
        self.stream = stream

    def records(self, placement: Json) -> Records:
        return Records(self.session, placement["schema"])

    def find(self, placement: Json) -> Found | None:
        """The placement's own table, or else whichever has its name."""
        records = self.records(placement).named(placement["table"])
        for record in records:
            if record.id == placement.get("id") and record.other_name and not record.expires_at:
                described = self.session.describe(placement["schema"], record.other_name)
                if described and described.table_id == record.id:
                    return Found(described, record)
        return self.named(placement, records)

    def named(self, placement: Json, records: Sequence[Record]) -> Found | None:
        if (described := self.session.describe(placement["schema"], placement["table"])) is None:
            return None
        marked = [record for record in records if record.id == described.table_id]
        unmarked = [record for record in records if not (record.is_marked or record.expires_at)]
        return Found(described, next(iter(marked + unmarked), None))

    def get(self, placement: Json) -> tuple[Description, Record]:
        """Raises unless it is still the table that was claimed, and still this stream's."""
        found = self.find(placement)
        if found and (found.record is None or found.record.stream_id != self.stream.id):
            raise table_replaced(full_name(placement))
        # One of ours under another id is from a rebuild or a claim that this placement has not heard of.
        if not (found and found.record and found.record.id == placement["id"]) or found.record.expires_at:
            raise table_missing(full_name(placement))
        return found.described, found.record

    def taken(self, found: Found) -> Problem | None:
        record, dialect = found.record, self.session.dialect
        if record is None or record.stream_id in (None, self.stream.id):
            return None
        return Problem(
            code="destination_table_taken",
            message=f"{found.described.schema}.{record.table_name} is written by another stream, {record.stream_name}.",
            fix="Choose another table. If that stream is gone, run this in the destination.",
            sql=f"UPDATE {dialect.name(found.described.schema, RECORDS)} SET stream_id = NULL "
            f"WHERE id = {dialect.literal(record.id)};",
        )

    def problem(self, found: Found | None, layout: Layout) -> Problem | None:
        if mistake := layout.mistake():
            return mistake
        if found:
            return self.taken(found) or existing.shape_problem(found.described, layout)
        if layout.target.creates_table:
            return None
        return Problem(
            code=TABLE_DELETED,
            message=f"{full_name(layout.placement)} does not exist, and table_policy is {layout.target.table_policy}.",
            fix="Create it, or change the policy.",
            sql=self._creation(layout, layout.placement["table"], None)[0] + ";",
        )

    def claim(self, layout: Layout, above: int | None) -> tuple[int, Json]:
        placement, records = layout.placement, self.records(layout.placement)
        with self.session.defining(placement["schema"]):
            if problem := self.problem(found := self.find(placement), layout):
                raise ObjectError(problem)
            records.make_tables()
            generation = self._above_all(placement, above)
            record = self._take_over(found, layout, generation) if found else self.create(layout, generation)
            if found is None or found.record is None:
                records.expire_others(record, OLD_ROWS_SECONDS)
            described, _ = self.get(placement | {"id": record.id})
        settled = {
            slot.column.name: field.type.text
            for slot, field in existing.paired(described, layout)
            if field and not slot.is_own
        }
        return generation, placement | {"id": record.id, "types": settled}

    def create(self, layout: Layout, generation: int, other_name: str | None = None) -> Record:
        record = replace(self._new_record(layout.placement, generation), other_name=other_name, is_created=1)
        self.records(layout.placement).add(record)
        failpoint(Failpoint.BEFORE_TABLE_UPDATE)
        self.session.rows(*self._creation(layout, other_name or record.table_name, Marker(record.id, self.stream.id)))
        return record

    def next_generation(self, placement: Json, above: int) -> int:
        _, record = self.get(placement)
        self.records(placement).update(record.id, generation=(generation := self._above_all(placement, above)))
        return generation

    def make_ready(self, layout: Layout, note_lost: Callable[[Sequence[str]], None]) -> tuple[Description, Record]:
        """Makes sure that the table is still ours, and puts back the columns that someone has dropped."""
        described, record = self.get(layout.placement)
        if existing.missing_slots(described, layout):
            with self.session.defining(described.schema):
                described, record = self.get(layout.placement)
                if lost := existing.missing_slots(described, layout):
                    note_lost([slot.name for slot in lost])
                described = self._widen(described, record, layout)
        if cause := described.flaw or existing.key_mismatch(described, layout):
            raise ObjectError(existing.unfit(described, cause, "Undo that. Then resume the object."))
        if problem := existing.column_problem(described, layout):
            raise ObjectError(problem)
        return described, record

    def alter(self, layout: Layout, written_before: set[str]) -> None:
        """A column that was dropped by hand is left for `make_ready`, which says so."""
        with self.session.defining(layout.placement["schema"]):
            described, record = self.get(layout.placement)
            self._widen(described, record, layout, written_before)

    def _take_over(self, found: Found, layout: Layout, generation: int) -> Record:
        records, dialect = self.records(layout.placement), layout.dialect
        record = found.record or self._new_record(layout.placement, generation)
        record = replace(record, is_marked=int(layout.target.alters_table or found.described.table_id == record.id))
        described = self._widen(found.described, record, layout)
        if found.record is None:
            records.add(record)
        if layout.target.alters_table and described.marker != (marker := Marker(record.id, self.stream.id)):
            self.session.rows(dialect.mark(dialect.table(described), described.by_name()[SEQUENCE], marker))
        claim = {"stream_id": self.stream.id, "stream_name": self.stream.name, "expires_at": None}
        records.update(record.id, generation=generation, is_marked=record.is_marked, **claim)
        return record

    def _widen(
        self, described: Description, record: Record, layout: Layout, left_missing: set[str] | None = None
    ) -> Description:
        dialect, table, statements = layout.dialect, layout.dialect.table(described), []
        wider = {
            field.name: (slot, replace(field, type=slot.type))
            for slot, field in existing.paired(described, layout)
            if field and record.is_created and layout.target.alters_table and not slot.is_own
            if slot.type.text != field.type.text and slot.type.holds(field.type)
        }
        planned = replace(described, fields=[wider[f.name][1] if f.name in wider else f for f in described.fields])
        if problem := existing.column_problem(planned, layout):
            raise ObjectError(problem)
        if wider:
            clauses = (dialect.retype(field, in_key=slot.is_key) for slot, field in wider.values())
            statements.append(f"ALTER TABLE {table} {', '.join(clauses)}")
        if missing := [s for s in existing.missing_slots(described, layout) if s.name not in (left_missing or ())]:
            statements.append(existing.additions(described, layout, missing))
        searched = self._searched(layout)
        if searched and layout.target.alters_table and searched not in map(list, described.indexes):
            statements.append(dialect.create_index(table, searched))
        if not statements:
            return described
        failpoint(Failpoint.BEFORE_TABLE_UPDATE)
        self.session.rows(*statements)
        return self.session.describe(described.schema, described.name) or described

    def _creation(self, layout: Layout, name: str, marker: Marker | None) -> list[str]:
        dialect, table = layout.dialect, layout.dialect.name(layout.placement["schema"], name)
        creation = dialect.create_table(table, list(map(layout.definition, layout.slots)), layout.primary_key, marker)
        return creation + ([dialect.create_index(table, searched)] if (searched := self._searched(layout)) else [])

    def _searched(self, layout: Layout) -> list[str]:
        """For the last of each key's appended rows."""
        return [*layout.key, SEQUENCE] if layout.key and not layout.table.is_merged else []

    def _above_all(self, placement: Json, above: int | None) -> int:
        return next_generation(above, *(each.generation for each in self.records(placement).named(placement["table"])))

    def _new_record(self, placement: Json, generation: int) -> Record:
        stream = self.stream
        return Record(secrets.token_hex(8), placement["table"], None, stream.id, stream.name, generation, is_marked=1)
