"""Truncates and repeated backfills leave no stale row, and the table stays where it is."""

from itertools import count
from unittest.mock import Mock

import pytest

from tailrace.core.errors import NeedsPersonError, TransientError
from tailrace.engine.attempt import Attempt
from tests.support.drift import plant
from tests.support.standby import commit_held_back
from tests.support.waiting import eventually

TABLE = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT n, n FROM generate_series(1, 20) n;"


def created(rig):
    return rig.client.get_table(rig.table_id("t")).created


def test_a_truncate_empties_the_table_in_log_order(stale_rig):
    rig = stale_rig
    rig.sql(TABLE + "CREATE TABLE also (a text, b bytea, c numeric, d timestamptz, PRIMARY KEY (a, b, c, d))")
    rig.sql("INSERT INTO also VALUES ('é', '\\x00ff', 1.50, '2024-01-01 01:02:03.4+00')")
    rig.run(tables={"public.also": {"columns": {"d": {"type": "DATETIME"}}}})
    before = created(rig)
    rig.sql("INSERT INTO t VALUES (21), (22); TRUNCATE t, also; INSERT INTO t VALUES (1, 100), (22, 100)")
    rig.assert_equal("t")
    assert (rig.rows("a", "also"), created(rig)) == ([], before)
    with rig.paused():
        rig.sql("TRUNCATE t; INSERT INTO t VALUES (3)")
        rig.sql("TRUNCATE t; INSERT INTO t VALUES (4)")
    rig.assert_equal("t")
    assert rig.object("t")["rows_swept"] >= 23


def test_a_second_backfill_deletes_the_rows_that_the_source_lacks(stale_rig):
    rig = stale_rig
    rig.sql(TABLE)
    rig.run()
    before = created(rig)
    rig.act("t", "pause")
    assert rig.trouble() == {"public.t": "object_paused"}
    rig.sql("DELETE FROM t WHERE id > 15; UPDATE t SET n = 0")
    assert rig.trouble() == {"public.t": "object_paused"}
    assert len(rig.rows("id")) == 20
    with rig.tailrace.holding("sweep_after_write"):
        rig.act("t", "resume")
        rig.tailrace.reached("sweep_after_write")
        # All that the source has stays readable, and a key that comes back outranks its sweep.
        assert rig.rows("id, n")[:15] == [(key, 0) for key in range(1, 16)]
        rig.sql("INSERT INTO t VALUES (16, 16)")
    rig.assert_equal()
    assert (rig.object("t")["rows_swept"], created(rig)) == (5, before)


def test_a_sweep_waits_until_queries_see_the_rows_before_it(rig):
    rig.with_stale_reads(4).sql("CREATE TABLE t (id int PRIMARY KEY, n int)")
    rig.run()
    hidden = rig.fired("stale_reads")
    rig.sql("INSERT INTO t VALUES (1), (2); TRUNCATE t")
    rig.assert_equal()
    assert rig.fired("stale_reads") > hidden
    assert rig.object("t")["rows_swept"] == 2


def test_a_sweep_outwaits_a_chunk_that_read_before_the_truncate(rig):
    rig.sql(TABLE)
    with rig.tailrace.holding("chunk_before_write"):
        rig.start(backfill={"max_tasks": 2})
        rig.tailrace.reached("chunk_before_write")
        rig.sql("TRUNCATE t")
        eventually(lambda: rig.events(kind="truncated"))
        eventually(
            lambda: rig.object("t"), lambda item: "earlier chunk" in (item["holdup"] or "") or not item["is_sweeping"]
        )
    rig.assert_equal()
    assert rig.object("t")["rows_swept"] == 20


def test_a_sweep_outwaits_a_send_that_was_never_answered(rig):
    rig.sql(TABLE)
    late = rig.fired("late_appends")
    with rig.until_append_held(late_appends_seconds=2.5):
        rig.start(target=rig.target(timeout_seconds=5))
    rig.backfill("t", "stop")
    rig.sql("TRUNCATE t")
    eventually(lambda: rig.events(kind="truncated"))
    eventually(lambda: rig.fired("late_appends") > late)
    rig.faults()
    rig.backfill("t")
    rig.assert_equal()


