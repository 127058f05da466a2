"""Ways to start, streams that only backfill, bulk backfills, and the history of it all."""

from datetime import datetime

from tests.support.waiting import eventually

TABLE = "CREATE TABLE {0} (id int PRIMARY KEY, n int); INSERT INTO {0} SELECT n, 0 FROM generate_series(1, 50) n;"


def start(rig, **options):
    return rig.tailrace.request("POST", f"{rig.path}/start", options).json()


def states(rig):
    return {name.removeprefix("public."): item["backfill"]["state"] for name, item in rig.objects().items()}


def test_a_start_without_a_backfill_copies_changes_and_backfills_later_tables(rig):
    rig.sql(TABLE.format("t"))
    rig.create()
    assert start(rig, backfill=False)["state"] == start(rig, backfill=False)["state"] == "running"
    rig.sql("UPDATE t SET n = 1 WHERE id = 7;" + TABLE.format("later"))
    assert [warning["object"] for warning in rig.wait()["warnings"]] == ["public.t"]
    assert rig.query("SELECT id, n FROM {dataset}.t") == [(7, 1)]
    rig.assert_equal("later")
    assert start(rig, position="0/1")["code"] == "stream_already_started"
    rig.backfill("t")
    rig.assert_equal()


def test_a_start_from_a_position_copies_exactly_what_was_committed_after_it(new_rig, own_postgres):
    # Another slot on the server would make this one seem older than it is.
    rig = new_rig(server=own_postgres())
    rig.sql("".join(map(TABLE.format, ("t", "retyped", "published"))) + "CREATE PUBLICATION mine FOR TABLE t, retyped")
    rig.create()
    assert start(rig, position="0/1")["problems"][0]["code"] == "position_unavailable"
    rig.sql("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", [rig.name])
    rig.patch(source_options={"slot": rig.name, "publication": "mine"})
    rig.sql("UPDATE t SET n = 1 WHERE id = 1")
    straddling = rig.connect()
    straddling.execute("BEGIN; UPDATE t SET n = 2 WHERE id = 2")
    position = rig.value("SELECT pg_current_wal_lsn()::text")
    straddling.execute("COMMIT")
    rig.sql("UPDATE t SET n = 3 WHERE id = 3")
    rig.sql("UPDATE retyped SET n = 5; ALTER TABLE retyped ALTER n TYPE int USING n * 100")
    rig.sql("UPDATE published SET n = 1; ALTER PUBLICATION mine ADD TABLE published")

    problems = start(rig, position=position, backfill=False)["problems"]
    suspects = {problem["object"] for problem in problems if problem["code"] == "altered_since_position"}
    assert suspects == {"public.retyped", "public.published"}
    rig.patch(include=["public.t"])
    for wrong, advice in (("0/1", "offers the log from"), ("FF/0", "offers the log from"), ("yesterday", "not an LSN")):
        assert advice in start(rig, position=wrong)["detail"]
    forced = rig.tailrace.call("POST", f"{rig.path}/start", {"position": "0/1"}, force=True)
    assert (forced["state"], forced["error"]["code"]) == ("failed_permanently", "position_unavailable")
    assert start(rig, position=position, backfill=False)["state"] == "running"
    rig.wait()
    assert rig.query("SELECT id, n FROM {dataset}.t ORDER BY id") == [(2, 2), (3, 3)]


def test_a_stream_that_only_backfills_needs_nothing_of_the_log_and_ends(new_rig, own_postgres):
    rig = new_rig(server=own_postgres(wal_level="minimal", max_wal_senders="0", max_replication_slots="0"))
    rig.admin.execute(
        TABLE.format("t")
        + TABLE.format("later")
        + "CREATE UNLOGGED TABLE keyless (n int, twice int GENERATED ALWAYS AS (n * 2) STORED);"
        f"INSERT INTO keyless VALUES (1), (1), (2); GRANT SELECT ON t, later, keyless TO {rig.name};"
        f"ALTER ROLE {rig.name} NOREPLICATION; ALTER ROLE {rig.name} SET default_transaction_read_only = on"
    )
    rig.run(backfill={"only": True, "chunk_rows": 10}, exclude=["public.later"])
    assert (rig.until_state("completed")["checkpoint"], rig.value("SELECT count(*) FROM pg_publication")) == (None, 0)
    rig.assert_equal()
    assert rig.object("t")["state"] == "backfill_only"
    assert f'objects{{state="backfill_only",stream="{rig.name}"}} 2' in rig.tailrace.http.get("/metrics").text
    eventually(lambda: rig.leases() == [])
    assert rig.post("pause")["state"] == "completed"
    assert rig.tailrace.refusal("PATCH", rig.path, {"backfill": {"only": False}})["code"] == "field_is_fixed"

    # What becomes of a table once it has been copied is no concern of the stream's.
    rig.admin.execute("DROP TABLE keyless; ALTER TABLE t DROP n")
    rig.patch(exclude=[])
    rig.until_state("completed")
    rig.assert_equal("later")
    assert states(rig) == dict.fromkeys(("keyless", "later", "t"), "completed")
    assert rig.tailrace.request("DELETE", rig.path).status_code == 204


