"""Tables follow their source in place where they can, and by a rebuild where they cannot."""

from contextlib import ExitStack

import pytest

from tests.support.waiting import eventually

slow = pytest.mark.slow
RETYPE = "ALTER TABLE t ALTER n TYPE text USING 'n' || n"


@pytest.fixture
def flowing(rig, app):
    app.create("t", rows=2)
    rig.run()
    return rig


def test_columns_are_added_renamed_widened_and_emptied_in_place(rig, copy):
    rig.sql(
        "CREATE TABLE t (id int PRIMARY KEY, n int, word varchar(2), gone int); INSERT INTO t VALUES (1, 1, 'a', 1)"
    )
    rig.run()
    rig.sql("ALTER TABLE t RENAME id TO k; ALTER TABLE t ALTER n TYPE bigint, ALTER word TYPE varchar(9), DROP gone")
    rig.sql("ALTER TABLE t ADD c date; UPDATE t SET n = 2 ^ 40, word = 'longer', c = '2024-01-01'")
    rig.assert_equal()
    assert list(copy.types()) == ["k", "n", "word", "gone", "c"]
    assert (copy.tables(), copy.rows("k, n, word, gone")) == ({"t"}, [(1, 2**40, "longer", None)])


@slow
def test_a_rebuilt_table_takes_its_name_under_writes_and_the_old_is_kept_for_a_week(flowing, rig, copy):
    with ExitStack() as later:
        with rig.tailrace.holding("chunk_before_finish"):
            rig.sql(f"{RETYPE}; DELETE FROM t WHERE id = 2")
            rig.tailrace.reached("chunk_before_finish")
            assert (copy.tables(), copy.rows("id, n")) == ({"t", "t__v2"}, [(1, 1), (2, 2)])
            later.enter_context(rig.traffic("INSERT INTO t SELECT max(id) + 1, 'new' FROM t"))
        rig.wait()
    rig.assert_equal()
    assert (copy.tables(), copy.rows("id, n", "t__before_v2")) == ({"t", "t__before_v2"}, [(1, 1), (2, 2)])

    rig.sql("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (n, id); UPDATE t SET n = 'other' WHERE id = 1")
    rig.assert_equal()
    with rig.paused():
        copy.sql("UPDATE _tailrace_tables SET expires_at = expires_at - 7 * 86400 - 1 WHERE other_name LIKE '%v2'")
    rig.assert_equal()
    assert copy.tables() == {"t", "t__before_v3"}


@slow
def test_a_sql_rebuild_ends_whole_though_it_is_killed_at_each_step(sql_rig, into, own_tailrace):
    rig = sql_rig(into, tailrace=own_tailrace(lease_seconds=2))
    rig.application().create("t", rows=2)
    rig.run()
    points = ["before_table_update", "before_switch", "rebuild_after_copy", "rebuild_after_drop"]
    with rig.tailrace.killing_at_every_failpoint(points):
        rig.sql(f"{RETYPE}; INSERT INTO t VALUES (3)")
    rig.sql("DELETE FROM t WHERE id = 1")
    rig.assert_equal()
    assert rig.destination.rows("id, n", "t__before_v2") == [(1, 1), (2, 2)]


@slow
def test_a_rebuild_asks_before_it_loses_an_index_and_leaves_no_view_on_the_old_table(sql_rig):
    rig = sql_rig("postgres")
    copy = rig.destination
    rig.application().create("t", rows=2)
    rig.run()
    copy.sql("CREATE INDEX ON t (n); CREATE VIEW v AS SELECT id FROM t; GRANT SELECT ON t TO PUBLIC")
    rig.sql(RETYPE)
    approval = eventually(rig.approvals)["t"]
    assert "has indexes" in approval["message"]
    rig.decide(approval, "approve")
    assert rig.trouble() == {"public.t": "destination_has_dependents"}
    copy.sql("DROP VIEW v")
    rig.backfill("t")
    rig.assert_equal()
    assert copy.value("SELECT has_table_privilege('public', 't', 'SELECT')")


@slow
def test_a_view_that_keeps_a_column_from_being_widened_is_named(sql_rig):
    rig = sql_rig("postgres")
    rig.application().create("t", rows=2)
    rig.run()
    rig.destination.sql("CREATE VIEW report AS SELECT n FROM t")
    rig.sql("ALTER TABLE t ALTER n TYPE bigint; UPDATE t SET n = 2 ^ 40")
    assert rig.trouble() == {"public.t": "destination_has_dependents"}
    assert "report" in rig.objects()["public.t"]["error"]["message"]
    rig.destination.sql("DROP VIEW report")
    rig.act("t", "resume")
    rig.assert_equal()


@slow
def test_a_column_or_a_table_that_is_dropped_by_hand_is_made_and_filled_again(flowing, rig, app, copy):
    copy.sql("ALTER TABLE t DROP n")
    app.insert("t", 3)
    eventually(lambda: rig.events(kind="healing"))
    rig.assert_equal()
    copy.sql("DROP TABLE t")
    app.insert("t", 4)
    rig.assert_equal()


