"""What the dashboard reads: summaries, windows of objects, their columns and their rows."""

import json


def test_a_summary_adds_up_the_objects_and_a_list_is_entered_anywhere(rig):
    for name, rows in {"a": 30, "b": 20, "c": 10, "d": 0}.items():
        rig.sql(f"CREATE TABLE {name} (id int PRIMARY KEY); INSERT INTO {name} SELECT generate_series(1, {rows})")
    rig.sql("ANALYZE a, b, c, d")
    rig.run(backfill={"auto": False})
    for name in "ab":
        rig.backfill(name)
    rig.wait()
    rig.sql("ALTER TABLE d DROP CONSTRAINT d_pkey")
    assert list(rig.trouble()) == ["public.d"]
    summary = rig.tailrace.call("GET", f"{rig.path}/summary")
    assert (summary["objects"], summary["objects_with_problems"]) == (4, 1)
    assert summary["object_states"] == {"flowing": 3, "parked": 1}
    assert summary["backfill"] == {
        "states": {"completed": 2, "not_started": 2},
        "rows_done": 50,
        "estimated_rows": 50,
        "rows_per_second": None,
        "eta_seconds": None,
    }
    assert [each["backfill"] for each in rig.tailrace.items("/overview", q=rig.name)] == [summary["backfill"]]

    def names(**query):
        return "".join(item["name"][-1] for item in rig.tailrace.items(f"{rig.path}/objects", **query))

    assert (names(has_problem=True), names(has_problem=False)) == ("d", "abc")
    assert (names(offset=1, limit=2), names(offset=3, sort="-name"), names(offset=9)) == ("bc", "a", "")

    rig.sql("CREATE TABLE keyless (n int); ALTER TABLE keyless REPLICA IDENTITY FULL")
    assert list(rig.trouble()) == ["public.d"]
    rig.client.delete_table(rig.table_id("keyless"))
    rig.trouble()
    rig.until_state("failed_permanently")
    assert (names(has_problem=True), names(has_problem=False)) == ("ds", "abc")


def test_a_preview_gives_each_type_as_text_and_is_not_left_in_the_control_database(rig, stored_bytes):
    columns = (
        "id float8 PRIMARY KEY, t text, n numeric, b bytea, j jsonb, i interval, at timestamptz, ok bool, card text"
    )
    rig.sql(f"CREATE TABLE t ({columns})")
    values = (
        """1.5, %s, 0.00000001, '\\x00ff', '"quoted"', '1 mon -2 days 00:00:03.5', '2026-01-02 03:04:05Z', true, 'x'"""
    )
    rig.sql(f"INSERT INTO t VALUES ({values})", [private := f"private-{rig.name}" + "x" * 600])
    rig.run(tables={"public.t": {"exclude_columns": ["card"]}})
    path = f"{rig.object_path('t')}/destination"
    mapped = {each.pop("name"): tuple(each.values()) for each in rig.tailrace.items(f"{path}/columns")}
    assert mapped["id"] == (True, "double precision", "id", "STRING", None)
    assert (mapped["n"][3], mapped["card"]) == ("BIGNUMERIC", (False, None, None, None, None))

    preview = rig.tailrace.call("POST", f"{path}/preview")
    [[*row, metadata]] = preview["rows"]
    assert row == [
        "1.5",
        f"{private[:500]}…",
        "0.00000001",
        "AP8=",
        '"quoted"',
        "P0Y1M-2DT0H0M3.5S",
        "2026-01-02T03:04:05+00:00",
        "true",
    ]
    assert (preview["columns"][-1], json.loads(metadata)["op"], preview["note"]) == ("_tailrace", "read", None)
    assert private[:30].encode() not in stored_bytes()

    rig.faults(query_bytes=2 << 30)
    listed = rig.tailrace.call("POST", f"{path}/preview")
    assert (listed["rows"], "free listing" in listed["note"]) == (preview["rows"], True)
    rig.client.delete_table(rig.table_id("t"))
    assert rig.tailrace.refusal("POST", f"{path}/preview")["code"] == "destination_table_missing"
