"""Text that goes into another type arrives exactly, or not at all."""

import struct

import pytest

from tailrace.destinations.bigquery.rows.geography import geography_text

# By type: text that fits, with how BigQuery then prints it, and text that does not.
CASES = {
    "BOOL": ({"T": "true", "0": "false"}, ["yes", ""]),
    "INT64": (
        {"-9223372036854775808": None, "1e3": "1000", "2.0": "2"},
        ["9223372036854775808", "1.5", "1_0", "1e9999"],
    ),
    "FLOAT64": ({"0.5": None}, ["0.10000000000000001", "1e999", "x"]),
    "NUMERIC": ({"-0.000000001": None, "1.50": "1.5", "1E2": "100"}, ["0.0000000001", "1e29", "NaN"]),
    "NUMERIC(2, 2)": ({"0.25": None}, ["1", "0.255"]),
    "BIGNUMERIC": ({"5e38": "5" + "0" * 38}, ["6e38", "1e-39"]),
    "DATE": ({"0001-01-01": None}, ["2023-02-29", "2024-01-01 10:00"]),
    "TIME": ({"23:59:59.123456": None}, ["24:00:00", "01:00:00.1234567", "01:00:00+01"]),
    "DATETIME": ({"2024-01-02T03:04:05": "2024-01-02 03:04:05"}, ["2024-01-02 03:04:05Z"]),
    "TIMESTAMP": ({"2024-01-02 03:04:05+01": "2024-01-02 02:04:05+00"}, ["0001-01-01 00:00:00+01", "now"]),
    "STRING(2)": ({"éé": None}, ["abc"]),
}


def test_text_is_read_as_any_type(rig):
    names = {f"c{number}": kind for number, kind in enumerate(CASES)}
    rig.sql(f"CREATE TABLE t (id serial PRIMARY KEY, {', '.join(f'{name} text' for name in names)})")
    expected = []
    for name, kind in names.items():
        fitting, unfit = CASES[kind]
        for text in (*fitting, *unfit):
            rig.sql(f"INSERT INTO t ({name}) VALUES (%s)", [text])
            expected.append((fitting[text] or text, None) if text in fitting else (None, {name: text}))
    rig.run(tables={"public.t": {"columns": {name: {"type": kind} for name, kind in names.items()}}})
    texts = ", ".join(f"CAST({name} AS STRING)" for name in names)
    found = rig.query(f"SELECT COALESCE({texts}), _tailrace.unconverted FROM {{dataset}}.t ORDER BY id")
    assert [(text and text.rstrip("0") if "." in (text or "") else text, unfit) for text, unfit in found] == [
        (text, unfit) for text, unfit in expected
    ]
    assert rig.differences(rig.verify()["t"]) == []


def wkb(code, *parts, order="<"):
    body = b"".join(
        part if isinstance(part, bytes) else struct.pack(order + "Id"[isinstance(part, float)], part) for part in parts
    )
    return bytes([order == "<"]) + struct.pack(order + "I", code) + body


POINT = wkb(1, 1.0, 2.5, order=">")


@pytest.mark.parametrize(
    ("shape", "text"),
    [
        (wkb(2, 2, 0.0, 0.0, 1.0, 1.0), "LINESTRING (0.0 0.0, 1.0 1.0)"),
        (wkb(3, 1, 3, 0.0, 0.0, 1.0, 1.0, 0.0, 0.0), "POLYGON ((0.0 0.0, 1.0 1.0, 0.0 0.0))"),
        (wkb(0x2000_0004, 4326, 2, POINT, POINT), "MULTIPOINT ((1.0 2.5), (1.0 2.5))"),
        (wkb(7, 2, POINT, wkb(5, 0)), "GEOMETRYCOLLECTION (POINT (1.0 2.5), MULTILINESTRING EMPTY)"),
        (wkb(0x2000_0001, 3857, 1.0, 2.0), None),
        (wkb(0x8000_0001, 1.0, 2.0, 3.0), None),
        (wkb(2, 2**32 - 1, 0.0), None),
    ],
)
def test_a_postgis_shape_becomes_wkt_unless_it_has_heights_or_other_coordinates(shape, text):
    if text is None:
        with pytest.raises(ValueError):
            geography_text(shape.hex())
    else:
        assert geography_text(shape.hex().upper()) == text