def test_a_stream_that_only_backfills_does_not_end_with_a_table_unfinished(rig):
    rig.sql(TABLE.format("t") + TABLE.format("u"))
    rig.start(backfill={"only": True, "max_rows_per_second": 4})
    rig.backfill("t", "stop")
    rig.patch(backfill={"max_rows_per_second": None})
    assert (rig.trouble(), rig.stream()["state"]) == ({"public.t": "backfill_stopped"}, "running")
    rig.backfill("t")
    rig.until_state("completed")
    rig.assert_equal()


def test_backfills_are_started_and_stopped_in_bulk(rig):
    rig.sql("".join(TABLE.format(name) for name in ("a1", "a2", "b")) + "CREATE UNLOGGED TABLE out (n int)")
    rig.run(backfill={"auto": False, "max_rows_per_second": 1})

    def bulk(action, **choice):
        return rig.tailrace.request("POST", f"{rig.path}/backfill/{action}", choice or None).json()

    assert bulk("start", objects=["public.b", "public.typo"])["code"] == "object_not_found"
    result = bulk("start", objects=["public.a*", "public.out"])
    assert (result["changed"], result["refused"][0]["object"]) == (["public.a1", "public.a2"], "public.out")
    assert bulk("start", objects=["public.a1"])["unchanged"] == ["public.a1"]
    assert bulk("stop")["changed"] == ["public.a1", "public.a2"]
    assert states(rig) == {"a1": "stopped", "a2": "stopped", "b": "not_started", "out": "unsupported"}
    rig.patch(backfill={"max_rows_per_second": None})
    assert bulk("start", backfill_states=["not_started"])["changed"] == ["public.b"]
    rig.until_backfill("b", "completed")
    assert bulk("start")["changed"] == ["public.a1", "public.a2"]
    rig.sql("UPDATE a2 SET n = 1 WHERE id < 3; UPDATE b SET n = 1")
    rig.assert_equal()

    def names(**parameters):
        page = rig.tailrace.call("GET", f"{rig.path}/objects", limit=1, **parameters)
        rest = names(**parameters | {"cursor": page["next"]}) if page["next"] else []
        return [item["name"].removeprefix("public.") for item in page["items"]] + rest

    assert names(sort="-changes", state="flowing") == ["b", "a2", "a1"]
    assert names(sort="last_change_at", q="A") == ["a1", "a2"]
    assert names(sort="-state") == ["out", "b", "a2", "a1"]
    assert names(sort="estimated_rows", backfill_state=["unsupported", "stopped"]) == ["out"]


def test_the_history_tells_what_happened_and_who_did_it(rig, sign_in, name):
    rig.sql(TABLE.format("t"))
    rig.run()
    assert sign_in("operator").post(f"{rig.path}/pause").is_success
    rig.until_state("paused")
    rig.post("resume")
    rig.sql("ALTER TABLE t ADD note text")
    rig.wait()
    rig.sql("ALTER TABLE t DROP CONSTRAINT t_pkey")
    rig.trouble()
    rig.patch(exclude=["public.t"])
    rig.wait()
    admin = "token:admin"
    events = [event for event in rig.events() if not event["kind"].startswith("alert")]
    assert [(event["kind"], event["actor"], event["object"]) for event in events] == [
        ("created", admin, None),
        ("started", admin, None),
        ("object_added", None, "public.t"),
        ("running", None, None),
        ("backfill_completed", None, "public.t"),
        ("pausing", name, None),
        ("paused", None, None),
        ("resumed", admin, None),
        ("running", None, None),
        ("schema_changed", None, "public.t"),
        ("object_parked", None, "public.t"),
        ("edited", admin, None),
        ("object_removed", None, "public.t"),
        ("running", None, None),
    ]
    assert [event["code"] for event in rig.events(kind="object_parked", object="public.t")] == ["key_lost"]


def test_a_failed_stream_retries_by_itself_ever_more_slowly_and_says_so_once(rig):
    rig.sql(TABLE.format("t"))
    rig.run()
    with rig.paused():
        rig.admin.execute(f"ALTER ROLE {rig.name} CONNECTION LIMIT 0")
        rig.sql("UPDATE t SET n = 1")
    due = []
    while len(due) < 3:
        due.append(eventually(lambda: rig.stream()["retry_at"], lambda time: time and time not in due))
    rig.admin.execute(f"ALTER ROLE {rig.name} CONNECTION LIMIT -1")
    assert (datetime.fromisoformat(due[2]) - datetime.fromisoformat(due[1])).total_seconds() >= 2
    rig.assert_equal()
    assert [event["kind"] for event in rig.events()][-3:] == ["resumed", "failed", "running"]
    assert rig.stream()["totals"]["errors"] >= 3


def test_a_slip_in_the_selection_neither_copies_a_private_table_nor_drops_the_others(rig):
    rig.sql(TABLE.format("t") + TABLE.format("u") + TABLE.format("cards"))
    rig.create(exclude=["public.Cards", "public.later"])
    found = [(p["object"], p["severity"]) for p in start(rig)["problems"] if p["code"] == "pattern_matches_nothing"]
    assert found == [("public.cards", "error"), (None, "warning")]
    rig.patch(exclude=["public.cards"])
    rig.post("start")
    rig.wait()
    assert rig.tailrace.refusal("PATCH", rig.path, {"include": ["pubic.*"]})["code"] == "would_remove_every_object"
    preview = rig.tailrace.call("POST", "/apply", {"streams": [rig.definition(include=["public.t"])]}, dry_run=True)
    assert preview["changes"][0]["notes"] == ["No longer copied: public.u."]
    assert list(rig.objects()) == ["public.t", "public.u"]
