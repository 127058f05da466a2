"""What events say, and how they are cut into files."""

import json
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from uuid import UUID

import numpy as np
import pyarrow as pa
import pytest

from tailrace.core.batch import LogOrigin
from tailrace.sources.postgresql.datastream import PostgresDialect
from tests.support.files import change_type, events_in, remarks_of
from tests.support.waiting import eventually


@pytest.mark.parametrize(("source", "update"), [("postgres", "UPDATE"), ("mysql", "UPDATE-INSERT")])
def test_each_kind_of_change_has_datastreams_name_and_its_place_in_the_order(request, files_rig, source, update):
    rig = files_rig(request.getfixturevalue(source), format="json", compression="gzip", schema_file=True)
    app = rig.application()
    app.create("t", 1)
    rig.run()
    app.begin()
    app.insert("t", 2)
    app.update("t", 2, n=3)
    app.update("t", 2, n=4)
    app.update("t", 2, id=5)
    app.delete("t", 1)
    app.commit()
    app.truncate("t")
    rig.wait()
    events = rig.destination.events()
    assert [(change_type(each), each["source_metadata"]["is_deleted"], each["payload"]["id"]) for each in events] == [
        ("INSERT", False, 1),
        ("INSERT", False, 2),
        *[(update, False, 2)] * 2,
        ("UPDATE-DELETE", True, 2),
        ("UPDATE-INSERT", False, 5),
        ("DELETE", True, 1),
        ("TRUNCATE", True, None),
    ]
    # Some consumers order by the position alone.
    assert len({tuple(each["sort_keys"][:3]) for each in events[:5]}) == 5
    positions = [each["source_metadata"].get("lsn") or each["source_metadata"].get("log_position") for each in events]
    assert sorted(set(positions[1:5])) == positions[1:5]
    assert len({UUID(each["uuid"]) for each in events}) == len(events)
    assert {each["stream_name"] for each in events} == {f"projects/tailrace/locations/global/streams/{rig.name}"}
    assert "backfill" in events[0]["read_method"] and "cdc" in events[1]["read_method"]
    times = [each["source_timestamp"] for each in events]
    assert times == sorted(times) and re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}000Z", times[1])
    assert abs(datetime.fromisoformat(times[1]) - datetime.now(UTC)) < timedelta(minutes=5)

    files = rig.destination.files()
    for path in (path for path in files if not path.endswith(".schema")):
        first = events_in(path, files[path])[0]
        name = rf"{first['schema_key']}_{first['read_method']}_-?\d+_\d+_\d+\.jsonl\.gz"
        assert re.fullmatch(rf"lake/{rig.namespace}_t/\d{{4}}(/\d\d){{4}}/{name}", path)
        assert "backfill" in path or re.sub(r"\D", "/", first["source_timestamp"][:16]) in path
        schema = json.loads(files[path.replace(".jsonl.gz", ".schema")])
        assert [field["name"] for field in schema["fields"]] == list(first)


def test_an_insert_that_waited_for_the_delete_of_its_key_sorts_after_it(rig, files):
    rig.application().create("t", 1)
    rig.run()
    deleter = rig.application()
    deleter.begin()
    deleter.update("t", 1, n=2)
    with ThreadPoolExecutor() as pool:
        inserted = pool.submit(rig.application().insert, "t", 1)
        eventually(lambda: rig.value("SELECT count(*) FROM pg_locks WHERE NOT granted"))
        deleter.delete("t", 1)
        deleter.commit()
        inserted.result()
    rig.assert_equal()
    assert list(map(change_type, files.events())) == ["INSERT", "UPDATE", "DELETE", "INSERT"]


@pytest.mark.parametrize("first_commit", [16, 2**32 - 64, 2**51 - 64, 2**62])
def test_postgresqls_sort_keys_keep_the_order_of_any_transactions(first_commit):
    changes = [(first_commit + 32 * place, ordinal) for place in range(4) for ordinal in (0, 1, 131_071, 2**20, 2**40)]
    commits, ordinals = np.array(changes, np.uint64).T
    origin = LogOrigin(commits >> 32, commits & 0xFFFFFFFF, ordinals, pa.nulls(len(changes)))
    keys = list(zip(*(each.to_pylist() for each in PostgresDialect().places(origin)), strict=True))
    assert keys == sorted(set(keys))