def test_a_truncate_is_not_swept_until_it_is_visible(new_rig, own_postgres, postgres_version):
    if postgres_version < 14:
        pytest.skip("before version 14, the WAL sender itself waits for the truncate's lock")
    rig = new_rig(server=own_postgres())
    rig.sql(TABLE)
    rig.run()
    with commit_held_back(rig, "TRUNCATE t"):
        item = eventually(lambda: rig.object("t"), lambda item: item["holdup"] or item["rows_swept"])
        assert (item["rows_swept"], "Waiting for transaction" in item["holdup"]) == (0, True)
    rig.assert_equal()


def test_a_sweep_goes_on_after_a_kill_and_the_loss_of_its_query(rig):
    rig.sql(TABLE)
    rig.run(target=rig.target(timeout_seconds=1))
    with rig.tailrace.holding("sweep_after_write"):
        rig.faults(hold_appends=True, max_response_bytes=200)
        rig.sql("TRUNCATE t")
        rig.tailrace.kill(rig.tailrace.reached("sweep_after_write"))
    rig.bigquery.http.post("/sandbox/expire-results", json={"dataset": rig.name}).raise_for_status()
    rig.faults()
    rig.assert_equal()


def test_a_backfill_with_a_condition_copies_only_those_rows_and_sweeps_nothing(rig):
    rig.sql(TABLE)
    rig.run(backfill={"chunk_rows": 2})
    plant(rig, "t", upserts=[{"id": key, "n": -1} for key in (2, 3, 12, 99)])
    refusal = rig.tailrace.refusal("POST", f"{rig.object_path('t')}/backfill/start", {"where": "m = 1"})
    assert "no column m" in refusal["detail"]
    rig.act("t", "backfill/start", where="id <= 5 AND NOT (n IN (3, 4) OR n IS NULL)")
    rig.wait()
    assert [key for key, n in rig.rows("id, n") if n == -1] == [3, 12, 99]
    assert rig.object("t")["backfill"]["rows_done"] == 3

    rig.act("t", "backfill/start", where="n = '1); DROP TABLE t; --'")
    assert rig.trouble() == {"public.t": "condition_refused"}
    rig.act("t", "backfill/start", where="n IS TRUE")
    assert rig.trouble() == {"public.t": "condition_refused"}
    assert rig.backfill("t", "stop")["state"] == "completed"
    assert rig.warnings() == {}

    with rig.tailrace.holding("chunk_before_write"):
        rig.act("t", "backfill/start", where="id <= 5")
        rig.tailrace.reached("chunk_before_write")
        rig.backfill("t")
    assert rig.trouble() == {"public.t": "approval_needed"}
    rig.decide(rig.approvals()["t"], "approve")
    rig.assert_equal()


def test_each_mode_takes_a_truncate_its_own_way(rig):
    for name in ("appended", "soft", "unmarked"):
        rig.sql(TABLE.replace(" t ", f" {name} ") + f"ALTER TABLE {name} REPLICA IDENTITY FULL")
    rig.sql("CREATE TABLE keyless (n int); INSERT INTO keyless VALUES (1)")
    targets = {
        "appended": {"write_mode": "append", "latest_view": True},
        "soft": {"soft_deletes": True},
        "unmarked": {"metadata_column": False},
    }
    rig.run(tables={f"public.{name}": {"target": target} for name, target in targets.items()})
    for name in (*targets, "keyless"):
        rig.sql(f"TRUNCATE {name}; INSERT INTO {name} VALUES (2)")
    rig.assert_equal("appended", suffix="_latest")
    in_order = "SELECT _tailrace.op, {} FROM {{dataset}}.{} ORDER BY _tailrace.sequence DESC LIMIT 3"
    assert rig.query(in_order.format("id", "appended"))[:2] == [("insert", 2), ("truncate", None)]
    assert rig.query(in_order.format("n", "keyless")) == [("insert", 2), ("truncate", None), ("read", 1)]
    assert rig.rows("id, n, _tailrace_deleted", "soft")[:3] == [(1, 1, True), (2, None, False), (3, 3, True)]
    # With no sequences stored, nothing tells its stale rows from the rest.
    assert (rig.rows("id", "unmarked"), rig.history("unmarked", "rebuilt")) == ([(2,)], [None])

    rig.sql("INSERT INTO appended VALUES (3)")
    rig.backfill("appended")
    rig.assert_equal("appended", suffix="_latest")
    counts = rig.query("SELECT _tailrace.op, COUNT(*) FROM {dataset}.appended GROUP BY 1 ORDER BY 1")
    assert counts == [("insert", 2), ("read", 22), ("truncate", 1)]


