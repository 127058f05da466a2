"""SIGKILL at each step that writes, checkpoints or confirms. The copy must end equal all the same."""

import signal

import pytest

from tests.support.waiting import eventually

TABLES = """
CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT n, 0 FROM generate_series(1, 1000) n;
CREATE TABLE keyless (id serial, n int); INSERT INTO keyless (n) SELECT generate_series(1, 1000);
CREATE SEQUENCE fresh START 2000; ANALYZE t, keyless;
"""
TRAFFIC = (
    "UPDATE t SET n = n + 1 WHERE id = (SELECT (random() * 1000)::int); INSERT INTO keyless (n) VALUES (0)",
    "UPDATE t SET id = nextval('fresh') WHERE id = (SELECT (random() * 1000)::int)",
    "INSERT INTO t VALUES (nextval('fresh'), 0); DELETE FROM t WHERE id = (SELECT (random() * 3000)::int)",
)


@pytest.mark.parametrize(
    "point", ["log_before_write", "log_after_write", "before_checkpoint", "before_confirm", "after_confirm"]
)
@pytest.mark.slow
def test_a_reader_is_killed_while_it_follows_the_log(rig, point, pause):
    rig.sql(TABLES)
    rig.run()
    with rig.traffic(*TRAFFIC, pause=pause):
        rig.tailrace.kill_at(point, passes=1)
        killed = rig.tailrace.reached(point)
        eventually(lambda: rig.reader_pid() != killed)
    rig.assert_equal("t")
    rig.assert_no_row_lost("keyless")


@pytest.mark.parametrize("point", ["before_first_checkpoint", "before_switch", "after_switch"])
@pytest.mark.slow
def test_a_reader_is_killed_as_it_starts(rig, point, pause):
    rig.sql(TABLES)
    with rig.traffic(*TRAFFIC, pause=pause):
        rig.tailrace.kill_at(point)
        rig.start()
        rig.tailrace.reached(point)
        rig.wait()
    rig.assert_equal("t")
    rig.assert_no_row_lost("keyless")


@pytest.mark.parametrize(
    "point",
    ["chunk_before_read", "chunk_before_write", "chunk_after_write", "chunk_before_finish", "chunk_after_finish"],
)
@pytest.mark.slow
def test_a_backfill_task_is_killed(rig, point, pause):
    rig.sql(TABLES)
    with rig.traffic(*TRAFFIC, pause=pause):
        rig.tailrace.kill_at(point, passes=2)
        rig.start(backfill={"chunk_rows": 100, "max_tasks": 2})
        rig.tailrace.reached(point)
        rig.wait()
    rig.assert_equal("t")
    rig.assert_no_row_lost("keyless")


def test_a_restarted_backfill_reads_no_finished_chunk_again(new_rig, own_tailrace):
    rig = new_rig(tailrace=own_tailrace())
    rig.sql(TABLES)
    rig.admin.execute(f"ALTER ROLE {rig.name} SET log_statement = 'all'")
    log_offset = rig.server.log_path.stat().st_size
    with rig.tailrace.holding("chunk_before_finish", passes=4):
        rig.start(include=["public.t"], backfill={"chunk_rows": 100, "max_tasks": 1})
        rig.tailrace.reached("chunk_before_finish")
        rig.tailrace.kill_everything()
    rig.tailrace.start()
    rig.assert_equal()
    assert [chunk["attempts"] for chunk in rig.chunks("t")] == [1, 1, 1, 1, 2, 1, 1, 1, 1, 1]
    assert rig.server.log_path.read_bytes()[log_offset:].count(b"COPY (SELECT") == 11
    assert (rig.object("t")["backfill"]["rows_done"], rig.table_stats("t")["rows"]) == (1000, 1100)


def test_nothing_is_confirmed_to_the_source_before_the_destination_has_it(rig):
    rig.sql(TABLES)
    rig.run()
    with rig.until_append_held(throttle=1000):
        rig.sql("DELETE FROM t WHERE id < 500")
        committed = rig.value("SELECT pg_current_wal_lsn()")
    rig.until_feedback_after(seconds=2.5)
    assert rig.slot(f"confirmed_flush_lsn < '{committed}'")
    rig.tailrace.kill(rig.reader_pid())
    rig.faults()
    rig.assert_equal()


def test_a_restart_inside_a_copy_of_many_rows_loses_none(rig):
    rig.sql(TABLES)
    rig.run()
    # Slow enough that checkpoints fall due while the transaction is being sent.
    rig.faults(append_delay_seconds=0.4)
    rig.tailrace.kill_at("log_before_write", passes=7)
    with rig.db.cursor().copy("COPY t FROM STDIN") as copy:
        copy.write("".join(f"{key}\t{key}\n" for key in range(2000, 152_000)))
    rig.tailrace.reached("log_before_write")
    rig.faults()
    rig.wait()
    counts = "SELECT COUNT(*), COUNT(DISTINCT _tailrace.sequence) FROM {dataset}.t WHERE id >= 2000 AND n = id"
    assert rig.query(counts) == [(150_000, 150_000)]


def outlived_reader(rig):
    """Freezes a reader that is about to write a row, and returns it once another has taken over."""
    rig.sql(TABLES)
    # On the default stream, nothing but its lease keeps its row out.
    rig.run(target=rig.target(delivery="at_least_once"))
    with rig.tailrace.holding("log_before_write"):
        rig.sql("INSERT INTO keyless (n) VALUES (0)")
        stale = rig.tailrace.process(rig.tailrace.reached("log_before_write"))
        stale.send_signal(signal.SIGSTOP)
    rig.admin.execute("SELECT pg_terminate_backend(%s)", [rig.slot("active_pid")])
    rig.wait()
    assert rig.reader_pid() != stale.pid
    return stale


def test_a_reader_that_outlives_its_lease_stops(rig):
    stale = outlived_reader(rig)
    stale.send_signal(signal.SIGCONT)
    eventually(lambda: not stale.is_running())
    rig.assert_equal()
    assert "having lost the lease" in rig.log()


def test_a_reader_that_outlives_its_lease_writes_nothing_more(rig):
    stale = outlived_reader(rig)
    # Left to run on, it might meet the lost lease elsewhere and stop before its row could be sent.
    with rig.tailrace.holding("log_after_write"):
        stale.send_signal(signal.SIGCONT)
        assert rig.tailrace.reached("log_after_write") == stale.pid
        eventually(lambda: not stale.is_running())
    rig.assert_equal()
    assert "ending a task that did not stop" in rig.log()
