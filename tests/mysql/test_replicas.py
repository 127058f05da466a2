"""Replicas as sources and as standbys, and failovers."""

import pytest

from tests.support.waiting import eventually

CHURN = (
    "UPDATE t SET n = n + 1 WHERE id % 50 = 7",
    "REPLACE INTO t VALUES (FLOOR(RAND() * 2000), 0, 'new')",
    "DELETE FROM t WHERE id > 1000 ORDER BY RAND() LIMIT 1",
)


def test_a_failover_to_a_promoted_replica_under_load_ends_equal(own_rig, replica_of, relay_for, pause):
    rig = own_rig()
    primary, replica, relay = rig.server, replica_of(rig.server), relay_for(rig)
    rig.table(rows=1000)
    rig.table("journal", rows=0)
    # So that no file and offset mean on one server what they do on the other.
    rig.sql("FLUSH LOCAL BINARY LOGS; FLUSH LOCAL BINARY LOGS")
    rig.run(tables={f"{rig.name}.journal": {"target": {"write_mode": "append"}}})
    writes = (*CHURN, "INSERT INTO journal (id) SELECT COUNT(*) FROM journal")
    with rig.traffic(*writes, pause=pause):
        eventually(lambda: rig.object("t")["changes"] > 500)
        # The reader is left behind, and the replica has the rest.
        relay.go_down()
        rows = rig.value("SELECT COUNT(*) FROM journal")
        eventually(lambda: rig.value("SELECT COUNT(*) FROM journal") > rows + 20)
    replica.caught_up()
    primary.crash()
    replica.promote()
    rig.server = replica
    rig.reconnect()
    with rig.traffic(*writes, pause=pause):
        relay.target_port = replica.port
        changes = rig.object("t")["changes"]
        eventually(lambda: rig.object("t")["changes"] > changes + 1500)
    rig.assert_equal()
    assert rig.backfilled() == 1000


def test_a_failover_that_lost_commits_which_were_copied_is_a_gap(own_rig, replica_of):
    rig = own_rig()
    replica = replica_of(rig.server)
    rig.table()
    rig.run()
    replica.caught_up()
    replica.promote()
    rig.sql("INSERT INTO t (id) VALUES (10); UPDATE t SET n = 0")
    rig.wait()
    with rig.paused():
        rig.move_to(replica)
        for key in range(1, 6):
            rig.sql(f"DELETE FROM t WHERE id = {key}")
    assert rig.trouble() == {None: "failover_lost_commits"}
    rig.recover()
    rig.assert_equal()


def test_a_file_and_offset_are_never_used_on_another_server(own_rig, replica_of):
    rig = own_rig()
    replica = replica_of(rig.server)
    rig.table()
    rig.run(source_options={"resume_by": "file"})
    with rig.paused():
        for _ in range(20):
            rig.sql("UPDATE t SET n = n + 1")
        replica.caught_up()
        rig.move_to(replica)
    assert rig.trouble() == {None: "source_replaced"}
    rig.recover()
    rig.assert_equal()


def test_a_read_replica_is_a_source_like_any(own_rig, replica_of):
    rig = own_rig()
    replica = replica_of(rig.server, read_only="ON")
    rig.table(rows=1000)
    replica.caught_up()
    rig.tailrace.call("PATCH", rig.source_path, {"port": replica.port, "password": rig.password})
    with rig.traffic(*CHURN):
        rig.run(backfill={"chunk_rows": 300})
    rig.sql("ALTER TABLE t ADD c int AFTER id; UPDATE t SET c = id")
    replica.caught_up()
    rig.assert_equal()
    assert rig.sessions() == []


def test_a_replica_that_logs_none_of_its_updates_is_refused(own_rig, replica_of):
    rig = own_rig()
    replica = replica_of(rig.server, log_slave_updates="OFF")
    rig.table()
    replica.caught_up()
    rig.move_to(replica)
    rig.create()
    assert rig.problems()["replica_updates_unlogged"]["severity"] == "error"


@pytest.mark.slow
def test_chunks_are_read_from_a_standby_only_once_it_has_caught_up(own_rig, replica_of):
    rig = own_rig()
    replica = replica_of(rig.server)
    rig.table()
    replica.caught_up()
    standby = {"standby_host": "127.0.0.1", "standby_port": replica.port, "password": rig.password}
    rig.tailrace.call("PATCH", rig.source_path, standby)
    replica.stop_following()
    rig.sql("UPDATE t SET n = 0")
    rig.start()
    eventually(
        lambda: rig.object("t"), lambda t: "standby" in (t["holdup"] or "") or t["backfill"]["state"] == "completed"
    )
    replica.resume_following()
    rig.assert_equal()
