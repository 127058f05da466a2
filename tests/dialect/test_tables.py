"""BigQuery tables in Datastream's dialect."""

import time
from datetime import UTC, date, datetime
from datetime import time as time_of_day
from decimal import Decimal
from random import Random
from uuid import UUID

import pytest

# How Datastream's users pick each key's row from an append-only table.
_LATEST = """
SELECT id, n FROM (
    SELECT * FROM {dataset}.t
    QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY datastream_metadata.source_timestamp DESC, %s DESC) = 1
) WHERE datastream_metadata.change_type NOT IN ('DELETE', 'UPDATE-DELETE') ORDER BY id
"""


def types_of(rig, table):
    def spelt(field):
        inner = ", ".join(f"{each.name} {spelt(each)}" for each in field.fields) or field.field_type
        return f"[{inner}]" if field.mode == "REPEATED" else inner

    return {field.name: spelt(field) for field in rig.client.get_table(rig.table_id(table)).schema}


def test_datastream_metadata_has_its_three_shapes(rig):
    rig.sql("""
        CREATE TABLE "merged.t+" (id int PRIMARY KEY, "a+b$c" int, datastream_metadata int);
        CREATE TABLE keyless (id int); ALTER TABLE keyless REPLICA IDENTITY FULL;
        CREATE TABLE appended (id int PRIMARY KEY);
        INSERT INTO "merged.t+" VALUES (1, 2, 3); INSERT INTO keyless VALUES (1), (1)
    """)
    began = int(time.time() * 1000)
    tables = {"public.appended": {"target": {"write_mode": "append"}}}
    rig.run(target={"dataset": rig.name, "dialect": "datastream"}, tables=tables)
    rig.sql('INSERT INTO "merged.t+" VALUES (2, 2, 3); DELETE FROM keyless')
    rig.assert_equal('public."merged.t+"')

    common, merged = "uuid STRING, source_timestamp INTEGER", types_of(rig, "public_merged_t_")
    assert list(merged) == ["id", "a_b_c", "datastream_metadata_2", "datastream_metadata", "_tailrace"]
    assert merged["datastream_metadata"] == common
    assert types_of(rig, "public_keyless")["datastream_metadata"] == f"{common}, is_deleted BOOLEAN"
    appended = f"{common}, change_sequence_number STRING, change_type STRING, sort_keys [STRING]"
    assert types_of(rig, "public_appended")["datastream_metadata"] == appended
    stamps = [each for table in ("merged_t_", "keyless") for each in metadata_of(rig, f"public_{table}")]
    assert len({UUID(each["uuid"]) for each in stamps}) == 6
    assert all(began <= each["source_timestamp"] <= time.time() * 1000 for each in stamps)
    assert sorted(each["is_deleted"] for each in stamps[2:]) == [False, False, True, True]


def metadata_of(rig, table):
    return [found for (found,) in rig.query(f"SELECT datastream_metadata FROM {{dataset}}.{table}")]


@pytest.mark.parametrize(("source", "update"), [("postgres", "UPDATE"), ("mysql", "UPDATE-INSERT")])
def test_sql_written_for_datastream_finds_each_keys_latest_row(request, new_rig, source, update):
    rig = new_rig(server=request.getfixturevalue(source))
    app = rig.application()
    app.create("t", 4)
    # The chunk is sent after changes that it has not seen.
    with rig.tailrace.holding("chunk_before_write"):
        rig.start(target=rig.target(dialect="datastream", write_mode="append"))
        rig.tailrace.reached("chunk_before_write")
        app.begin()
        for number in range(20):
            app.update("t", 1, n=number)
        app.update("t", 2, id=20)
        app.delete("t", 3)
        app.commit()
    rig.wait()
    orders = ["datastream_metadata.change_sequence_number", "ARRAY_TO_STRING(datastream_metadata.sort_keys, ' ')"]
    for order in orders + ["datastream_metadata.sort_keys[OFFSET(1)]"] * (source == "postgres"):
        assert rig.query(_LATEST % order) == [(1, 19), (4, 4), (20, 2)]
    kinds = {each["change_type"] for each in metadata_of(rig, "t")}
    assert kinds == {"INSERT", update, "UPDATE-DELETE", "UPDATE-INSERT", "DELETE"}
    app.truncate("t")
    rig.wait()
    assert (None, None) not in rig.query(_LATEST % orders[0])


