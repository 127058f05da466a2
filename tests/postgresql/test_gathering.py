"""The compiled loops and their stand-ins find and copy the same values out of a buffer."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailrace.core import arrays
from tailrace.sources.postgresql import pgoutput


@pytest.mark.parametrize("gather", [arrays.gathered, arrays.by_taking])
@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.lists(st.tuples(st.binary(max_size=3), st.binary(max_size=40), st.booleans()), max_size=20))
def test_values_come_out_as_they_lie_between_other_bytes(gather, cells):
    data = b"".join(gap + value for gap, value, _ in cells)
    lengths = np.array([len(value) for _, value, _ in cells], np.int32)
    starts = np.cumsum([len(gap) + len(value) for gap, value, _ in cells], dtype=np.int32) - lengths
    found = gather(data, starts, lengths, np.array([is_valid for *_, is_valid in cells], np.bool_), pa.binary())
    found.validate(full=True)
    assert found.to_pylist() == [value if is_valid else None for _, value, is_valid in cells]


@pytest.mark.skipif(arrays.gathered is arrays.by_taking, reason="it has not been compiled")
@pytest.mark.parametrize(("start", "length"), [(-1, 1), (0, -1), (2, 2), (2**31 - 1, 2**31 - 1)])
def test_the_compiled_loop_reads_nothing_outside_the_buffer(start, length):
    with pytest.raises(IndexError):
        arrays.gathered(b"abc", *np.array([[start], [length]], np.int32), np.array([True]), pa.binary())


@pytest.mark.parametrize("read", [arrays.numbers_at, arrays.numbers_by_indexing])
@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.data(), st.integers(1, 8), st.sampled_from("<>"), st.integers(0, 3))
def test_numbers_of_any_width_and_order_are_read_where_they_lie(read, data, width, order, skipping):
    numbers = data.draw(st.lists(st.none() | st.integers(0, 256**width - 1), max_size=10))
    stored = [
        b"" if each is None else b"\xff" * skipping + each.to_bytes(width, "big" if order == ">" else "little")
        for each in numbers
    ]
    starts = np.cumsum([0, *map(len, stored)], dtype=np.int32)[:-1]
    is_valid = np.array([each is not None for each in numbers], np.bool_)
    assert read(b"".join(stored), starts, is_valid, width, order, skipping).tolist() == [each or 0 for each in numbers]


@pytest.mark.skipif(arrays.gathered is arrays.by_taking, reason="it has not been compiled")
@pytest.mark.parametrize(("start", "skipping"), [(-1, 0), (2, 0), (0, 2), (2**31 - 1, 7)])
def test_no_number_is_read_from_outside_the_buffer(start, skipping):
    with pytest.raises(IndexError):
        arrays.numbers_at(b"abc", np.array([start], np.int32), np.array([True]), 2, "<", skipping)


def walked(walk, data, places, columns):
    places = np.array(places, np.int64)
    found = [np.empty((columns, len(places)), dtype) for dtype in (np.uint8, np.int32, np.int32)]
    walk(np.frombuffer(data + bytes(8), np.uint8), places, *found)
    return places.tolist(), [part.T.tolist() for part in found]


@pytest.mark.parametrize("walk", [pgoutput.walk, pgoutput.walk_side_by_side])
@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.lists(st.tuples(*[st.sampled_from("nu") | st.binary(max_size=300)] * 3), max_size=8))
def test_each_value_of_a_tuple_is_found_and_so_is_its_end(walk, rows):
    data, borders = b"", [0]
    for row in rows:
        data += b"".join(v.encode() if isinstance(v, str) else b"t" + len(v).to_bytes(4) + v for v in row)
        borders.append(len(data))
    ends, found = walked(walk, data, borders[:-1], 3)
    assert ends == borders[1:]
    assert rows == [
        tuple(data[at : at + size] if chr(state) == "t" else chr(state) for state, at, size in zip(*row, strict=True))
        for row in zip(*found, strict=True)
    ]


@pytest.mark.parametrize("walk", [pgoutput.walk, pgoutput.walk_side_by_side])
def test_a_length_that_leads_out_of_the_messages_is_not_followed(walk):
    with pytest.raises(IndexError):
        walked(walk, b"t\x7f\x00\x00\x00", [0], 2)
