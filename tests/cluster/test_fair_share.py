"""Backfill slots between streams, and the limits that protect a source."""

import time
from datetime import datetime

import pytest

from tests.support.waiting import eventually

TABLE = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, {rows}); ANALYZE t"


def tasks(rig):
    return sum(lease["queue"] == "backfills" for lease in rig.leases())


def start_long_backfill(rig):
    rig.sql(TABLE.format(rows=100_000))
    rig.start(backfill={"max_rows_per_second": 40})


@pytest.mark.slow
def test_a_stream_that_has_every_slot_gives_half_to_a_newcomer(new_rig, own_tailrace):
    tailrace = own_tailrace(max_backfill_tasks=4)
    first, second = new_rig(tailrace=tailrace), new_rig(tailrace=tailrace)
    start_long_backfill(first)
    eventually(lambda: tasks(first) == 4)
    start_long_backfill(second)
    eventually(lambda: (tasks(first), tasks(second)) == (2, 2), seconds=30)
    first.backfill("t", "stop")
    eventually(lambda: (tasks(first), tasks(second)) == (0, 4))
    second.patch(backfill={"max_rows_per_second": None, "max_tasks": 1})
    second.assert_equal()


@pytest.mark.slow
def test_streams_take_turns_when_there_are_fewer_slots_than_streams(new_rig, own_tailrace):
    tailrace = own_tailrace(max_backfill_tasks=1)
    long, short = new_rig(tailrace=tailrace), new_rig(tailrace=tailrace)
    start_long_backfill(long)
    long.until_backfill("t", "active")
    short.sql(TABLE.format(rows=100))
    short.start()
    short.wait(timeout=40)
    short.assert_equal()
    done = long.object("t")["backfill"]["rows_done"]
    eventually(lambda: done < long.object("t")["backfill"]["rows_done"] < 100_000)


def test_a_streams_tasks_together_read_no_faster_than_its_limit(rig):
    rig.sql(TABLE.format(rows=6000))
    began, most_tasks = time.time(), 0
    rig.start(backfill={"max_rows_per_second": 1000, "max_tasks": 3})
    while (backfill := rig.object("t")["backfill"])["state"] != "completed":
        # A slow machine only makes this more true. Two seconds' rows may come at once.
        assert backfill["rows_done"] <= 1000 * (time.time() - began + 2)
        most_tasks = max(most_tasks, tasks(rig))
        eventually(lambda: rig.object("t")["backfill"] != backfill)
    took = datetime.fromisoformat(backfill["completed_at"]) - datetime.fromisoformat(backfill["started_at"])
    assert (took.total_seconds() >= 4, most_tasks) == (True, 3)
    rig.assert_equal()
