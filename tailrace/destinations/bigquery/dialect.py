"""What a table has in Datastream's dialect, beside or in place of Tailrace's own."""

from tailrace.core.datastream.conversions import conversion_for_key
from tailrace.core.datastream.dialect import Dialect
from tailrace.core.schema import Column, TableSchema
from tailrace.destinations.bigquery.names import DATASTREAM_COLUMN
from tailrace.destinations.bigquery.types import FieldType

_TEXT = FieldType("STRING")
_COMMON = (("uuid", _TEXT), ("source_timestamp", FieldType("INT64")))
_OF_KEYLESS = (("is_deleted", FieldType("BOOL")),)
_OF_APPENDED = (
    ("change_sequence_number", _TEXT),
    ("change_type", _TEXT),
    ("sort_keys", FieldType("STRING", is_repeated=True)),
)


def metadata_type(table: TableSchema) -> FieldType:
    return FieldType("STRUCT", members=_COMMON + (_OF_APPENDED if table.appends else () if table.key else _OF_KEYLESS))


def in_dialect(dialect: Dialect, column: Column, *, in_key: bool) -> Column:
    """What the stream's settings say about a column comes first."""
    conversion = None if column.output_type or column.mask == "hash" else dialect.table_conversion(column)
    # BigQuery takes a plus sign, and Datastream does not. Both replace the other signs.
    name = (column.output_name or column.name).replace("+", "_")
    name += "_2" if name.casefold() == DATASTREAM_COLUMN else ""
    changes = {
        "conversion": conversion_for_key(conversion) if in_key else conversion,
        "output_name": None if name == column.name else name,
    }
    return column.model_copy(update=changes)
