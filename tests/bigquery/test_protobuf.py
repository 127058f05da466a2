"""The column-at-a-time encoder gives the very bytes that Google's protobuf library does."""

import pyarrow as pa
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from hypothesis import given, settings
from hypothesis import strategies as st

from tailrace.core.packing import joined_rows
from tailrace.destinations.bigquery.rows import protobuf

Field = descriptor_pb2.FieldDescriptorProto
# Numbers on both sides of those at which a tag grows by a byte.
FIELDS = {
    "whole": (1, Field.TYPE_INT64, protobuf.integers, pa.int64(), st.integers(-(2**63), 2**63 - 1)),
    "flag": (2, Field.TYPE_BOOL, protobuf.integers, pa.bool_(), st.booleans()),
    "day": (15, Field.TYPE_INT32, protobuf.integers, pa.int32(), st.integers(-(2**31), 2**31 - 1)),
    "real": (16, Field.TYPE_DOUBLE, protobuf.doubles, pa.float64(), st.floats(allow_nan=False)),
    "text": (2047, Field.TYPE_STRING, protobuf.strings, pa.string(), st.text(max_size=200)),
    "data": (2048, Field.TYPE_BYTES, protobuf.strings, pa.binary(), st.binary() | st.integers(0, 20_000).map(bytes)),
}


def rows_class():
    file = descriptor_pb2.FileDescriptorProto(name="rows.proto", syntax="proto2")
    row = file.message_type.add(name="Row")
    for name, (number, wire_type, *_) in FIELDS.items():
        row.field.add(name=name, number=number, type=wire_type, label=Field.LABEL_OPTIONAL)
    rows = file.message_type.add(name="Rows")
    rows.field.add(name="rows", number=1, type=Field.TYPE_MESSAGE, type_name="Row", label=Field.LABEL_REPEATED)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Rows"))


Rows = rows_class()
random_rows = st.lists(
    st.fixed_dictionaries({}, optional={name: field[-1] for name, field in FIELDS.items()}), min_size=1, max_size=20
)


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(random_rows, st.integers(0, 9))
def test_rows_are_encoded_as_the_protobuf_library_encodes_them(rows, sliced_off):
    fields = [
        encode(number, pa.array([None] * sliced_off + [row.get(name) for row in rows], arrow_type)[sliced_off:])
        for name, (number, _, encode, arrow_type, _) in FIELDS.items()
    ]
    data, offsets = joined_rows(protobuf.message(1, fields).parts, len(rows))
    encoded = [bytes(data[offsets[place] : offsets[place + 1]]) for place in range(len(rows))]
    assert encoded == [Rows(rows=[row]).SerializeToString() for row in rows]
