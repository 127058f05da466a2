"""Table schemas: their REST form, their rules, and the changes that BigQuery allows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from tailrace.sandbox.bigquery.errors import Invalid, Unimplemented, refuse_unknown
from tailrace.sandbox.bigquery.names import check_column_name

# BigQuery accepts both spellings, and always answers with the older one.
_TYPE_ALIASES = {"INT64": "INTEGER", "FLOAT64": "FLOAT", "BOOL": "BOOLEAN", "STRUCT": "RECORD"}
_RANGE_ELEMENTS = {"DATE", "DATETIME", "TIMESTAMP"}
_TYPES = {
    *_TYPE_ALIASES.values(),
    *_RANGE_ELEMENTS,
    *("NUMERIC", "BIGNUMERIC", "STRING", "BYTES", "TIME", "INTERVAL", "JSON", "GEOGRAPHY", "RANGE"),
}
_DECIMAL_LIMITS = {"NUMERIC": (29, 9), "BIGNUMERIC": (38, 38)}  # whole digits, decimals
_FIELD_KEYS = {"name", "type", "mode", "fields", "description", "maxLength", "precision", "scale", "policyTags"}
_MAX_COLUMNS = 10_000
_MAX_NESTING = 15


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    mode: str = "NULLABLE"
    fields: tuple["Field", ...] = ()
    description: str | None = None
    max_length: int | None = None
    precision: int | None = None
    scale: int | None = None
    range_element: str | None = None
    default: str | None = None  # in GoogleSQL
    policy_tags: tuple[str, ...] = ()

    def resource(self) -> dict[str, Any]:
        parameters = {"maxLength": self.max_length, "precision": self.precision, "scale": self.scale}
        resource: dict[str, Any] = {"name": self.name, "type": self.type, "mode": self.mode}
        resource |= {key: str(value) for key, value in parameters.items() if value is not None}
        if self.fields:
            resource["fields"] = [field.resource() for field in self.fields]
        if self.description is not None:
            resource["description"] = self.description
        if self.default is not None:
            resource["defaultValueExpression"] = self.default
        if self.range_element:
            resource["rangeElementType"] = {"type": self.range_element}
        if self.policy_tags:
            resource["policyTags"] = {"names": list(self.policy_tags)}
        return resource


Schema = tuple[Field, ...]


def canonical_type(name: str) -> str:
    return _TYPE_ALIASES.get(name.upper(), name.upper())


def find_field(schema: Schema, name: str) -> Field | None:
    folded = name.lower()
    return next((field for field in schema if field.name.lower() == folded), None)


def schema_resource(schema: Schema) -> dict[str, Any]:
    return {"fields": [field.resource() for field in schema]}


def parse_schema(fields: Iterable[Mapping[str, Any]]) -> Schema:
    schema = _parse_fields(fields, depth=0)
    if _column_count(schema) > _MAX_COLUMNS:
        raise Invalid(f"Too many total leaf fields: a table holds at most {_MAX_COLUMNS}")
    return schema


def evolve_schema(old: Schema, new: Schema, path: str = "") -> Schema:
    """The schema after an update to `new`: columns keep their place, and added ones go last."""
    kept = []
    for before in old:
        name = path + before.name
        after = find_field(new, before.name)
        if after is None:
            raise _mismatch(f"Field {name} is missing in new schema")
        if (after.type, after.range_element) != (before.type, before.range_element):
            raise _mismatch(f"Field {name} has changed type from {before.type} to {after.type}")
        if (after.max_length, after.precision, after.scale) != (
            before.max_length,
            before.precision,
            before.scale,
        ):
            raise _mismatch(f"Field {name} has changed its type parameters")
        if after.mode != before.mode and (before.mode, after.mode) != ("REQUIRED", "NULLABLE"):
            raise _mismatch(f"Field {name} has changed mode from {before.mode} to {after.mode}")
        children = evolve_schema(before.fields, after.fields, f"{name}.")
        kept.append(replace(after, name=before.name, fields=children))
    added = [field for field in new if find_field(old, field.name) is None]
    for field in added:
        if old and field.mode == "REQUIRED":
            raise _mismatch(f"Cannot add required fields to an existing schema. (field: {path}{field.name})")
        if old and field.default:
            raise _mismatch(f"Cannot add a field with a default value to an existing schema. (field: {field.name})")
    return (*kept, *added)


def _mismatch(problem: str) -> Invalid:
    return Invalid(f"Provided Schema does not match Table. {problem}")


def _column_count(schema: Schema) -> int:
    return sum(1 + _column_count(field.fields) for field in schema)


def _parse_fields(resources: Iterable[Mapping[str, Any]], depth: int) -> Schema:
    if depth > _MAX_NESTING:
        raise Invalid(f"A schema can nest at most {_MAX_NESTING} levels of RECORD")
    fields: dict[str, Field] = {}
    for resource in resources:
        field = _parse_field(resource, depth)
        if fields.setdefault(field.name.lower(), field) is not field:
            raise Invalid(f"Field {field.name} already exists in schema")
    return tuple(fields.values())


def _parse_field(resource: Mapping[str, Any], depth: int) -> Field:
    refuse_unknown(resource, {*_FIELD_KEYS, "rangeElementType", "defaultValueExpression"}, "a table's schema")
    children = resource.get("fields")
    field = Field(
        name=resource.get("name") or "",
        type=canonical_type(resource.get("type") or ""),
        mode=(resource.get("mode") or "NULLABLE").upper(),
        fields=_parse_fields(children, depth + 1) if children else (),
        description=resource.get("description"),
        max_length=_optional_int(resource.get("maxLength")),
        precision=_optional_int(resource.get("precision")),
        scale=_optional_int(resource.get("scale")),
        range_element=(resource.get("rangeElementType") or {}).get("type"),
        default=resource.get("defaultValueExpression") or None,
        policy_tags=tuple((resource.get("policyTags") or {}).get("names") or ()),
    )
    check_column_name(field.name)
    if field.type not in _TYPES:
        raise Invalid(f"Invalid value for type: {field.type} is not a valid value")
    if field.mode not in ("NULLABLE", "REQUIRED", "REPEATED"):
        raise Invalid(f"Invalid value for mode: {field.mode} is not a valid value")
    if (field.type == "RECORD") != bool(field.fields):
        raise Invalid(f"Field {field.name}: a RECORD, and no other type, must have a schema")
    if field.range_element not in (_RANGE_ELEMENTS if field.type == "RANGE" else {None}):
        raise Invalid(f"Field {field.name}: a RANGE, and no other type, holds DATE, DATETIME or TIMESTAMP")
    if len(field.description or "") > 1024:
        raise Invalid(f"Field {field.name}: the description is longer than 1024 characters")
    if field.default and depth:
        raise Invalid(f"Field {field.name}: only a top-level field can have a default value")
    if len(field.policy_tags) > (0 if field.fields else 1):
        raise Invalid(f"Field {field.name}: a column takes at most one policy tag, and a RECORD none")
    _check_parameters(field)
    return field


def _check_parameters(field: Field) -> None:
    if field.max_length is not None and (field.type not in ("STRING", "BYTES") or field.max_length < 1):
        raise Invalid(f"Field {field.name}: maxLength must be positive, and is only for STRING and BYTES")
    if field.precision is None and field.scale is None:
        return
    if field.type not in _DECIMAL_LIMITS or field.precision is None:
        raise Invalid(f"Field {field.name}: precision is only for decimal types, and scale needs it")
    whole_digits, max_scale = _DECIMAL_LIMITS[field.type]
    scale = field.scale or 0
    if not (0 <= scale <= max_scale and max(1, scale) <= field.precision <= scale + whole_digits):
        raise Invalid(
            f"Field {field.name}: in {field.type}(P, S), S must be between 0 and {max_scale}, "
            f"and P between max(1, S) and S + {whole_digits}"
        )


def _optional_int(value: str | int | None) -> int | None:
    return None if value is None else int(value)


def refuse_type_parameters(schema: Schema, operation: str) -> None:
    for field in schema:
        if field.max_length or field.precision:
            raise Unimplemented(f"{operation} on a table with a parameterized type (column {field.name})")
        refuse_type_parameters(field.fields, operation)