@slow
def test_nothing_is_written_to_another_table_that_has_taken_the_name(flowing, rig, app, copy):
    app.insert("t", 3)
    rig.wait()
    copy.make("CREATE TABLE other AS SELECT * FROM t; ALTER TABLE other ADD PRIMARY KEY (id)")
    if copy.engine == "mysql":
        copy.sql("ALTER TABLE other MODIFY _tailrace_sequence varchar(67)")
    copy.sql("DROP TABLE t; ALTER TABLE other RENAME TO t")
    app.delete("t", 1)
    rig.until_object("t", "parked")
    assert (rig.trouble(), len(copy.rows("id"))) == ({"public.t": "destination_table_replaced"}, 3)
    rig.act("t", "resume")
    rig.assert_equal()


@slow
def test_a_table_has_one_writer_and_the_next_outranks_a_clock_that_ran_ahead(flowing, rig, app, copy):
    second = rig.definition(name=f"{rig.name}-b", target=rig.target(existing_rows="keep"))
    path = f"/streams/{second['name']}"
    rig.tailrace.call("POST", "/streams", second)
    assert "destination_table_taken" in {
        each["code"] for each in rig.tailrace.call("POST", f"{path}/validate")["problems"]
    }
    rig.tailrace.call("DELETE", path, force=True)

    ahead = 2**50
    copy.sql(f"UPDATE _tailrace_tables SET generation = {ahead}")
    copy.sql(f"UPDATE t SET n = 0, _tailrace_sequence = CONCAT('{ahead:016x}', SUBSTRING(_tailrace_sequence, 17))")
    rig.backfill("t")
    rig.assert_equal()


@slow
def test_a_users_own_table_is_used_and_never_rebuilt(rig, app, copy):
    app.create("t", rows=2)
    copy.make(
        "CREATE TABLE t (id bigint PRIMARY KEY, n int, theirs int NOT NULL DEFAULT 7); INSERT INTO t VALUES (9, 9, 9)"
    )
    rig.create(target=rig.target(table_policy="never_alter", existing_rows="drop"))
    copy.sql(rig.problems()["destination_columns_missing"]["sql"])
    rig.post("start")
    rig.wait()
    app.update("t", 1, n=0)
    rig.assert_equal()
    assert copy.rows("id, theirs") == [(1, 7), (2, 7)]

    rig.sql("ALTER TABLE t ALTER n TYPE bigint; UPDATE t SET n = 2 ^ 40")
    assert (rig.trouble(), copy.tables()) == ({"public.t": "destination_table_unfit"}, {"t"})
    copy.sql(rig.object("t")["error"]["sql"])
    rig.act("t", "resume")
    rig.assert_equal()


@slow
def test_rows_from_before_stop_a_backfill_unless_the_table_is_to_be_recreated(rig, app, copy):
    app.create("t", rows=2)
    copy.make("CREATE TABLE t (id int PRIMARY KEY, n smallint); INSERT INTO t VALUES (9, 9)")
    rig.create()
    assert {"destination_not_empty", "column_narrower"} <= rig.problems().keys()
    rig.patch(target={"table_policy": "recreate"})
    assert "destination_will_be_emptied" in rig.problems()
    rig.post("start")
    rig.assert_equal()
    assert copy.types()["n"].startswith("int")


@slow
@pytest.mark.parametrize("perhaps", ["", "perhaps "])
def test_a_rebuild_asks_before_it_loses_a_users_column_or_trigger(sql_rig, perhaps):
    rig = sql_rig("mysql")
    rig.application().create("t", rows=2)
    if perhaps:
        rig.destination.sql(f"REVOKE TRIGGER ON `{rig.destination.name}%`.* FROM {rig.destination.name}")
    rig.run()
    rig.destination.sql("ALTER TABLE t ADD note text; CREATE TRIGGER audit AFTER INSERT ON t FOR EACH ROW SET @n = 1")
    rig.sql(RETYPE)
    assert f"has columns of its own and {perhaps}triggers" in eventually(rig.approvals)["t"]["message"]


@slow
@pytest.mark.parametrize("into", ["mysql", "mariadb"])
def test_a_mysql_table_that_outgrows_its_row_or_its_key_is_rebuilt(rig):
    rig.sql("""CREATE TABLE wide (id int PRIMARY KEY, old varchar(10000)); INSERT INTO wide VALUES (1, 'a');
        CREATE TABLE keyed (a varchar(100), b text, PRIMARY KEY (a, b)); INSERT INTO keyed VALUES ('a', 'b')""")
    rig.run()
    rig.sql("ALTER TABLE wide DROP old, ADD new varchar(10000); ALTER TABLE keyed ALTER a TYPE varchar(200)")
    rig.sql("UPDATE wide SET new = 'b'; INSERT INTO keyed VALUES (repeat('a', 200), 'b')")
    rig.assert_equal()
