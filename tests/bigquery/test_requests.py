"""Requests and connections stay inside their settings, and so inside BigQuery's quotas."""

import pytest

from tests.support.waiting import eventually

TABLE = "CREATE TABLE t (id int PRIMARY KEY, note text);"


def connections(rig):
    return rig.bigquery.http.get("/sandbox/stats").json()["datasets"][f"local.{rig.name}"]


def wait_long(rig):
    """For longer than the client waits for one answer."""
    while (answer := rig.tailrace.request("POST", f"{rig.path}/wait", timeout=300)).is_error:
        assert answer.json()["code"] == "wait_timed_out", answer.text


def test_a_request_has_no_more_rows_or_bytes_than_is_set(rig):
    rig.sql(TABLE + "INSERT INTO t SELECT n, '' FROM generate_series(1, 100) n")
    rig.run(target=rig.target(request_rows=30, request_bytes="64KiB"))
    assert rig.table_stats("t")["appends"] == 4
    rig.sql("UPDATE t SET note = repeat('x', 10000)")
    rig.assert_equal()
    assert 60_000 < rig.table_stats("t")["largest_request_bytes"] < 67_000


def test_changes_gather_for_as_long_as_is_set(rig):
    rig.sql(TABLE + "INSERT INTO t VALUES (1, '')")
    rig.run()
    rig.patch(target={"flush_seconds": 2})
    rig.until_state("running")
    with rig.traffic("UPDATE t SET note = note || 'x'", pause=0.05):
        eventually(lambda: rig.object("t")["changes"])
    assert rig.object("t")["changes"] >= 5 * (rig.table_stats("t")["appends"] - 1)


def test_a_request_with_no_answer_is_sent_again_and_in_the_end_given_up(rig):
    rig.sql(TABLE)
    rig.run(target=rig.target(timeout_seconds=1, retry_seconds=2))
    held = rig.fired("hold_appends")
    rig.faults(hold_appends=True)
    rig.sql("INSERT INTO t VALUES (1, '')")
    [failure] = eventually(lambda: rig.events(kind="failed"))
    assert ("no answer came within 1 s" in failure["message"], rig.fired("hold_appends") >= held + 2) == (True, True)
    rig.faults()
    rig.assert_equal()


@pytest.mark.timeout(5400)
@pytest.mark.slow
def test_many_tables_share_a_few_connections_which_close_when_idle(rig, full_size):
    count = 10_000 if full_size else 24
    names = [f"t{number}" for number in range(count)]
    for name in names:
        rig.sql(f"CREATE TABLE {name} (id int PRIMARY KEY); INSERT INTO {name} VALUES (1)")
    appended = {f"public.{name}": {"target": {"write_mode": "append"}} for name in names[::2]}
    refusals = rig.fired("max_connections"), rig.fired("max_streams_per_hour")
    rig.faults(max_connections=6)
    rig.start(target=rig.target(max_connections=3, idle_seconds=1), backfill={"max_tasks": 1}, tables=appended)
    wait_long(rig)
    with rig.paused():
        for name in names:
            rig.sql(f"INSERT INTO {name} VALUES (2)")
    wait_long(rig)
    eventually(lambda: connections(rig)["open_connections"] == 0)
    assert (rig.fired("max_connections"), rig.fired("max_streams_per_hour")) == refusals
    stats = rig.bigquery.http.get("/sandbox/stats").json()["tables"]
    assert sum(stats[rig.table_id(name)]["streams_created"] for name in names) == count / 2
    assert {stats[rig.table_id(name)]["rows"] for name in names} == {2}
    rig.sql("INSERT INTO t0 VALUES (3); INSERT INTO t1 VALUES (3)")
    wait_long(rig)
    for name in names[:4]:
        assert len({*rig.both_sides(name)[0].items()} ^ {*rig.both_sides(name)[1].items()}) == 0


def test_merged_tables_are_multiplexed_and_one_that_lags_holds_no_other_up(rig):
    for number in range(8):
        rig.sql(f"CREATE TABLE t{number} (id int PRIMARY KEY)")
    rig.run(target=rig.target(max_connections=2))
    rig.sql("".join(f"INSERT INTO t{number} VALUES (1);" for number in range(8)))
    rig.wait()
    assert connections(rig)["connections_opened"] <= 2
    rig.faults(schema_lag_seconds=3600)
    rig.sql("ALTER TABLE t0 ADD n int;" + "".join(f"INSERT INTO t{number} VALUES (2);" for number in range(8)))
    eventually(lambda: rig.stream()["holdup"])
    eventually(lambda: [rig.table_stats(f"t{number}")["rows"] for number in range(8)] == [1] + [2] * 7)
    rig.faults()
    rig.assert_equal()
