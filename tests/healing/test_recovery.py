"""No gap in the log passes in silence, and `recover` ends equal to the source."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from tests.support.replicas import Standby, copied, upgraded
from tests.support.waiting import eventually

TABLE = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT n, n FROM generate_series(1, 9) n;"
HARMS = {
    "dropped": ["pg_drop_replication_slot('{}')"],
    "made again": ["pg_drop_replication_slot('{}')", "pg_create_logical_replication_slot('{}', 'pgoutput')"],
    "advanced": ["pg_replication_slot_advance('{}', pg_current_wal_lsn())"],
}


def lose_changes(rig, statement, calls=HARMS["dropped"]):
    with rig.paused():
        rig.sql(statement)
        name = rig.slot("slot_name")
        eventually(lambda: not rig.slot("active"))
        for call in calls:
            rig.sql(f"SELECT {call.format(name)}")


def move_to(rig, server, first="SELECT"):
    with server.connect(rig.name) as connection:
        connection.execute(first)
    rig.move_to(server)


def test_a_slot_that_no_longer_holds_the_checkpoint_stops_the_stream_until_it_is_recovered(stale_rig):
    rig = stale_rig
    rig.sql(TABLE + TABLE.replace(" t ", " history "))
    rig.run(
        tables={"public.history": {"target": {"write_mode": "append", "latest_view": True, "max_staleness_seconds": 0}}}
    )
    for key, calls in enumerate(HARMS.values(), 1):
        lose_changes(rig, f"DELETE FROM t WHERE id = {key}; DELETE FROM history WHERE id = {key}", calls)
        assert (rig.trouble(), rig.stream()["state"]) == ({None: "slot_lost"}, "failed_permanently")
        checkpoint = rig.stream()["checkpoint"]["position"]
        assert (
            rig.tailrace.refusal("POST", f"{rig.path}/recover", {"start": "checkpoint"})["code"]
            == "position_unavailable"
        )
        recovery = rig.recover()
        assert (recovery["missing"]["from_position"], recovery["missing"]["to_position"]) == (
            checkpoint,
            recovery["position"],
        )
        rig.sql("UPDATE t SET n = n + 1")
        rig.assert_equal("t")
    rig.assert_equal("history", suffix="_latest")
    assert rig.warnings() == {"public.history": ["history_gap"] * 3}


def test_a_slot_that_the_server_invalidated_is_recovered_from_unasked(new_rig, own_postgres, staleness):
    rig = new_rig(server=own_postgres(max_slot_wal_keep_size="1MB")).with_stale_reads(staleness)
    rig.sql(TABLE + "CREATE TABLE keyless AS SELECT 1 AS n")
    rig.run(recovery={"auto": True}, tables={"public.keyless": {"target": {"max_staleness_seconds": 0}}})
    with rig.paused():
        rig.sql("DELETE FROM t WHERE id > 5")
        while rig.slot("wal_status") != "lost":
            for statement in ("UPDATE t SET n = n + 1", "SELECT pg_switch_wal()", "CHECKPOINT"):
                rig.admin.execute(statement)
        rig.admin.execute("ALTER SYSTEM SET max_slot_wal_keep_size = -1")
        rig.admin.execute("SELECT pg_reload_conf()")
    rig.assert_equal()
    assert ([each["code"] for each in rig.events(kind="gap_found")], rig.stream()["last_recovery"]["is_automatic"]) == (
        ["slot_lost"],
        True,
    )


@pytest.mark.slow
def test_rows_that_a_policy_keeps_outlast_a_pause_and_a_gap(rig):
    for name in ("paused", "in_gap"):
        rig.sql(f"""
            CREATE TABLE {name} (id int PRIMARY KEY) PARTITION BY RANGE (id);
            CREATE TABLE {name}_part PARTITION OF {name} DEFAULT; INSERT INTO {name} VALUES (1)""")
    rig.sql(TABLE)
    rig.run(policies={"on_truncate": "ignore"})
    rig.act("paused", "pause")
    assert rig.trouble() == {"public.paused": "object_paused"}
    rig.sql("DROP TABLE paused_part")
    rig.act("paused", "resume")
    assert rig.trouble() == {"public.paused": "approval_needed"}
    lose_changes(rig, "DROP TABLE in_gap_part; TRUNCATE t")
    rig.until_state("failed_permanently")
    rig.recover()
    assert rig.trouble() == {f"public.{name}": "approval_needed" for name in ("paused", "in_gap", "t")}
    assert [len(rig.rows("id", name)) for name in ("paused", "in_gap", "t")] == [1, 1, 9]


@pytest.mark.slow
def test_a_recovery_goes_on_from_where_it_is_told_to(rig):
    rig.sql(TABLE)
    rig.run(target=rig.target(timeout_seconds=1))
    assert rig.recover()["missing"] is None
    rig.pause()
    rig.sql("DELETE FROM t WHERE id = 1")
    position = rig.value("SELECT pg_current_wal_lsn()::text")
    rig.sql("DELETE FROM t WHERE id = 2")
    for bad in ("0/1", "FFFF/0", "soon"):
        assert rig.tailrace.refusal("POST", f"{rig.path}/recover", {"position": bad})["code"] == "position_unavailable"
    assert rig.recover(position=position, backfill=False)["missing"]["to_position"] == position
    assert (rig.warnings(), rig.rows("id")[:2]) == ({"public.t": ["changes_missing"]}, [(1,), (3,)])
    assert (rig.verify(repair=True)["t"]["extra"], rig.warnings()) == (1, {})

    rig.pause()
    rig.sql("DELETE FROM t WHERE id = 3")
    rig.tailrace.kill_at("before_recovery")
    rig.recover(start="latest")
    rig.tailrace.reached("before_recovery")
    rig.assert_equal()


@pytest.mark.slow
def test_a_publication_that_is_dropped_is_named_and_recovered_from(rig):
    rig.sql(TABLE)
    rig.run()
    with rig.paused():
        rig.sql(f"DROP PUBLICATION {rig.value('SELECT min(pubname::text) FROM pg_publication')}")
        rig.sql("DELETE FROM t WHERE id = 1")
    assert rig.trouble() == {None: "publication_lost"}
    rig.recover()
    rig.assert_equal()

    rig.patch(recovery={"auto": True})
    rig.wait()
    rig.sql(f"DROP PUBLICATION {rig.value('SELECT min(pubname::text) FROM pg_publication')}")
    rig.sql("DELETE FROM t WHERE id = 2")
    rig.assert_equal()


@pytest.mark.slow
def test_a_paused_stream_gives_its_slot_up_past_the_set_size_and_heals_later(new_rig, own_tailrace):
    rig = new_rig(tailrace=own_tailrace(watch_seconds=0.2))
    rig.sql(TABLE)
    rig.run()
    rig.pause()
    rig.sql("DELETE FROM t WHERE id = 1; SELECT pg_logical_emit_message(false, 'filler', repeat('x', 3000000))")
    eventually(lambda: rig.stream()["checkpoint"]["retained_log_bytes"] > 3_000_000)
    assert rig.slot("slot_name")
    rig.patch(recovery={"max_retained_log_bytes": "2MB"})
    gap = eventually(lambda: rig.stream()["checkpoint"]["gap"])
    assert (gap["code"], rig.slot("slot_name"), rig.stream()["state"]) == ("log_given_up", None, "paused")
    rig.patch(recovery={"max_retained_log_bytes": 0})
    rig.post("resume")
    assert rig.trouble() == {None: "log_given_up"}
    rig.recover()
    rig.assert_equal()


def test_an_older_control_database_is_noticed_as_a_gap_and_heals(new_rig, own_tailrace, tmp_path):
    rig = new_rig(tailrace=(server := own_tailrace()))
    for name in ("t", "rebuilt", "renamed", "history"):
        rig.sql(TABLE.replace(" t ", f" {name} "))
    rig.run(
        tables={"public.history": {"target": {"write_mode": "append", "latest_view": True}}},
        target=rig.target(timeout_seconds=1),
    )
    tables = ("t", "rebuilt", "renamed", "later")
    with server.restoring(tmp_path / "older.db"):
        rig.sql(TABLE.replace(" t ", " later ") + "UPDATE history SET n = 0; ALTER TABLE renamed RENAME n TO m")
        rig.act("rebuilt", "rebuild")
        rig.assert_equal("t", "rebuilt", "later")
    rig.sql("".join(f"DELETE FROM {name} WHERE id = 1;" for name in (*tables, "history")))
    assert rig.trouble() == {None: "slot_lost"}
    assert rig.recover()["missing"]
    rig.assert_equal(*tables)
    rig.assert_equal("history", suffix="_latest")


def test_a_failover_needs_no_backfill_and_commits_that_it_lost_are_taken_back(
    new_rig, own_postgres, cleanup, postgres_version
):
    if postgres_version < 17:
        pytest.skip("failover slots came with version 17")
    standby = cleanup.enter_context(Standby(primary := own_postgres()))
    rig = new_rig(server=primary)
    rig.sql(TABLE)
    rig.run(target=rig.target(timeout_seconds=1))
    standby.sync_slots(rig.slot("slot_name"))
    # Written, and not yet behind a checkpoint.
    with rig.tailrace.holding("before_checkpoint"):
        rig.sql("UPDATE t SET n = 0 WHERE id = 9")
        reader = rig.tailrace.reached("before_checkpoint")
        rig.post("pause")
        rig.tailrace.kill(reader)
    rig.until_state("paused")
    standby.caught_up()
    standby.cut_off()
    # The padding puts this commit's position above those of the new primary's first ones.
    rig.sql(
        """UPDATE t SET n = -1 WHERE id <= 2; INSERT INTO t VALUES (10); DELETE FROM t WHERE id = 3;
        SELECT pg_logical_emit_message(true, 'padding', repeat('x', 200000))"""
    )
    with rig.tailrace.holding("before_checkpoint"):
        rig.post("resume")
        reader = rig.tailrace.reached("before_checkpoint")
        eventually(lambda: len(rig.query("SELECT 1 FROM {dataset}.t WHERE n = -1")) == 2)
        primary.crash()
        rig.tailrace.kill(reader)
    standby.promote()
    with rig.tailrace.holding("verify_before_read"):
        move_to(rig, standby, first="UPDATE t SET n = 100 WHERE id = 1")
        assert rig.warnings() == {"public.t": ["failover_unverified"]}
        assert rig.rows("id, n")[0] == (1, 100)
    [verification] = eventually(lambda: rig.tailrace.items(f"{rig.path}/verifications", state=["repaired", "equal"]))
    rig.assert_equal()
    assert (verification["cause"], verification["repaired"], rig.stream()["totals"]["rows_backfilled"]) == (
        "failover",
        3,
        9,
    )
    assert rig.warnings() == {}


@pytest.mark.slow
def test_a_standby_serves_backfills_once_it_has_caught_up_and_a_failover_to_it_without_the_slot_is_a_gap(
    new_rig, own_postgres, cleanup
):
    standby = cleanup.enter_context(Standby(primary := own_postgres(), {"log_statement": "all"}))
    rig = new_rig(server=primary)
    rig.tailrace.call(
        "PATCH", rig.source_path, {"standby_host": "127.0.0.1", "standby_port": standby.port, "password": rig.password}
    )
    rig.sql(TABLE)
    standby.caught_up()
    standby.pause_replay()
    rig.sql("UPDATE t SET n = 0")
    rig.start(source_options={"failover_slot": False})
    eventually(
        lambda: [
            each
            for each in rig.objects().values()
            if "standby" in (each["holdup"] or "") or each["backfill"]["rows_done"]
        ]
    )
    standby.resume_replay()
    rig.assert_equal()
    assert "COPY (SELECT" in standby.log_path.read_text()

    standby.cut_off()
    rig.sql("DELETE FROM t WHERE id > 5; INSERT INTO t VALUES (10)")
    rig.wait()
    primary.crash()
    standby.promote()
    move_to(rig, standby)
    assert rig.trouble() == {None: "failover_lost_commits"}
    rig.recover()
    rig.sql("UPDATE t SET n = 1")
    rig.assert_equal()


@pytest.mark.slow
def test_a_source_that_is_restored_from_an_older_disk_stays_a_gap_when_its_log_has_grown(
    new_rig, own_postgres, cleanup
):
    rig = new_rig(server=(original := own_postgres()))
    rig.sql(TABLE)
    rig.run()
    with rig.paused():
        original.stop()
        older = cleanup.enter_context(copied(original))
        original.start()
        rig.reconnect()
        rig.sql("UPDATE t SET n = -1; SELECT pg_logical_emit_message(true, 'filler', repeat('x', 1000000))")
    rig.assert_equal()
    with rig.paused():
        original.stop()
        older.start()
        rig.server = older
        rig.reconnect()
    assert rig.trouble() == {None: "source_rewound"}
    rig.sql("DELETE FROM t WHERE id = 1; SELECT pg_logical_emit_message(true, 'filler', repeat('x', 2000000))")
    rig.post("resume")
    assert rig.trouble() == {None: "source_rewound"}
    rig.recover()
    rig.assert_equal()


@pytest.mark.slow
def test_the_source_is_upgraded_without_a_backfill(new_rig, own_postgres, cleanup, full_size, postgres_version):
    old = own_postgres(13 if full_size else postgres_version)
    rig = new_rig(server=old)
    rig.sql(TABLE + "CREATE TYPE mood AS ENUM ('ok'); ALTER TABLE t DROP n, ADD mood mood DEFAULT 'ok'")
    rig.sql("CREATE TABLE p (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE p1 PARTITION OF p DEFAULT")
    rig.run(recovery={"auto": True})
    rig.pause()
    eventually(lambda: not rig.slot("active"))
    rig.sql("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
    rig.server = cleanup.enter_context(upgraded(old, postgres_version))
    rig.reconnect()
    rig.post("resume")
    assert rig.trouble() == {None: "source_replaced"}
    rig.recover(start="latest", backfill=False)
    rig.sql("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (10); INSERT INTO p VALUES (1)")
    assert {each["state"] for each in rig.verify().values()} == {"equal"}
    rig.assert_equal()
    assert (rig.warnings(), rig.stream()["totals"]["rows_backfilled"], rig.events(kind="schema_changed")) == ({}, 9, [])


def test_a_users_publication_and_slot_are_theirs_to_make_again_in_that_order(rig):
    name, choices = f"{rig.name}_own", f"{rig.path}/recovery-choices"
    rig.sql(f"{TABLE} CREATE PUBLICATION {name} FOR TABLE t")
    rig.sql(f"SELECT pg_create_logical_replication_slot('{name}', 'pgoutput')")
    rig.run(source_options={"slot": name, "publication": name})
    rig.post("pause")
    rig.until_state("paused")
    eventually(lambda: not rig.slot("active"))
    rig.sql(f"SELECT pg_drop_replication_slot('{name}'); DROP PUBLICATION {name}; DELETE FROM t WHERE id = 1")
    rig.post("resume")
    rig.until_state("failed_permanently")
    assert "Recover" in rig.tailrace.refusal("POST", f"{rig.path}/verify")["fix"]

    for code in ("publication_missing", "slot_missing"):
        obstacle = rig.tailrace.call("POST", choices)["obstacle"]
        assert (obstacle["code"], rig.tailrace.refusal("POST", f"{rig.path}/recover")["code"]) == (code, code)
        assert "source_options" not in obstacle["fix"]
        rig.sql(obstacle["sql"])
    rig.sql(f"ALTER PUBLICATION {name} ADD TABLE t")
    for position, fix in (("banana", "Write it as"), ("0/1", "no position")):
        assert fix in rig.tailrace.refusal("POST", choices, {"position": position})["fix"]
    rig.recover()
    rig.sql("UPDATE t SET n = 0")
    rig.assert_equal()


def test_a_stream_that_reads_on_while_its_choices_are_listed_has_no_gap(rig):
    rig.sql(TABLE)
    rig.run()
    done, choices = Event(), f"{rig.path}/recovery-choices"

    def write():
        while not done.is_set():
            rig.sql("UPDATE t SET n = n + 1")

    with ThreadPoolExecutor(1) as pool:
        writer, passed = pool.submit(write), set()

        def has_passed_several_checkpoints():
            for options in (None, {"start": "checkpoint"}):
                found = rig.tailrace.call("POST", choices, options)
                assert (found["gap"], found["holds_checkpoint"]) == (None, True)
                assert found["next_available"] == found["checkpoint"]
                passed.add(found["checkpoint"])
            return len(passed) >= 10

        try:
            eventually(has_passed_several_checkpoints)
        finally:
            done.set()
        writer.result()
    rig.assert_equal()