def test_an_ignored_truncate_leaves_rows_that_no_sweep_takes_unasked(rig):
    rig.sql(TABLE)
    rig.run(policies={"on_truncate": "ignore"})
    rig.sql("TRUNCATE t; INSERT INTO t VALUES (50)")
    assert (rig.warnings(), len(rig.rows("id"))) == ({"public.t": ["rows_kept"]}, 21)
    assert [rig.verify("t")["t"][field] for field in ("state", "kept_rows", "extra")] == ["equal", 20, 0]

    rig.backfill("t")
    assert (rig.trouble(), len(rig.rows("id"))) == ({"public.t": "approval_needed"}, 21)
    rig.decide(rig.approvals()["t"], "approve")
    rig.assert_equal()
    assert rig.warnings() == {}


def test_kept_rows_leave_an_appended_tables_latest_view_only_with_an_approval(rig):
    rig.sql(TABLE)
    rig.run(policies={"on_truncate": "ignore"}, target=rig.target(write_mode="append", latest_view=True))
    rig.sql("TRUNCATE t; INSERT INTO t VALUES (50)")
    assert rig.warnings() == {"public.t": ["rows_kept"]}
    rig.backfill("t")
    assert (rig.trouble(), len(rig.rows("id", "t_latest"))) == ({"public.t": "approval_needed"}, 21)
    rig.decide(rig.approvals()["t"], "approve")
    rig.assert_equal(suffix="_latest")
    assert rig.warnings() == {}


def test_a_sweep_over_the_billing_cap_says_so_and_goes_on_once_that_is_raised(rig):
    rig.sql(TABLE)
    rig.run()
    rig.faults(query_bytes=20 << 30)
    rig.sql("TRUNCATE t")
    assert rig.trouble() == {"public.t": "over_billing_cap"}
    rig.patch(target={"max_bytes_billed": "30GiB"})
    rig.assert_equal()


@pytest.mark.parametrize("point", ["before_checkpoint", "before_confirm"])
def test_a_truncate_outlasts_a_kill_on_either_side_of_its_checkpoint(rig, point):
    rig.sql(TABLE)
    rig.run(target=rig.target(timeout_seconds=1))
    rig.tailrace.kill_at(point)
    rig.sql("TRUNCATE t; INSERT INTO t VALUES (1, 0)")
    rig.tailrace.reached(point)
    rig.assert_equal()


def test_a_whole_backfill_cancels_the_one_under_way(rig):
    rig.sql(TABLE)
    with rig.tailrace.holding("chunk_before_read"):
        rig.start(backfill={"chunk_rows": 5, "max_tasks": 1})
        rig.tailrace.reached("chunk_before_read")
        generation = rig.object("t")["generation"]
        rig.sql("ALTER TABLE t ADD c int DEFAULT 1; UPDATE t SET n = 0 WHERE id = 1")
        eventually(lambda: rig.object("t")["generation"] > generation)
    rig.assert_equal()
    assert rig.object("t")["backfill"]["rows_done"] == 20


@pytest.mark.parametrize(("holdup", "error"), [(None, NeedsPersonError), ("BigQuery is away.", TransientError)])
def test_rows_that_were_read_too_long_ago_are_not_sent(monkeypatch, holdup, error):
    """BigQuery forgets a delete after two days, so they could bring a row back. If it was away, they are read again."""
    clock = count()
    monkeypatch.setattr("tailrace.engine.attempt.time", Mock(monotonic=lambda: next(clock)))
    monkeypatch.setattr("tailrace.engine.attempt.Interval", Mock())
    writer = Mock(**{"is_full.side_effect": [True] * 20 + [False], "holdup.return_value": holdup})
    attempt = Attempt(Mock(), Mock(longest_read_seconds=10), writer, Mock(), Mock(), Mock(), Mock(bounds={}))
    with pytest.raises(error, match="could undo later deletes"):
        attempt.write({}, ["row"], generation=1)
    writer.write.assert_not_called()