_LAST = datetime(9999, 12, 31, 23, 59, 59, 999_000, UTC)
_TYPES = {
    "postgres": [
        ("numeric", "'1.50'", "STRING", "1.50"),
        ("numeric", "'NaN'", "STRING", "NaN"),
        ("numeric(12, 2)", "1.5", "NUMERIC", Decimal("1.5")),
        ("money", "-1234.5", "FLOAT", -1234.5),
        ("timestamp", "'2024-02-08 08:15'", "TIMESTAMP", datetime(2024, 2, 8, 8, 15, tzinfo=UTC)),
        ("timestamptz", "'infinity'", "TIMESTAMP", _LAST),
        ("date", "'-infinity'", "DATE", date.min),
        ("timetz", "'01:30+02'", "TIME", time_of_day(23, 30)),
        ("varbit", "B'0110'", "BYTES", b"0110"),
        ("int[]", "'{1}'", "JSON", [1]),
        ("int4range", "'[1,3)'", "STRING", "[1,3)"),
    ],
    "mysql": [
        ("blob", "0x00ff", "STRING", "00ff"),
        ("varbinary(4)", "''", "STRING", ""),
        ("bit(64)", "5", "INTEGER", 5),
        ("bigint unsigned", str(2**64 - 1), "NUMERIC", Decimal(2**64 - 1)),
        ("bool", "true", "INTEGER", 1),
        ("datetime", "'2024-02-08 08:15'", "DATETIME", datetime(2024, 2, 8, 8, 15)),
    ],
}


@pytest.mark.parametrize("source", _TYPES)
def test_types_are_datastreams_and_verify_as_equal(request, new_rig, source):
    rig = new_rig(server=request.getfixturevalue(source))
    declared, literals, types, values = zip(*_TYPES[source], strict=True)
    columns = {f"c{place}": kind for place, kind in enumerate(declared)}
    rig.application().create("t", columns=columns)
    rig.sql(f"INSERT INTO t VALUES (1, {', '.join(literals)})")
    rig.run(target=rig.target(dialect="datastream"))
    rig.sql(f"INSERT INTO t VALUES (2, {', '.join(literals)})")
    rig.wait()
    assert tuple(types_of(rig, "t")[name] for name in columns) == types
    assert rig.rows(", ".join(["id", *columns])) == [(1, *values), (2, *values)]
    assert rig.verify()["t"]["state"] == "equal"


@pytest.mark.parametrize(
    ("source", "kind", "literal"), [("postgres", "timestamp", "'2024-01-0{}'"), ("mysql", "varbinary(4)", "0xff0{}")]
)
def test_a_converted_key_is_swept_and_repaired_like_any_other(request, new_rig, source, kind, literal):
    rig = new_rig(server=request.getfixturevalue(source))
    rig.sql(f"CREATE TABLE t (id {kind} PRIMARY KEY)")
    rig.sql(f"INSERT INTO t VALUES ({literal.format(1)}), ({literal.format(2)})")
    rig.run(target=rig.target(dialect="datastream"))
    rig.sql("TRUNCATE TABLE t")
    rig.sql(f"INSERT INTO t VALUES ({literal.format(3)})")
    rig.wait()
    assert len(rig.rows("id")) == 1
    assert rig.verify()["t"]["state"] == "equal"


@pytest.mark.slow
@pytest.mark.parametrize("source", ["postgres", "mysql"])
def test_random_values_in_the_dialect_verify_as_equal_and_none_is_refused(request, new_rig, source):
    rig = new_rig(server=request.getfixturevalue(source))
    random = Random(5)
    types = {name: each for name, each in rig.values.generators(rig).items() if not name.endswith("[]")}
    rig.application().create("t", columns={f"c{place}": name for place, name in enumerate(list(types)[:75])})
    rows = [[generate(random) for generate in list(types.values())[:75]] for _ in range(100)]
    rig.values.insert(rig, "t", ([key, *row] for key, row in enumerate(rows)))
    rig.run(target=rig.target(dialect="datastream"))
    rig.values.insert(rig, "t", ([key, *row] for key, row in enumerate(rows, 100)))
    assert rig.warnings() == {}
    assert rig.rows("COUNT(*)") == [(200,)]
    assert rig.verify()["t"]["state"] == "equal"


def test_datasets_can_be_in_another_project_than_the_connections(rig):
    rig.application().create("t", 2)
    rig.run(target=rig.target(project_id="elsewhere", location="EU"))
    assert rig.object("t")["destination_table"] == f"elsewhere.{rig.name}.t"
    rig.assert_equal()
    assert rig.verify()["t"]["state"] == "equal"


def test_settings_that_the_dialect_lacks_are_refused(rig):
    for target, words in [
        ({"existing_rows": "take_over"}, "needs dialect: datastream"),
        ({"dialect": "datastream", "soft_deletes": True}, "soft_deletes"),
        ({"dialect": "datastream", "existing_rows": "take_over", "metadata_column": False}, "needs metadata_column"),
    ]:
        assert words in rig.tailrace.refusal("POST", "/streams", rig.definition(target=rig.target(**target)))["detail"]