@pytest.mark.parametrize("source", ["postgres", pytest.param("mysql", marks=pytest.mark.slow)])
def test_a_table_with_no_key_can_be_replayed_through_updates_and_a_second_backfill(request, files_rig, source):
    rig = files_rig(request.getfixturevalue(source))
    app = rig.application()
    app.create("t", 3, key=None)
    if source == "postgres":
        rig.sql("ALTER TABLE t REPLICA IDENTITY FULL")
    rig.run()
    app.insert("t", 1)
    app.update("t", 1, 2, n=7)
    app.delete("t", 2)
    rig.assert_equal()
    rig.backfill("t")
    rig.assert_equal()
    assert rig.warnings() == {}


def test_a_file_is_closed_by_size_by_age_and_by_a_schema_change(files_rig):
    rig = files_rig(rotation_bytes="20KB", rotation_seconds=3600)
    app, files = rig.application(), rig.destination
    app.create("t", 500)
    rig.run()
    sizes = sorted(map(len, files.files().values()))
    assert len(sizes) > 4 and sizes[1] > 19_000 and sizes[-1] < 22_000

    with rig.paused():
        app.update("t", 1, n=0)
        app.add_column("t", "dropped")
        app.update("t", 2, dropped=7)
    rig.wait()
    with rig.paused():
        app.update("t", 3, dropped=8)
        app.drop_column("t", "dropped")
        app.update("t", 4, n=0)
    rig.assert_equal()
    *_, before, after = files.events()
    assert (before["payload"], after["payload"]) == ({"id": 3, "n": 3, "dropped": 8}, {"id": 4, "n": 0})
    assert before["schema_key"] != after["schema_key"]

    rig.patch(target={"rotation_seconds": 0.2})
    app.insert("t", 1000)
    eventually(lambda: files.events()[-1]["payload"]["id"] == 1000)


def test_a_renamed_column_is_backfilled_so_that_a_replay_has_its_values(rig, files):
    rig.application().create("t", 3)
    rig.run()
    rig.sql("ALTER TABLE t RENAME n TO m")
    rig.assert_equal()


def test_tables_whose_names_meet_get_folders_of_their_own(rig, files):
    rig.sql('CREATE SCHEMA a; CREATE SCHEMA a_b; CREATE SCHEMA ".a"')
    for table in ('"a_b".c', 'a."b_c"', 'a."../up"', '".a"."x"'):
        rig.sql(f"CREATE TABLE {table} (id int PRIMARY KEY); INSERT INTO {table} VALUES (1)")
    rig.run()
    assert sorted(path.split("/")[1] for path in files.files()) == ["_a_x", "a_.._up", "a_b_c", "a_b_c_2"]


def test_a_value_that_was_looked_up_is_marked(rig, files):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY, n int, body text); ALTER TABLE t ALTER body SET STORAGE EXTERNAL")
    rig.sql("INSERT INTO t VALUES (1, 0, repeat('x', 9000))")
    rig.run()
    rig.sql("UPDATE t SET id = 2")
    rig.assert_equal()
    assert [(change_type(each), remarks_of(each)) for each in sorted(files.events()[1:], key=change_type)] == [
        ("UPDATE-DELETE", {}),
        ("UPDATE-INSERT", {"unsent": {"body": "looked_up"}}),
    ]


def test_a_new_stream_marks_the_files_that_were_there_as_history(rig, files):
    app = rig.application()
    app.create("t", 3)
    app.create("keyless", 3, key=None)
    rig.run()
    rig.tailrace.call("DELETE", rig.path)
    app.delete("t", 1)
    rig.create()
    assert rig.problems()["destination_has_files"]["severity"] == "warning"
    rig.post("start")
    rig.assert_equal()
    rig.act("keyless", "rebuild")
    rig.assert_equal()
    assert Counter(map(change_type, files.events("keyless"))) == {"INSERT": 9, "TRUNCATE": 2}


@pytest.mark.parametrize(
    "format", ["avro", *(pytest.param(name, marks=pytest.mark.slow) for name in ("json", "parquet"))]
)
def test_files_can_be_previewed_but_not_verified(files_rig, storage, format):
    rig = files_rig(storage=storage, format=format)
    rig.application().create("t", 3)
    rig.run()
    preview = rig.tailrace.call("POST", f"{rig.object_path('t')}/destination/preview", limit=2)
    assert (preview["columns"][1:], preview["rows"]) == (["id", "n"], [["INSERT", "1", "1"], ["INSERT", "2", "2"]])
    answer = rig.tailrace.call("POST", f"{rig.path}/verify")
    assert (answer["items"], [each["code"] for each in answer["skipped"]]) == ([], ["destination_write_only"])
