"""An appended table gets each change once, whatever is killed."""

import pytest

from tailrace.core.failpoints import Failpoint
from tests.support.server import MERGING_FAILPOINTS
from tests.support.waiting import eventually

slow = pytest.mark.slow
POINTS = [*MERGING_FAILPOINTS, *(point for point in Failpoint if point.endswith("flush"))]


def appending(rig):
    return {"target": rig.target(write_mode="append")}


def events(copy, columns="id, n"):
    return copy.sql(f"SELECT _tailrace_op, {columns} FROM t ORDER BY _tailrace_sequence, id")


@slow
def test_appended_rows_are_neither_seen_nor_doubled_when_their_reader_dies_before_its_checkpoint(rig, app, copy):
    app.create("t", rows=1)
    rig.run(**appending(rig))
    with rig.tailrace.holding("before_checkpoint"):
        rig.sql("UPDATE t SET n = 7; INSERT INTO t VALUES (2, 2); DELETE FROM t WHERE id = 1")
        reader = rig.tailrace.reached("before_checkpoint")
        assert events(copy) == [("read", 1, 1)]
        rig.tailrace.kill(reader)
    rig.wait()
    assert events(copy) == [("read", 1, 1), ("update", 1, 7), ("insert", 2, 2), ("delete", 1, None)]


@slow
def test_a_sql_table_gets_each_change_once_through_a_kill_at_every_failpoint(sql_rig, into, own_tailrace, pause):
    rig = sql_rig(into, tailrace=own_tailrace(lease_seconds=2))
    rig.sql("""CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT generate_series(1, 400), 0;
        CREATE TABLE bare (n int); INSERT INTO bare SELECT generate_series(1, 400) / 2""")
    with rig.tailrace.killing_at_every_failpoint(POINTS):
        rig.start(backfill={"chunk_rows": 50, "max_tasks": 2}, **appending(rig))
        eventually(lambda: rig.objects().get("public.t", {}).get("state") == "flowing", seconds=90)
        with rig.traffic("UPDATE t SET n = n + 1 WHERE id = 1", pause=pause):
            for point in POINTS:
                rig.tailrace.reached(point)
    rig.assert_equal("bare")
    found = events(rig.destination)
    assert [key for op, key, _ in found if op == "read"] == list(range(1, 401))
    assert [n for op, _, n in found if op == "update"] == list(range(1, rig.value("SELECT max(n) FROM t") + 1))
    assert rig.verify("t")["t"]["state"] == "equal"


@slow
def test_a_flush_that_is_repeated_adds_no_row(rig, app, copy):
    app.create("t", rows=1)
    rig.run(**appending(rig))
    rig.tailrace.kill_at("after_flush")
    app.insert("t", 2)
    rig.tailrace.reached("after_flush")
    rig.wait()
    assert events(copy) == [("read", 1, 1), ("insert", 2, 2)]


@slow
def test_rows_that_wait_in_a_buffer_follow_a_rename_of_their_column(rig, app, copy):
    app.create("t", rows=1)
    rig.run(**appending(rig))
    with rig.tailrace.holding("before_flush"):
        app.insert("t", 2)
        reader = rig.tailrace.reached("before_flush")
        rig.sql("ALTER TABLE t RENAME n TO m")
        rig.tailrace.kill(reader)
    rig.wait(timeout=30)
    assert events(copy, "id, m") == [("read", 1, 1), ("insert", 2, 2)]


@slow
def test_buffered_rows_that_someone_has_deleted_stop_the_stream(sql_rig):
    rig = sql_rig("postgres")
    (app := rig.application()).create("t", rows=1)
    rig.run(**appending(rig))
    with rig.tailrace.holding("before_flush"):
        app.insert("t", 2)
        rig.tailrace.reached("before_flush")
        rig.destination.sql("DELETE FROM _tailrace_buffers")
    assert rig.trouble() == {"public.t": "appended_rows_lost"}


def test_an_appended_row_that_its_table_refuses_is_a_dead_letter_and_holds_up_no_other(rig, app, copy):
    app.create("t", rows=1)
    rig.run(**appending(rig))
    copy.sql("ALTER TABLE t ADD CONSTRAINT lucky CHECK (n <> 13)")
    app.insert("t", 12, 13, 14)
    assert (rig.trouble(), copy.rows("id")) == ({"public.t": "dead_letters"}, [(1,), (12,), (14,)])
    copy.sql("ALTER TABLE t DROP CONSTRAINT lucky")
    rig.tailrace.call("POST", f"{rig.path}/dead-letters/retry", {"object": "public.t"})
    rig.assert_equal()


@slow
def test_an_appended_table_keeps_its_history_through_a_retype_a_drop_and_a_truncate(rig, app, copy):
    app.create("t", columns={"n": "int", "gone": "int"})
    rig.run(**appending(rig))
    with rig.paused():
        rig.sql("INSERT INTO t VALUES (1, 1, 5)")
        rig.sql("ALTER TABLE t ALTER n TYPE text USING 'n' || n, DROP gone")
    rig.wait()
    rig.sql("TRUNCATE t; INSERT INTO t VALUES (2, 'two')")
    rig.wait()
    assert events(copy, "id, n, gone, n_text") == [
        ("insert", 1, 1, 5, None),
        ("read", 1, None, None, "n1"),
        ("truncate", None, None, None, None),
        ("insert", 2, None, None, "two"),
    ]
    assert rig.verify()["t"]["state"] == "equal"


@slow
def test_an_appended_value_of_the_wrong_size_is_a_dead_letter(sql_rig):
    rig = sql_rig("postgres")
    rig.sql("CREATE TABLE t (id int PRIMARY KEY, flags varbit)")
    rig.run(**appending(rig), tables={"public.t": {"columns": {"flags": {"type": "bit(2)"}}}})
    rig.sql("INSERT INTO t VALUES (1, '10'), (2, '101')")
    assert (rig.trouble(), rig.destination.rows("id")) == ({"public.t": "dead_letters"}, [(1,)])
