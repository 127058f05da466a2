"""How work reaches workers, and how it stops."""

import signal

import pytest

from tests.support.many_tables import create_tables, wait_until_flowing
from tests.support.server import is_alive
from tests.support.waiting import eventually

TABLE = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT n, 0 FROM generate_series(1, 100) n;"


def test_a_killed_task_is_started_again_from_stored_state(rig):
    rig.sql(TABLE)
    rig.run()
    rig.tailrace.kill(rig.reader_pid())
    rig.sql("UPDATE t SET n = 1")
    rig.wait(timeout=20)
    rig.assert_equal()


@pytest.mark.slow
def test_lost_wake_ups_and_a_killed_worker_are_made_up_for(new_rig, own_tailrace):
    rig = new_rig(tailrace=own_tailrace(lease_seconds=4))
    rig.sql(TABLE)
    rig.run()
    [worker] = rig.tailrace.processes()[0].children()
    worker.suspend()
    rig.tailrace.kill(rig.reader_pid())
    # Pings pile up in the folder too, and losing one of those would prove nothing.
    broker = rig.tailrace.data_dir / "broker"
    for wake_up in eventually(lambda: list(broker.glob("*.readers.*.msg")), seconds=20):
        wake_up.unlink()
    worker.kill()
    rig.sql("UPDATE t SET n = 1")
    rig.wait(timeout=30)
    rig.assert_equal()


def test_pausing_a_stream_stops_its_tasks_by_a_flag_and_no_others(rig, new_rig):
    other = new_rig()
    for each in (rig, other):
        each.sql(TABLE + "CREATE TABLE keyless (n int)")
        each.run(target=each.target(delivery="at_least_once"))
    bystander = other.reader_pid()
    with rig.traffic("INSERT INTO keyless VALUES (1)"):
        for _ in range(3):
            changes = rig.object("keyless")["changes"]
            eventually(lambda changes=changes: rig.object("keyless")["changes"] > changes)
            with rig.paused():
                assert rig.leases() == []
    # A reader that was killed, not asked, would have sent some of these rows twice, which exactly-once would hide.
    rig.assert_equal()
    assert other.reader_pid() == bystander


def test_each_task_makes_its_own_clients_after_the_fork(rig):
    rig.sql(TABLE)
    rig.start(backfill={"chunk_rows": 10})
    rig.wait(timeout=30)
    assert rig.tailrace.call("POST", f"/connections/{rig.name}-destination/test")["valid"]
    rig.assert_equal()
    server = rig.tailrace.processes()[0]
    for process in (server, *server.children()):
        peers = {connection.raddr.port for connection in process.net_connections() if connection.raddr}
        assert not peers & {rig.server.port, rig.bigquery.port, rig.bigquery.grpc_port}


def test_short_jobs_do_not_wait_behind_endless_tasks(new_rig, own_tailrace):
    tailrace = own_tailrace(max_streams=1, max_backfill_tasks=1)
    rig, waiting = new_rig(tailrace=tailrace), new_rig(tailrace=tailrace)
    for each in (rig, waiting):
        each.sql(TABLE)
    with tailrace.holding("chunk_before_read"):
        rig.create()
        rig.post("start", force=True)
        tailrace.reached("chunk_before_read")
        assert tailrace.http.post(f"/api/v1{rig.source_path}/test", timeout=20).json()["valid"]
        assert "--max-streams" in waiting.start()["holdup"]
    rig.assert_equal()
    rig.pause()
    waiting.assert_equal()


@pytest.mark.slow
def test_ctrl_c_stops_everything_cleanly_and_a_restart_goes_on(new_rig, own_tailrace):
    rig = new_rig(tailrace=own_tailrace())
    rig.sql(TABLE + "CREATE TABLE keyless (n int)")
    # Exactly-once delivery would hide an unclean stop.
    rig.run(target=rig.target(delivery="at_least_once"))
    with rig.traffic("UPDATE t SET n = n + 1 WHERE id < 5", "INSERT INTO keyless VALUES (1)"):
        eventually(lambda: rig.object("keyless")["changes"])
        processes = rig.tailrace.processes()
        assert rig.tailrace.stop(signal.SIGINT) == 0
        assert not any(process.is_running() for process in processes)
        rig.tailrace.start()
    rig.assert_equal()
    assert "warning" not in rig.log()


@pytest.mark.slow
def test_workers_do_not_outlive_a_killed_server(new_rig, own_tailrace):
    rig = new_rig(tailrace=own_tailrace())
    rig.sql(TABLE)
    rig.run()
    processes = rig.tailrace.processes()
    rig.tailrace.stop(signal.SIGKILL)
    eventually(lambda: not any(map(is_alive, processes)))
    rig.sql("UPDATE t SET n = 1")
    rig.tailrace.start()
    rig.assert_equal()


@pytest.mark.timeout(1800)
@pytest.mark.slow
def test_starting_and_removing_many_tables_costs_no_task_its_lease(new_rig, own_tailrace, full_size):
    count, lease_seconds = (4_000, 3) if full_size else (210, 10)
    rig = new_rig(tailrace=own_tailrace(lease_seconds=lease_seconds))
    create_tables(rig.db, count)
    rig.start()
    wait_until_flowing(rig.tailrace, rig.path)
    assert len(rig.events(kind="backfill_completed")) == count
    assert [lease["token"] for lease in rig.leases() if lease["queue"] == "readers"] == [1]
    rig.patch(include=["public.table_0"])
    wait_until_flowing(rig.tailrace, rig.path)
    assert len(rig.events(kind="object_removed")) == count - 1
    assert "lost the lease" not in rig.log()
