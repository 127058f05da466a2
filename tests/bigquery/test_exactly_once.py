"""Append mode: every change once, whatever is killed or lost."""

import signal

import pytest

from tailrace.core.failpoints import Failpoint
from tests.support.history import TABLES, TRAFFIC, assert_each_change_once, start_appending
from tests.support.server import HEALING_FAILPOINTS
from tests.support.waiting import eventually

POINTS = [point for point in Failpoint if point not in HEALING_FAILPOINTS and not point.endswith("upload")]
CHUNKED = {"chunk_rows": 50, "max_tasks": 2}


def count(rig):
    return rig.query("SELECT COUNT(*) FROM {dataset}.t")[0][0]


def expire_streams(rig):
    rig.bigquery.http.post("/sandbox/expire-streams", json={"dataset": rig.name}).raise_for_status()


def test_every_change_comes_once_though_a_task_is_killed_at_every_failpoint(new_rig, own_tailrace, pause):
    rig = new_rig(tailrace=own_tailrace(lease_seconds=2))
    rig.sql(TABLES)
    with rig.tailrace.killing_at_every_failpoint(POINTS):
        start_appending(rig, CHUNKED, existing_rows="run_sql", existing_rows_sql="SELECT 1")
        with rig.traffic(*TRAFFIC, pause=pause):
            for point in POINTS:
                rig.tailrace.reached(point)
    assert_each_change_once(rig)


@pytest.mark.parametrize("point", ["before_checkpoint", "before_flush"])
def test_a_kill_on_either_side_of_the_checkpoint_neither_doubles_nor_loses(rig, point):
    rig.sql(TABLES)
    start_appending(rig)
    rig.wait()
    rig.tailrace.kill_at(point)
    rig.sql("UPDATE t SET n = 1 WHERE id <= 10")
    rig.tailrace.reached(point)
    assert count(rig) == 1000
    assert_each_change_once(rig)


def test_a_finished_chunk_whose_task_died_is_flushed_by_the_reader(rig):
    rig.sql(TABLES)
    rig.tailrace.kill_at("chunk_after_finish")
    start_appending(rig)
    rig.tailrace.reached("chunk_after_finish")
    assert_each_change_once(rig)
    assert [chunk["attempts"] for chunk in rig.chunks("t")] == [1]


@pytest.mark.parametrize("fault", ["lose_acks", "throttle", "lose_flush_acks"])
def test_lost_acknowledgements_double_nothing(rig, fault):
    rig.sql(TABLES)
    before = rig.fired(fault)
    rig.faults(**{fault: 2})
    start_appending(rig, {"chunk_rows": 500}, request_rows=100)
    eventually(lambda: rig.fired(fault) == before + 2)
    rig.wait()
    rig.faults(**{fault: 2})
    rig.sql("UPDATE t SET n = n + 1; DELETE FROM t WHERE id % 3 = 0")
    assert_each_change_once(rig)
    assert rig.fired(fault) > before + 2
    assert "failed" not in rig.log()


def test_what_a_zombie_has_appended_never_shows(rig):
    rig.sql(TABLES)
    start_appending(rig)
    rig.wait()
    appends = rig.table_stats("t")["appends"]
    with rig.tailrace.holding("before_checkpoint"):
        rig.sql("UPDATE t SET n = 1 WHERE id <= 10")
        zombie = rig.tailrace.process(rig.tailrace.reached("before_checkpoint"))
        zombie.send_signal(signal.SIGSTOP)
    rig.wait()
    assert rig.table_stats("t")["appends"] == appends + 2
    zombie.send_signal(signal.SIGCONT)
    eventually(lambda: not zombie.is_running())
    rig.sql("UPDATE t SET n = 2 WHERE id <= 10")
    assert_each_change_once(rig)
    assert "having lost the lease" in rig.log()


@pytest.mark.slow
def test_a_huge_transaction_shows_only_once_it_is_whole(rig):
    rig.sql(TABLES + "ALTER TABLE t DISABLE TRIGGER note")
    start_appending(rig, request_rows=2000)
    rig.wait()
    # Slow enough that checkpoints fall due while the transaction is being sent.
    rig.faults(append_delay_seconds=0.1)
    rig.tailrace.kill_at("log_before_write", passes=4)
    with rig.paused():
        rig.sql("INSERT INTO t VALUES (1999, 0)")
        rig.sql("INSERT INTO t SELECT n, n FROM generate_series(2000, 101999) n")
    rig.tailrace.reached("log_before_write")
    assert count(rig) <= 1001
    rig.faults()
    rig.wait()
    assert rig.query("SELECT COUNT(*), COUNT(DISTINCT id) FROM {dataset}.t") == [(101_001, 101_001)]


def test_wait_answers_only_once_the_rows_are_visible(rig):
    rig.sql(TABLES)
    start_appending(rig)
    rig.wait()
    rig.faults(fail_flushes=True)
    rig.sql("UPDATE t SET n = 1 WHERE id = 1")
    assert "UNAVAILABLE" in eventually(lambda: rig.stream()["holdup"])
    assert rig.wait_refusal(timeout=1.5)["code"] == "wait_timed_out"
    rig.faults()
    assert_each_change_once(rig)


def test_a_paused_stream_flushes_what_it_has_stored(rig):
    rig.sql(TABLES)
    start_appending(rig)
    rig.wait()
    with rig.tailrace.holding("before_flush"):
        rig.sql("UPDATE t SET n = 1 WHERE id = 1")
        reader = rig.tailrace.reached("before_flush")
        rig.post("pause")
        rig.tailrace.kill(reader)
    rig.until_state("paused")
    eventually(lambda: count(rig) == 1001, seconds=20)


def test_streams_are_reused_by_chunks_the_reader_and_later_runs_and_replaced_once_expired(rig):
    rig.sql(TABLES)
    rig.faults(max_streams_per_hour=3)
    start_appending(rig, CHUNKED)
    rig.wait()
    for _ in range(2):
        with rig.paused():
            rig.sql("UPDATE t SET n = n + 1 WHERE id = 1")
        rig.wait()
    assert (len(rig.chunks("t")), rig.table_stats("t")["streams_created"] <= 2) == (20, True)
    expire_streams(rig)
    rig.sql("UPDATE t SET n = n + 1 WHERE id = 1")
    assert_each_change_once(rig)
    assert "failed" not in rig.log()


def test_the_quota_on_new_streams_is_outwaited(rig):
    rig.sql(TABLES)
    rig.faults(max_streams_per_hour=0)
    start_appending(rig)
    assert "RESOURCE_EXHAUSTED" in eventually(lambda: rig.object("t")["holdup"])
    rig.faults()
    assert_each_change_once(rig)


def test_rows_that_expired_unflushed_are_a_gap_that_stops_the_stream(rig):
    rig.sql(TABLES)
    start_appending(rig)
    rig.wait()
    with rig.tailrace.holding("before_flush"):
        rig.sql("UPDATE t SET n = 1 WHERE id = 1")
        rig.tailrace.reached("before_flush")
        expire_streams(rig)
    assert rig.trouble() == {"public.t": "appended_rows_lost"}
    rig.post("resume")
    assert rig.trouble() == {"public.t": "appended_rows_lost"}

    rig.act("t", "resume")
    assert rig.warnings() == {"public.t": ["history_gap"]}
    assert rig.query("SELECT n FROM {dataset}.t_latest WHERE id = 1") == [(1,)]
