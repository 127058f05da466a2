"""Datasets and tables, through the REST API."""

from collections.abc import Callable, Sequence
from typing import Any

from google.api_core import exceptions, retry
from google.cloud import bigquery
from google.cloud.bigquery.table import PrimaryKey, TableConstraints

from tailrace.core.errors import ObjectError, Problem
from tailrace.core.identity import StreamIdentity
from tailrace.core.schema import Column, Json, Kind, TableSchema
from tailrace.core.sequence import next_generation
from tailrace.destinations.bigquery.clients import Clients
from tailrace.destinations.bigquery.errors import classified, is_busy, table_missing, unavailable
from tailrace.destinations.bigquery.names import METADATA_COLUMN, full_name
from tailrace.destinations.bigquery.types import bigquery_type

METADATA_FIELDS = (
    Column(name="sequence", kind=Kind.STRING),
    Column(name="op", kind=Kind.STRING),
    Column(name="source_timestamp", kind=Kind.TIMESTAMP),
    Column(name="unconverted", kind=Kind.JSON),
)
STREAM_LABEL, WRITER_LABEL, GENERATION_LABEL = "tailrace_stream", "tailrace_stream_id", "tailrace_generation"
# A table takes five updates in ten seconds, so the back-off must outlast that window.
CALL: dict[str, Any] = {"retry": retry.Retry(is_busy, initial=0.5, maximum=8, timeout=40), "timeout": 30}
_MOST_CLUSTER_COLUMNS = 4
_UPDATE_ATTEMPTS = 5
_LEGACY_TYPES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}


def _reference(placement: Json) -> bigquery.TableReference:
    return bigquery.DatasetReference(placement["project"], placement["dataset"]).table(placement["table"])


