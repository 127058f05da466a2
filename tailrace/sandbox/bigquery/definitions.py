"""The settable properties of datasets and tables, read from their REST form and checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tailrace.sandbox.bigquery import values
from tailrace.sandbox.bigquery.errors import Invalid, refuse_unknown
from tailrace.sandbox.bigquery.names import check_labels
from tailrace.sandbox.bigquery.schema import Schema, find_field, parse_schema, schema_resource

Resource = dict[str, Any]

_ORDERED_TYPES = {"INTEGER", "NUMERIC", "BIGNUMERIC", "STRING", "BOOLEAN", "DATE", "DATETIME", "TIMESTAMP"}
_KEY_TYPES = _ORDERED_TYPES | {"BYTES"}
_CLUSTERING_TYPES = _ORDERED_TYPES | {"GEOGRAPHY", "RANGE"}
_MAX_KEY_COLUMNS = 16
_MAX_CLUSTERING_COLUMNS = 4
_ANNOTATIONS = {"labels", "description", "friendlyName"}
# Clients send back what they read, and BigQuery ignores it.
_READ_ONLY = {"kind", "id", "etag", "selfLink", "type", "location", "creationTime", "lastModifiedTime"}


@dataclass(frozen=True)
class Annotations:
    labels: Mapping[str, str]
    description: str | None
    friendly_name: str | None

    @classmethod
    def parse(cls, resource: Resource) -> "Annotations":
        labels = {key: value for key, value in (resource.get("labels") or {}).items() if value is not None}
        check_labels(labels)
        if len(resource.get("description") or "") > 16_384:
            raise Invalid("The description is longer than 16384 characters")
        return cls(labels, resource.get("description"), resource.get("friendlyName"))

    def resource(self) -> Resource:
        return _present(labels=self.labels, description=self.description, friendlyName=self.friendly_name)


@dataclass(frozen=True)
class DatasetDefinition:
    location: str
    annotations: Annotations

    @classmethod
    def parse(cls, resource: Resource) -> "DatasetDefinition":
        refuse_unknown(resource, {"datasetReference", *_ANNOTATIONS, *_READ_ONLY}, "a dataset")
        return cls(canonical_location(resource.get("location") or "US"), Annotations.parse(resource))

    def resource(self) -> Resource:
        return {"location": self.location, **self.annotations.resource()}


@dataclass(frozen=True)
class TableDefinition:
    schema: Schema
    primary_key: tuple[str, ...]
    clustering: tuple[str, ...]
    max_staleness: values.Interval | None
    annotations: Annotations

    @classmethod
    def parse(cls, resource: Resource) -> "TableDefinition":
        settable = {"schema", "tableConstraints", "clustering", "maxStaleness", *_ANNOTATIONS}
        refuse_unknown(resource, {"tableReference", "numRows", *settable, *_READ_ONLY}, "a table")
        constraints = resource.get("tableConstraints") or {}
        refuse_unknown(constraints, {"primaryKey"}, "a table's constraints")
        schema = parse_schema((resource.get("schema") or {}).get("fields") or ())
        key = (constraints.get("primaryKey") or {}).get("columns") or []
        clustering = (resource.get("clustering") or {}).get("fields") or []
        return cls(
            schema=schema,
            primary_key=_columns(schema, key, "primary key", _KEY_TYPES, _MAX_KEY_COLUMNS),
            clustering=_columns(schema, clustering, "clustering", _CLUSTERING_TYPES, _MAX_CLUSTERING_COLUMNS),
            max_staleness=_staleness(resource.get("maxStaleness")),
            annotations=Annotations.parse(resource),
        )

    @property
    def max_staleness_seconds(self) -> float:
        return self.max_staleness.seconds if self.max_staleness else 0

    def resource(self) -> Resource:
        return self.annotations.resource() | _present(
            schema=self.schema and schema_resource(self.schema),
            tableConstraints=self.primary_key and {"primaryKey": {"columns": list(self.primary_key)}},
            clustering=self.clustering and {"fields": list(self.clustering)},
            maxStaleness=self.max_staleness and str(self.max_staleness),
        )


def canonical_location(location: str) -> str:
    return location.upper() if location.upper() in ("US", "EU") else location.lower()


def patched(resource: Resource, patch: Resource) -> Resource:
    """Labels merge one by one; every other property is replaced whole."""
    labels = {**resource.get("labels", {}), **(patch.get("labels") or {})}
    return {**resource, **patch, "labels": labels}


def _present(**properties: object) -> Resource:
    return {key: value for key, value in properties.items() if value}


def _columns(schema: Schema, names: list[str], role: str, types: set[str], limit: int) -> tuple[str, ...]:
    if len(names) > limit:
        raise Invalid(f"{len(names)} {role} columns specified, exceeding the limit of {limit}")
    columns: list[str] = []
    for name in names:
        field = find_field(schema, name)
        if field is None:
            raise Invalid(f"The {role} column {name} is not a top-level column of the schema")
        if field.type not in types or field.mode == "REPEATED":
            raise Invalid(f"Column {name} ({field.mode} {field.type}) is not supported as a {role} column")
        if field.name in columns:
            raise Invalid(f"The {role} column {name} is listed twice")
        columns.append(field.name)
    return tuple(columns)


def _staleness(text: str | None) -> values.Interval | None:
    if text is None:
        return None
    try:
        staleness = values.parse_interval(text)
    except ValueError as error:
        raise Invalid(f"Invalid max_staleness: {error}") from None
    if min(staleness) < 0:
        raise Invalid("Invalid max_staleness: it cannot be negative")
    return staleness
