"""InnoDB carries out a foreign key's actions below the binlog."""

import pytest

from tests.support.waiting import eventually


@pytest.fixture
def family(rig):
    if rig.is_mysql(9, 6):
        pytest.skip("this version logs what cascades")
    rig.table("parent")
    rig.sql("""
        CREATE TABLE child (id int PRIMARY KEY, parent int,
            FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
        CREATE TABLE grandchild (id int PRIMARY KEY, child int,
            FOREIGN KEY (child) REFERENCES child (id) ON DELETE SET NULL);
        INSERT INTO child SELECT id, id FROM parent; INSERT INTO grandchild SELECT id, id FROM child""")
    return rig


def test_rows_that_a_cascade_has_reached_are_repaired(family):
    rig = family
    rig.create()
    warned = [each["object"] for each in rig.post("validate")["problems"] if each["code"] == "cascading_key"]
    assert warned == [rig.full_name("child"), rig.full_name("grandchild")]
    rig.post("start")
    rig.wait()
    rig.sql("DELETE FROM parent WHERE id = 1; UPDATE parent SET id = 20 WHERE id = 2")
    rig.assert_equal()
    assert rig.backfilled() == 27


def test_a_cascade_is_repaired_unasked_and_through_tables_that_the_stream_lacks(new_rig, own_tailrace, mysql):
    rig = new_rig(server=mysql, tailrace=own_tailrace(watch_seconds=1))
    rig.table("parent")
    rig.sql("""
        CREATE TABLE child (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE);
        CREATE TABLE t (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES child (id) ON DELETE CASCADE);
        INSERT INTO child SELECT id FROM parent; INSERT INTO t SELECT id FROM child""")
    rig.run(include=[f"{rig.name}.t"], verify={"in_doubt_seconds": 1})
    rig.sql("DELETE FROM parent WHERE id > 1")
    eventually(lambda: rig.rows("id") == [(1,)])


def test_changes_that_cannot_cascade_cause_no_verification(family):
    rig = family
    rig.run()
    rig.sql("UPDATE parent SET n = 0; INSERT INTO parent (id) VALUES (50); DELETE FROM grandchild WHERE id = 1")
    rig.assert_equal()
    assert rig.tailrace.items(f"{rig.path}/verifications") == []


@pytest.mark.only("mysql")
def test_a_stream_that_may_not_repair_unasked_names_the_table_and_scans_nothing(family):
    rig = family
    rig.run(verify={"in_doubt_seconds": 0})
    rig.sql("DELETE FROM child WHERE id = 1")
    assert set(rig.warnings()) == {rig.full_name("grandchild")}
    assert rig.tailrace.items(f"{rig.path}/verifications") == []


@pytest.mark.only("mysql")
def test_an_appended_table_says_that_it_lacks_what_has_cascaded(family):
    rig = family
    rig.run(target=rig.target(write_mode="append"))
    rig.sql("DELETE FROM parent WHERE id = 1")
    assert set(rig.warnings()) == {rig.full_name("child"), rig.full_name("grandchild")}


def test_a_cascade_from_a_parent_that_had_another_name_for_a_while_is_repaired(family):
    rig = family
    rig.run(exclude=[f"{rig.name}.parent", f"{rig.name}.away"])
    with rig.paused():
        rig.sql("RENAME TABLE parent TO away; DELETE FROM away WHERE id = 1; RENAME TABLE away TO parent")
    rig.assert_equal()
