"""What a change becomes: an event, a soft delete, a raw row."""

import json
import re

from tests.support.history import TABLES, assert_each_change_once, start_appending

BIG = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 2000) n)"


def test_append_mode_has_a_row_for_each_change_in_order(rig):
    rig.sql(TABLES)
    start_appending(rig)
    rig.wait()
    rig.sql("UPDATE t SET n = 5 WHERE id = 1; UPDATE t SET id = -1 WHERE id = 1; UPDATE t SET n = 6 WHERE id = -1")
    rig.sql("ALTER TABLE t ADD added text; DELETE FROM t WHERE id = -1; UPDATE t SET added = 'x' WHERE id = 2")
    assert_each_change_once(rig)
    events = rig.query("SELECT _tailrace.op, id, n FROM {dataset}.t WHERE ABS(id) = 1 ORDER BY _tailrace.sequence")
    assert events == [
        *(("read", 1, 0), ("update", 1, 5), ("delete", 1, None)),
        *(("insert", -1, 5), ("update", -1, 6), ("delete", -1, None)),
    ]
    assert rig.query("SELECT added FROM {dataset}.t_latest WHERE id = 2") == [("x",)]
    table = rig.client.get_table(rig.table_id("t"))
    assert (table.table_constraints, table.clustering_fields, rig.object("t")["write_mode"]) == (None, ["id"], "append")


def test_an_appended_event_says_which_values_were_looked_up_or_are_missing(rig):
    rig.sql(
        f"CREATE TABLE t (id int PRIMARY KEY, n int, big text); INSERT INTO t SELECT generate_series(1, 2), 0, {BIG}"
    )
    rig.run(target=rig.target(write_mode="append"))
    with rig.paused():
        rig.sql("UPDATE t SET n = 1; UPDATE t SET n = 2; DELETE FROM t WHERE id = 2")
        rig.sql(f"INSERT INTO t VALUES (3, 0, {BIG}); UPDATE t SET n = 1 WHERE id = 3")
    rig.wait()
    updates = "SELECT id, n, LENGTH(big), _tailrace.unsent FROM {dataset}.t WHERE _tailrace.op = 'update' ORDER BY 1, 2"
    assert rig.query(updates) == [
        *((1, n, 64_000, {"big": "looked_up"}) for n in (1, 2)),
        *((2, n, None, {"big": "missing"}) for n in (1, 2)),
        (3, 1, 64_000, None),
    ]


def test_at_least_once_uses_the_default_stream_and_a_view_can_be_added_later(rig):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2)")
    rig.run(target=rig.target(write_mode="append", delivery="at_least_once"))
    rig.faults(lose_acks=1)
    rig.sql("UPDATE t SET n = 3 WHERE id = 1")
    rig.wait()
    rig.patch(target={"latest_view": True})
    rig.wait()
    assert rig.query("SELECT COUNT(*) FROM {dataset}.t") == [(4,)]
    assert rig.query("SELECT id, n FROM {dataset}.t_latest ORDER BY id") == [(1, 3), (2, 2)]
    assert rig.table_stats("t")["streams_created"] == 0


def test_a_stream_that_only_backfills_appends_once_and_ends(rig):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 100)")
    rig.tailrace.kill_at("chunk_after_finish")
    rig.run(target=rig.target(write_mode="append"), backfill={"only": True})
    assert rig.query("SELECT COUNT(*) FROM {dataset}.t") == [(100,)]
    rig.until_state("completed")
    rig.assert_equal()


def test_a_soft_delete_keeps_what_the_log_has_of_the_row(rig):
    rig.sql("""
        CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3), (4, 4);
        CREATE TABLE whole (LIKE t INCLUDING ALL); ALTER TABLE whole REPLICA IDENTITY FULL; INSERT INTO whole TABLE t
    """)
    rig.create(target=rig.target(soft_deletes=True), tables={"public.whole": {"filter": "n < 4"}})
    [warning] = [each for each in rig.post("validate")["problems"] if each["code"] == "soft_deletes_keep_only_keys"]
    assert (warning["object"], warning["sql"]) == ("public.t", "ALTER TABLE public.t REPLICA IDENTITY FULL;")
    rig.post("start")
    rig.wait()
    for table in ("t", "whole"):
        rig.sql(f"DELETE FROM {table} WHERE id <> 3; INSERT INTO {table} VALUES (2, 0)")
        rig.sql(f"UPDATE {table} SET n = 9 WHERE id = 3")
    rig.wait()
    rows = "SELECT id, n, _tailrace_deleted FROM {{dataset}}.{} ORDER BY id".format
    assert rig.query(rows("t")) == [(1, None, True), (2, 0, False), (3, 9, False), (4, None, True)]
    # What the filter keeps out leaves no trace.
    assert rig.query(rows("whole")) == [(1, 1, True), (2, 0, False)]


