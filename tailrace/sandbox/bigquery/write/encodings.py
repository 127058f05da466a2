"""Which protobuf types each column type accepts, and how their values convert."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from tailrace.sandbox.bigquery import documents, values
from tailrace.sandbox.bigquery.schema import Field
from tailrace.sandbox.bigquery.write.descriptor import WireField

Convert = Callable[[Any], Any]

_INTEGERS = ("int32", "int64", "uint32", "uint64")
_WRAPPERS = {
    "BOOLEAN": {"BoolValue": "bool"},
    "INTEGER": {"Int32Value": "int32", "Int64Value": "int64", "UInt32Value": "uint32"},
    "FLOAT": {"DoubleValue": "double", "FloatValue": "float"},
    "NUMERIC": {"BytesValue": "bytes"},
    "BIGNUMERIC": {"BytesValue": "bytes"},
    "STRING": {"StringValue": "string"},
    "BYTES": {"BytesValue": "bytes"},
}


def converter(wire: WireField, column: Field) -> Convert | None:
    """None if the column does not accept the field's type. The converter raises ValueError."""
    if wire.type == "message":
        return _well_known_converter(wire, column)
    convert = _scalar_converters(wire, column).get(wire.type)
    if convert is None or column.max_length is None:
        return convert
    return _limit_length(convert, column.max_length)


def _scalar_converters(wire: WireField, column: Field) -> dict[str, Convert]:
    def enum_name(number: int) -> str:
        if number not in wire.enum_names:
            raise ValueError(f"{number} is not a value of the enum")
        return wire.enum_names[number]

    match column.type:
        case "BOOLEAN":
            return dict.fromkeys(("bool", *_INTEGERS), bool)
        case "INTEGER":
            return dict.fromkeys(("int32", "int64", "uint32", "enum"), int)
        case "FLOAT":
            return dict.fromkeys(("double", "float"), float)
        case "NUMERIC" | "BIGNUMERIC":
            return {
                **dict.fromkeys((*_INTEGERS, "double", "float"), lambda n: values.fit_decimal(Decimal(n), column)),
                "string": lambda data: values.fit_decimal_text(data.decode(), column),
                "bytes": lambda data: values.decimal_from_bytes(data, column),
            }
        case "STRING":
            return {"string": bytes.decode, "enum": enum_name}
        case "BYTES":
            return dict.fromkeys(("bytes", "string"), bytes)
        case "JSON":
            return {"string": _from_text(documents.normalize_json)}
        case "GEOGRAPHY":
            return {"string": _from_text(documents.check_geography)}
        case "DATE":
            return {"int32": values.check_date, "int64": values.check_date, "string": _from_text(values.parse_date)}
        case "TIME":
            return {"int64": values.unpack_time, "string": _from_text(values.parse_time)}
        case "DATETIME":
            return {"int64": values.unpack_datetime, "string": _from_text(values.parse_datetime)}
        case "TIMESTAMP":
            return dict.fromkeys(("int64", "int32", "uint32"), values.check_timestamp)
        case "INTERVAL":
            return {"string": _from_text(values.parse_interval)}
    return {}


def _well_known_converter(wire: WireField, column: Field) -> Convert | None:
    # A self-contained descriptor carries its own copy of the type, named like google_protobuf_Timestamp.
    name = wire.message_name.rpartition("_")[2]
    shape = [(child.attribute, child.type) for child in wire.children if not child.repeated]
    if shape == [("f1", "int64"), ("f2", "int32")]:
        if (name, column.type) == ("Timestamp", "TIMESTAMP"):
            return lambda message: values.check_timestamp(_microseconds(message))
        if (name, column.type) == ("Duration", "INTERVAL"):
            return lambda message: values.interval(0, 0, _microseconds(message))
    if shape == [("f1", _WRAPPERS.get(column.type, {}).get(name))]:
        convert = converter(wire.children[0], column)
        return convert and (lambda message: convert(message.f1))
    return None


def _microseconds(message: Any) -> int:
    if abs(message.f2) >= 10**9:
        raise ValueError(f"{message.f2} nanoseconds are more than a second")
    return int(message.f1) * 10**6 + int(message.f2 / 1000)


def _from_text(parse: Callable[[str], object]) -> Convert:
    return lambda data: parse(data.decode())


def _limit_length(convert: Convert, max_length: int) -> Convert:
    def limited(wire_value: Any) -> Any:
        value = convert(wire_value)
        if len(value) > max_length:
            raise ValueError(f"the maximum length is {max_length}, but got {len(value)}")
        return value

    return limited
