"""CREATE, ALTER and DROP, turned into the REST form of a table so that both ways share one set of rules."""

from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from typing import Any

from sqlglot import exp

from tailrace.sandbox.bigquery import values
from tailrace.sandbox.bigquery.catalog import Table
from tailrace.sandbox.bigquery.definitions import DatasetDefinition, Resource, TableDefinition
from tailrace.sandbox.bigquery.errors import Duplicate, InvalidQuery, NotFound, Unimplemented
from tailrace.sandbox.bigquery.schema import Schema, find_field, parse_schema, schema_resource
from tailrace.sandbox.bigquery.sql.syntax import Scope, refuse_clauses, type_name
from tailrace.sandbox.bigquery.warehouse import Warehouse

_UNIT_SECONDS = {"DAY": 86_400, "HOUR": 3600, "MINUTE": 60, "SECOND": 1}
_TEXT_OPTIONS = {"description": "description", "friendly_name": "friendlyName"}


def run_ddl(warehouse: Warehouse, statement: Any, scope: Scope) -> str:
    """Returns the statement's type, as job statistics name it."""
    statement_type = f"{statement.key}_{statement.args.get('kind')}".upper()
    handlers = {
        "CREATE_SCHEMA": _create_schema,
        "CREATE_TABLE": _create_table,
        "ALTER_TABLE": _alter_table,
        "DROP_SCHEMA": _drop_schema,
        "DROP_TABLE": _drop_table,
    }
    if statement_type not in handlers:
        raise Unimplemented(statement_type.replace("_", " "))
    handlers[statement_type](warehouse, statement, scope)
    return statement_type


def _unless_conditional(statement: Any, error: type[Exception]) -> AbstractContextManager[None]:
    """IF EXISTS and IF NOT EXISTS turn one error into nothing."""
    return suppress(error) if statement.args.get("exists") else nullcontext()


def _create_schema(warehouse: Warehouse, statement: Any, scope: Scope) -> None:
    refuse_clauses(statement, "this", "kind", "exists", "properties")
    definition = DatasetDefinition.parse(_options(statement.args.get("properties")))
    warehouse.faults.require("bigquery.datasets.create", scope.dataset_id(statement.this))
    with _unless_conditional(statement, Duplicate):
        warehouse.create_dataset(scope.dataset_id(statement.this), definition)


def _drop_schema(warehouse: Warehouse, statement: Any, scope: Scope) -> None:
    with _unless_conditional(statement, NotFound):
        dataset_id = scope.dataset_id(statement.find(exp.Table))
        warehouse.drop_dataset(dataset_id, with_contents=bool(statement.args.get("cascade")))


def _drop_table(warehouse: Warehouse, statement: Any, scope: Scope) -> None:
    with _unless_conditional(statement, NotFound):
        table_id = scope.table_id(statement.find(exp.Table))
        warehouse.faults.require("bigquery.tables.delete", table_id)
        warehouse.drop_table(_not_a_view(warehouse.table(table_id)))


def _not_a_view(table: Table) -> Table:
    if table.definition.view_query:
        raise InvalidQuery(f"{table.id} is a view, and this statement is for tables")
    return table


def _create_table(warehouse: Warehouse, statement: Any, scope: Scope) -> None:
    if statement.expression or not isinstance(statement.this, exp.Schema):
        raise Unimplemented("CREATE TABLE from a query or from another table")
    refuse_clauses(statement, "this", "kind", "exists", "replace", "properties")
    resource = _options(statement.args.get("properties"))
    elements = statement.this.expressions
    resource["schema"] = {"fields": [_column(e) for e in elements if not isinstance(e, exp.PrimaryKey)]}
    keys = list(statement.this.find_all(exp.PrimaryKey, exp.PrimaryKeyColumnConstraint))
    if len(keys) > 1:
        raise InvalidQuery("A table can have only one primary key")
    if keys:
        resource["tableConstraints"] = _primary_key(keys[0])
    table_id, definition = scope.table_id(statement.this.this), TableDefinition.parse(resource)
    warehouse.faults.require("bigquery.tables.create", table_id.parent)
    if statement.args.get("replace") and (existing := warehouse.find_table(table_id)):
        for permission in ("bigquery.tables.update", "bigquery.tables.updateData"):
            warehouse.faults.require(permission, table_id)
        warehouse.drop_table(_not_a_view(existing))
    with _unless_conditional(statement, Duplicate):
        warehouse.create_table(table_id, definition)


def _alter_table(warehouse: Warehouse, statement: Any, scope: Scope) -> None:
    table_id = scope.table_id(statement.this)
    for permission in ("bigquery.tables.get", "bigquery.tables.update"):
        warehouse.faults.require(permission, table_id)
    if statement.args.get("exists") and not warehouse.find_table(table_id):
        return
    table = _not_a_view(warehouse.table(table_id))
    actions = statement.args["actions"]
    if len({type(action) for action in actions}) > 1:
        raise Unimplemented("different kinds of action in one ALTER TABLE")
    resource, schema = table.definition.resource(), table.definition.schema
    renames: dict[str, str] = {}
    for action in actions:
        if isinstance(action, exp.ColumnDef):
            schema = _add_column(schema, action)
        elif isinstance(action, exp.RenameColumn) or action.args.get("kind") == "COLUMN":
            schema = _drop_or_rename_column(table.definition, schema, action, renames)
        elif isinstance(action, exp.AlterSet) and action.find(exp.Properties):
            resource |= _options(action.find(exp.Properties))
        else:
            raise Unimplemented(f"ALTER TABLE {action.sql('bigquery')}")
    warehouse.update_table(table, TableDefinition.parse(resource | {"schema": schema_resource(schema)}), renames)