def test_raw_mode_has_the_key_and_the_whole_row_in_one_column(rig):
    formats = ("json", "string", "bytes")
    for name in formats:
        rig.sql(f"""
            CREATE TABLE as_{name} (
                id int PRIMARY KEY, data text, price numeric, real float8, day date, at timestamptz, doc jsonb,
                bin bytea, ok bool, secret text
            )
        """)
    fill = """INSERT INTO as_{} VALUES
        ({}, E'"é\\n\\\\', 1.50, 'NaN', 'infinity', '2024-01-02 03:04:05+01',
         '{{"n": 0.10000000000000001}}', 'a', true, 's'),
        ({}, NULL, NULL, 0.5, '2024-01-02', NULL, '[1]', NULL, NULL, NULL)"""
    columns = {"columns": {"secret": {"mask": "nullify"}, "ok": {"name": "is_ok"}}}
    for name in formats:
        rig.sql(fill.format(name, 1, 2))
    rig.run(tables={f"public.as_{name}": {"target": {"row_format": name}, **columns} for name in formats})
    for name in formats:
        rig.sql(fill.format(name, 3, 4))
        rig.sql(f"DELETE FROM as_{name} WHERE id = 2; ALTER TABLE as_{name} ADD later int")
    rig.wait()
    full = {"data": '"é\n\\', "price": "1.50", "real": "nan", "day": "infinity", "at": "2024-01-02 02:04:05.000000Z"}
    full |= {"bin": "YQ==", "is_ok": True, "secret": None}
    sparse = dict.fromkeys(full) | {"real": 0.5, "day": "2024-01-02", "doc": [1]}
    for name in formats:
        schema = rig.client.get_table(rig.table_id(f"as_{name}")).schema
        assert [(field.name, field.field_type) for field in schema][:-1] == [("id", "INTEGER"), ("data", name.upper())]
        rows = {
            key: data if name == "json" else json.loads(data, parse_float=lambda text: 0.5 if text == "0.5" else text)
            for key, data in rig.query(f"SELECT id, data FROM {{dataset}}.as_{name}")
        }
        for row in rows.values():
            assert row.pop("later", None) is None
        exact = full | {"doc": '{"n": 0.10000000000000001}' if name == "json" else {"n": "0.10000000000000001"}}
        assert rows == {1: exact | {"id": 1}, 3: exact | {"id": 3}, 4: sparse | {"id": 4}}


def test_changes_that_an_appended_table_skips_are_reported_as_a_gap_in_its_history(rig):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY, n int, x text); INSERT INTO t VALUES (1, 1), (2, 2)")
    rig.run(target=rig.target(write_mode="append", on_bad_row="fail"))
    with rig.paused():
        skipped_at = rig.value("SELECT to_char(now() AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS')")
        rig.faults(reject_rows_containing="poison")
        # In one transaction, since an earlier one would be delivered if it happened to be read by itself.
        rig.sql(
            "DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (3, 3); UPDATE t SET n = 11 WHERE id = 1;"
            "UPDATE t SET x = 'poison' WHERE id = 3; DELETE FROM t WHERE id = 3"
        )
    assert rig.trouble() == {"public.t": "row_rejected"}
    rig.act("t", "resume")
    gap = {each["code"]: each["message"] for each in rig.wait()["warnings"]}["history_gap"]
    start, end = re.findall(r"([-\d]+ [:\d]+) UTC", gap)
    assert start <= skipped_at <= end
    assert rig.rows("n, id") == [(1, 1), (2, 2), (11, 1)]
