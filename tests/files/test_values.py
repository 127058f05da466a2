"""Every type, in every format."""

from datetime import UTC, date, datetime, time
from random import Random

import pytest

from tests.support.files import remarks_of

_FORMATS = ["avro", *(pytest.param(name, marks=pytest.mark.slow) for name in ("json", "parquet"))]
# Those that become something else altogether have a test of their own.
_CONVERTED = ("money", "timetz", "bit(5)", "varbit", "bit(64)")


@pytest.mark.parametrize("source", ["postgres", pytest.param("mysql", marks=pytest.mark.slow)])
@pytest.mark.parametrize("format", _FORMATS)
def test_random_values_of_every_type_reach_files_by_both_paths(request, files_rig, source, format, full_size):
    rig = files_rig(request.getfixturevalue(source), format=format)
    random, app, count = Random(3), rig.application(), 1500 if full_size else 60
    types = {name: generate for name, generate in rig.values.generators(rig).items() if name not in _CONVERTED}
    tables = {}
    for number, first in enumerate(range(0, len(types), 24)):
        chosen = list(types)[first : first + 24]
        app.create(f"t{number}", columns={f"c{place}": name for place, name in enumerate(chosen)})
        tables[f"t{number}"] = [
            [None if random.random() < 0.1 else types[name](random) for name in chosen] for _ in range(count)
        ]
        rig.values.insert(rig, f"t{number}", ([key, *row] for key, row in enumerate(tables[f"t{number}"])))
    rig.run()
    for table, rows in tables.items():
        rig.values.insert(rig, table, ([key, *row] for key, row in enumerate(rows, count)))
        app.update(table, 1, id=-1)
    rig.assert_equal()


_LAST = datetime(9999, 12, 31, 23, 59, 59, 999_000, UTC)
_EXPECTED = {
    "avro": [-1234.56, {"time": 45_000_500_000, "offset": -19_800_000}, b"0110", date.min, _LAST],
    "parquet": [-1234.56, {"time": time(12, 30, 0, 500_000), "offset": -19_800_000}, b"0110", date.min, _LAST],
    "json": ["-1234.56", "12:30:00.500000-05:30", "MDExMA==", "0001-01-01", "9999-12-31T23:59:59.999000Z"],
}


def test_money_zoned_times_bits_and_infinity_are_as_datastream_writes_them(rig, files):
    for format in _EXPECTED:
        rig.sql(f"""
            CREATE TABLE {format}_t (id int PRIMARY KEY, m money, z timetz, b varbit, d date, t timestamp);
            INSERT INTO {format}_t VALUES (1, -1234.56, '12:30:00.5-05:30', B'0110', '-infinity', 'infinity'),
                (2, 92233720368547758.07, '24:00+00', NULL, '0044-03-15 BC', NULL)
        """)
    rig.run(tables={f"public.{format}_t": {"target": {"format": format}} for format in _EXPECTED})
    for format, expected in _EXPECTED.items():
        fitting, unfit = sorted(files.events(f"{format}_t"), key=lambda event: event["payload"]["id"])
        values = list(fitting["payload"].values())[1:]
        assert (list(map(str, values)) if format == "json" else values) == expected
        assert remarks_of(fitting) == {"unconverted": {"d": "-infinity", "t": "infinity"}}
        assert set(unfit["payload"].values()) == {2, None}
        texts = {"m": "$92,233,720,368,547,758.07", "z": "24:00:00+00", "d": "0044-03-15 BC"}
        assert remarks_of(unfit) == {"unconverted": texts}
        assert rig.object(f"{format}_t")["unconverted_values"] == 5


def test_masks_filters_and_names_apply_to_files(rig, files):
    rig.sql("""
        CREATE TABLE t (id int PRIMARY KEY, "e-mail" text, e_mail text, "9 lives" int[], secret text, n numeric(5, 1));
        INSERT INTO t VALUES (1, 'a@b', 'plain', '{1}', 's', 1.5), (2, 'c@d', 'plain', '{2}', 's', 2.5)
    """)
    rig.tailrace.call("PATCH", rig.destination_path, {"mask_key": "0123456789abcdef"})
    columns = {
        "e-mail": {"mask": "hash"},
        "9 lives": {"mask": "constant", "value": '{"no": "array"}'},
        "n": {"name": "amount", "type": "STRING"},
    }
    rig.run(tables={"public.t": {"columns": columns, "exclude_columns": ["secret"], "filter": "id = 1"}})
    [event] = files.events()
    assert len(event["payload"].pop("e_mail_2")) == 32
    assert event["payload"] == {"id": 1, "e_mail": "plain", "_9_lives": None, "amount": "1.5"}
    assert remarks_of(event) == {"unconverted": {"_9_lives": '{"no": "array"}'}}
    refusal = rig.tailrace.refusal("PATCH", rig.path, {"tables": {"public.t": {"columns": {"n": {"type": "INT64"}}}}})
    assert "only be STRING" in refusal["detail"]


def test_a_key_that_its_type_cannot_hold_is_a_dead_letter(rig, files):
    rig.sql("CREATE TABLE t (day date PRIMARY KEY); INSERT INTO t VALUES ('infinity'), ('9999-12-31')")
    rig.start()
    assert rig.trouble() == {"public.t": "dead_letters"}
    assert [(each["code"], each["key"]) for each in rig.dead_letters()] == [("key_unfit", {"day": "infinity"})]
    assert [event["payload"] for event in files.events()] == [{"day": date.max}]


@pytest.mark.slow
@pytest.mark.parametrize("format", ["avro", "json", "parquet"])
def test_a_row_of_100_mb_is_written_and_a_larger_one_is_a_dead_letter(files_rig, format):
    rig = files_rig(format=format)
    rig.sql("CREATE TABLE t (id int PRIMARY KEY, body text); INSERT INTO t VALUES (1, repeat('a', 100000000))")
    rig.run()
    rig.sql("INSERT INTO t VALUES (2, repeat('b', 100000000)), (3, repeat('c', 105000000)), (4, 'd')")
    assert rig.trouble() == {"public.t": "dead_letters"}
    assert [(each["code"], each["key"]) for each in rig.dead_letters()] == [("row_too_large", {"id": "3"})]
    bodies = [event["payload"]["body"] for event in rig.destination.events()]
    assert [(body[0], body.count(body[0])) for body in bodies] == [("a", 10**8), ("b", 10**8), ("d", 1)]