def _add_column(schema: Schema, action: exp.ColumnDef) -> Schema:
    (field,) = parse_schema([_column(action)])
    if find_field(schema, field.name):
        if action.args.get("exists"):
            return schema
        raise InvalidQuery(f"Column already exists: {field.name}")
    if field.mode == "REQUIRED" or action.find(exp.PrimaryKeyColumnConstraint):
        raise InvalidQuery(f"Cannot add required fields to an existing schema. (field: {field.name})")
    if field.default:
        raise InvalidQuery(f"Cannot add a field with a default value to an existing schema. (field: {field.name})")
    return (*schema, field)


def _drop_or_rename_column(definition: TableDefinition, schema: Schema, action: Any, renames: dict[str, str]) -> Schema:
    name = action.find(exp.Column).name
    field = find_field(schema, name)
    if field is None:
        if action.args.get("exists"):
            return schema
        raise InvalidQuery(f"Column not found: {name}")
    if field.name in definition.primary_key + definition.clustering:
        raise InvalidQuery(f"Column {name} is a primary key or clustering column, and cannot be dropped or renamed")
    if definition.partitioning and field.name == definition.partitioning.column:
        raise InvalidQuery(f"Column {name} is the partitioning column, and cannot be dropped or renamed")
    if isinstance(action, exp.RenameColumn):
        new_name = action.args["to"].name
        if find_field(schema, new_name) not in (None, field):
            raise InvalidQuery(f"Column already exists: {new_name}")
        stored_name = next((old for old, new in renames.items() if new == field.name), field.name)
        renames[stored_name] = new_name
        return tuple(replace(f, name=new_name) if f is field else f for f in schema)
    if len(schema) == 1:
        raise InvalidQuery("Cannot drop the last column of a table")
    return tuple(f for f in schema if f is not field)


def _primary_key(key: Any) -> Resource:
    if "NOT ENFORCED" not in (key.args.get("options") or ()):
        raise InvalidQuery("Enforcement of primary keys is not supported; add NOT ENFORCED")
    columns = key.expressions if isinstance(key, exp.PrimaryKey) else [key.find_ancestor(exp.ColumnDef)]
    return {"primaryKey": {"columns": [column.name for column in columns]}}


def _column(column: Any) -> Resource:
    if not isinstance(column, exp.ColumnDef) or column.kind is None:
        raise Unimplemented(f"{column.sql('bigquery')} in a list of columns")
    resource = {"name": column.name, **_column_type(column.kind)}
    for constraint in column.constraints:
        if isinstance(constraint.kind, exp.NotNullColumnConstraint) and "mode" not in resource:
            resource["mode"] = "REQUIRED"
        elif isinstance(constraint.kind, exp.DefaultColumnConstraint):
            resource["defaultValueExpression"] = constraint.kind.this.sql("bigquery")
        elif isinstance(constraint.kind, exp.Properties):
            resource |= _options(constraint.kind)
        elif not isinstance(constraint.kind, exp.PrimaryKeyColumnConstraint):
            raise Unimplemented(f"{constraint.sql('bigquery')} on the column {column.name}")
    return resource


def _column_type(data_type: Any) -> Resource:
    name, arguments = type_name(data_type), data_type.expressions
    if name == "ARRAY":
        if type_name(arguments[0]) == "ARRAY":
            raise InvalidQuery("Arrays of arrays are not supported")
        return {**_column_type(arguments[0]), "mode": "REPEATED"}
    if name == "RECORD":
        return {"type": name, "fields": [_column(member) for member in arguments]}
    if name == "RANGE":
        return {"type": name, "rangeElementType": {"type": type_name(arguments[0])}}
    parameters = ("maxLength",) if name in ("STRING", "BYTES") else ("precision", "scale")
    return {"type": name} | {key: argument.name for key, argument in zip(parameters, arguments, strict=False)}


def _options(properties: Any) -> Resource:
    resource: Resource = {}
    for option in properties.expressions if properties else ():
        name, value = option.name.lower(), option.args.get("value")
        if isinstance(option, exp.ClusterProperty):
            resource["clustering"] = {"fields": [column.name for column in option.expressions]}
        elif isinstance(option, exp.LocationProperty):
            resource["location"] = option.name
        elif name in _TEXT_OPTIONS:
            resource[_TEXT_OPTIONS[name]] = None if isinstance(value, exp.Null) else value.name
        elif name == "labels":
            resource["labels"] = {pair.expressions[0].name: pair.expressions[1].name for pair in value.expressions}
        elif name == "max_staleness":
            resource["maxStaleness"] = None if isinstance(value, exp.Null) else _interval_text(value)
        else:
            raise Unimplemented(option.sql("bigquery"))
    return resource


def _interval_text(value: Any) -> str:
    unit = value.unit.sql().upper() if isinstance(value, exp.Interval) and value.unit else ""
    if unit in ("YEAR TO SECOND", "DAY TO SECOND", "HOUR TO SECOND"):
        return str(value.this.name)
    if unit not in _UNIT_SECONDS or not value.this.name.isdigit():
        raise InvalidQuery(f"max_staleness must be an INTERVAL of days to seconds, not {value.sql('bigquery')}")
    count = int(value.this.name)
    return str(
        values.Interval(0, count, 0) if unit == "DAY" else values.Interval(0, 0, count * _UNIT_SECONDS[unit] * 10**6)
    )