class Tables:
    def __init__(
        self, clients: Clients, stream: StreamIdentity, ordering_fields: Sequence[Column], location: str | None
    ) -> None:
        self._clients = clients
        self._stream = stream
        self._location = location
        self._metadata = bigquery.SchemaField(
            METADATA_COLUMN,
            "STRUCT",
            fields=[bigquery.SchemaField(c.name, bigquery_type(c)) for c in (*METADATA_FIELDS, *ordering_fields)],
        )

    def find(self, placement: Json) -> bigquery.Table | None:
        with classified():
            try:
                return self._clients.rest.get_table(_reference(placement), **CALL)
            except exceptions.NotFound:
                return None

    def get(self, placement: Json) -> bigquery.Table:
        if (existing := self.find(placement)) is None:
            raise table_missing(full_name(placement))
        return existing

    def has_rows(self, placement: Json) -> bool:
        if self.find(placement) is None:
            return False
        # Only a query sees changes that BigQuery has not applied yet. Legal names hold no backtick.
        query = f"SELECT 1 FROM `{placement['project']}`.`{placement['dataset']}`.`{placement['table']}` LIMIT 1"
        with classified():
            return bool(list(self._clients.rest.query_and_wait(query, retry=CALL["retry"], api_timeout=60)))

    def check(self, existing: bigquery.Table, table: TableSchema, placement: Json) -> Problem | None:
        name, labels = full_name(placement), existing.labels
        if labels.get(WRITER_LABEL, self._stream.id) != self._stream.id:
            return Problem(
                code="destination_table_taken",
                message=f"{name} is written by another stream, {labels.get(STREAM_LABEL)}.",
                fix=f"Choose another table. If that stream is gone, remove the table's {WRITER_LABEL} label.",
            )
        cause = _key_mismatch(existing, table, placement) or _column_mismatch(
            existing.schema, self._fields(table, placement)
        )
        if existing.table_type not in (None, "TABLE"):
            cause = f"is a {existing.table_type}, not a table"
        fix = "Delete it, so that Tailrace makes it afresh, or choose another table."
        return Problem(code="destination_table_unfit", message=f"{name} {cause}.", fix=fix) if cause else None

    def begin_generation(self, table: TableSchema, placement: Json, above: int | None) -> int:
        generation = next_generation(above)
        if self.find(placement) is None and self._create(table, placement, generation):
            return generation

        def claim(existing: bigquery.Table) -> list[str]:
            nonlocal generation
            changed = self._fit(existing, table, placement)
            last = existing.labels.get(GENERATION_LABEL, "")
            generation = next_generation(above, int(last) if last.isdecimal() else None)
            existing.labels = self._labels(generation)
            return [*changed, "labels"]

        self._update(placement, claim)
        return generation

    def make_ready(self, table: TableSchema, placement: Json) -> None:
        """Makes sure that the table is still ours, and adds the columns that it lacks in one update."""

        def widen(existing: bigquery.Table) -> list[str]:
            self._require_label(existing, placement)
            return self._fit(existing, table, placement)

        self._update(placement, widen)

    def require_ours(self, placement: Json) -> None:
        self._require_label(self.get(placement), placement)

    def release(self, placement: Json) -> None:
        def unlabel(existing: bigquery.Table) -> list[str]:
            if existing.labels.get(WRITER_LABEL) != self._stream.id:
                return []
            existing.labels = {STREAM_LABEL: None, WRITER_LABEL: None}
            return ["labels"]

        if self.find(placement) is not None:
            self._update(placement, unlabel)

    def _require_label(self, existing: bigquery.Table, placement: Json) -> None:
        if existing.labels.get(WRITER_LABEL) != self._stream.id:
            raise table_missing(full_name(placement), f"was replaced, or lost its {WRITER_LABEL} label")

    def _labels(self, generation: int) -> dict[str, str]:
        stream = self._stream
        return {STREAM_LABEL: stream.name.lower(), WRITER_LABEL: stream.id, GENERATION_LABEL: str(generation)}

    def _fields(self, table: TableSchema, placement: Json) -> list[bigquery.SchemaField]:
        # A delete carries its key alone, so no other column can be required.
        columns = [
            bigquery.SchemaField(
                placement["columns"][column.name],
                bigquery_type(column),
                "REQUIRED" if column.name in table.key else "NULLABLE",
            )
            for column in table.columns
        ]
        return [*columns, self._metadata]

    def _create(self, table: TableSchema, placement: Json, generation: int) -> bool:
        """False if someone else made it first."""
        new = bigquery.Table(_reference(placement), self._fields(table, placement))
        new.labels = self._labels(generation)
        if table.key:
            names = placement["columns"]
            new.table_constraints = TableConstraints(PrimaryKey([names[name] for name in table.key]), None)
            clustered = [names[column.name] for column in table.key_columns if column.kind is not Kind.BYTES]
            new.clustering_fields = clustered[:_MOST_CLUSTER_COLUMNS] or None
        rest = self._clients.rest
        with classified():
            try:
                try:
                    rest.create_table(new, **CALL)
                except exceptions.NotFound:
                    dataset = bigquery.Dataset(bigquery.DatasetReference(placement["project"], placement["dataset"]))
                    dataset.location = self._location
                    rest.create_dataset(dataset, exists_ok=True, **CALL)
                    rest.create_table(new, **CALL)
            except exceptions.Conflict:
                return False
        return True

    def _fit(self, existing: bigquery.Table, table: TableSchema, placement: Json) -> list[str]:
        if problem := self.check(existing, table, placement):
            raise ObjectError(problem)
        present = {field.name.casefold() for field in existing.schema}
        missing = [field for field in self._fields(table, placement) if field.name.casefold() not in present]
        if missing:
            existing.schema = [*existing.schema, *missing]
        return ["schema"] if missing else []

    def _update(self, placement: Json, change: Callable[[bigquery.Table], list[str]]) -> None:
        """`change` edits the table and names what it edited. It runs again if another update came between."""
        for _ in range(_UPDATE_ATTEMPTS):
            changed = change(existing := self.get(placement))
            with classified():
                try:
                    if changed:
                        self._clients.rest.update_table(existing, changed, **CALL)
                except exceptions.PreconditionFailed:
                    continue
            return
        raise unavailable(f"{full_name(placement)} keeps being changed by someone else.")


def _key_mismatch(existing: bigquery.Table, table: TableSchema, placement: Json) -> str | None:
    constraints = existing.table_constraints
    theirs = constraints.primary_key.columns if constraints and constraints.primary_key else []
    ours = [placement["columns"][name] for name in table.key]
    if {name.casefold() for name in theirs} == {name.casefold() for name in ours}:
        return None
    found = f"the primary key ({', '.join(theirs)})" if theirs else "no primary key"
    return f"has {found}, but the source's is ({', '.join(ours) or 'none'})"


def _column_mismatch(existing: Sequence[bigquery.SchemaField], wanted: Sequence[bigquery.SchemaField]) -> str | None:
    by_name = {field.name.casefold(): field for field in wanted}
    for field in existing:
        ours = by_name.get(field.name.casefold())
        if field.mode == "REQUIRED" and (ours is None or ours.mode != "REQUIRED"):
            return f"requires column {field.name}, which not every change carries"
        if ours is not None and _spelled_out(field) != _spelled_out(ours):
            return f"has column {field.name} as {_spelled_out(field)}, where {_spelled_out(ours)} is needed"
    return None


def _spelled_out(field: bigquery.SchemaField) -> str:
    name = _LEGACY_TYPES.get(field.field_type, field.field_type)
    if field.fields:
        name += "<" + ", ".join(f"{inner.name} {_spelled_out(inner)}" for inner in field.fields) + ">"
    if sizes := [str(size) for size in (field.precision, field.scale, field.max_length) if size is not None]:
        name += f"({', '.join(sizes)})"
    return f"ARRAY<{name}>" if field.mode == "REPEATED" else name
