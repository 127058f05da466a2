"""Truncates, DDL, gaps, and verification."""

import pytest


def test_any_destination_follows_a_truncate_and_columns_that_come_and_go(rig, app):
    for table in ("emptied", "filled", "narrowed"):
        app.create(table, 3)
    rig.run()
    with rig.paused():
        app.insert("emptied", 4)
        app.truncate("emptied")
        app.insert("emptied", 2, 5)
        app.update("filled", 1, n=10)
        app.add_column("filled", "c", default=11)
        app.update("narrowed", 1, n=10)
        app.drop_column("narrowed", "n")
        app.update("narrowed", 2, id=20)
    rig.assert_equal()


@pytest.mark.slow
def test_any_destination_follows_a_rename_a_retype_and_a_new_key(rig, app):
    for table in ("renamed", "retyped", "rekeyed", "reborn"):
        app.create(table, 3)
    rig.run()
    rig.sql("""
        ALTER TABLE renamed RENAME n TO m; UPDATE renamed SET m = 0 WHERE id = 1;
        ALTER TABLE retyped ALTER n TYPE text USING 'n' || n;
        ALTER TABLE rekeyed DROP CONSTRAINT rekeyed_pkey, ADD PRIMARY KEY (n); DELETE FROM rekeyed WHERE id = 1;
        ALTER TABLE reborn DROP n; ALTER TABLE reborn ADD n int
    """)
    rig.assert_equal()


@pytest.mark.slow
def test_after_a_gap_no_destination_keeps_a_row_that_the_source_has_lost(rig, app):
    app.create("t", 9)
    rig.run()
    with rig.paused():
        app.delete("t", 1)
        app.update("t", 2, n=20)
        rig.lose_log()
    assert rig.trouble() == {None: "slot_lost"}
    rig.recover()
    app.insert("t", 10)
    rig.assert_equal()


@pytest.mark.slow
def test_any_destination_that_can_be_read_is_verified_and_repaired_and_any_other_says_so(rig, app):
    app.create("t", 9)
    rig.run()
    with rig.paused():
        app.delete("t", 1)
        app.update("t", 2, n=20)
        app.insert("t", 10)
        rig.lose_log()
    rig.trouble()
    rig.recover(backfill=False)
    assert rig.warnings()
    if rig.object("t")["write_mode"] == "append":
        [skipped] = rig.tailrace.call("POST", f"{rig.path}/verify")["skipped"]
        assert skipped["code"] == "destination_write_only"
        rig.backfill("t")
    else:
        found = rig.verify()["t"]
        assert rig.differences(found) == [("different", "2", "n"), ("extra", "1"), ("missing", "10")]
        assert rig.verify(repair=True)["t"]["state"] == "repaired"
    rig.assert_equal()
