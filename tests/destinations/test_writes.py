"""Whatever the order in which writes arrive, and however often."""

import pytest

from tests.support.server import MERGING_FAILPOINTS
from tests.support.waiting import eventually


def test_any_destination_ends_with_each_keys_last_change(rig, app):
    app.create("t", 50)
    app.create("pair", 3, key="n, id")
    app.create("keyless", 3, key=None)
    app.create("empty")
    rig.run(backfill={"chunk_rows": 30})
    app.begin()
    app.update("t", 1, n=None)
    app.update("t", 2, id=100)
    app.insert("t", 2)
    app.update("t", 2, n=7)
    app.delete("t", 3, 100)
    app.insert("t", 3)
    app.update("pair", 2, n=9)
    app.insert("keyless", 1, 1)
    app.commit()
    # It arrives with nobody waiting for it.
    eventually(lambda: rig.both_sides("t"), lambda sides: sides[0] == sides[1])
    rig.assert_equal()
    assert (rig.object("t")["changes"], rig.warnings()) == (8, {"public.keyless": ["inserts_only"]})


def test_a_late_chunk_undoes_no_change_in_any_destination(rig, app):
    app.create("t", 9)
    with rig.tailrace.holding("chunk_before_write"):
        rig.start()
        rig.tailrace.reached("chunk_before_write")
        app.update("t", 1, n=10)
        app.delete("t", 2)
        app.update("t", 3, id=30)
        eventually(lambda: rig.object("t")["changes"] == 4)
    rig.assert_equal()


@pytest.mark.slow
def test_any_destination_ends_equal_after_a_kill_at_every_failpoint(rig_for, own_tailrace, pause):
    rig = rig_for(tailrace=own_tailrace(lease_seconds=2))
    app = rig.application()
    app.create("t", 500)
    rig.sql("CREATE SEQUENCE fresh START 1000; ANALYZE t")
    some = "(SELECT (random() * 500)::int)"
    writes = [f"UPDATE t SET n = n + 1 WHERE id = {some}", f"UPDATE t SET id = nextval('fresh') WHERE id = {some}"]
    with rig.traffic(*writes, pause=pause), rig.tailrace.killing_at_every_failpoint(MERGING_FAILPOINTS):
        rig.start(backfill={"chunk_rows": 50})
        eventually(lambda: all(map(rig.tailrace.has_reached, MERGING_FAILPOINTS)), seconds=150)
    rig.assert_equal()


@pytest.mark.slow
def test_names_and_text_that_look_like_code_reach_any_destination_as_they_are(rig):
    rig.sql("""CREATE TABLE "Odd; `name'" ("select" text PRIMARY KEY, "a b" text, "A B" text, "%s{x}" bytea)""")
    texts = ["", "a", "A", "a ", "'); DROP TABLE t; --", '\\N\t"\n\\', "%s %(x)s", "é🦆\u2028"]

    def insert(prefix):
        for text in texts:
            rig.sql("""INSERT INTO "Odd; `name'" VALUES (%s, %s, NULL, %s)""", [prefix + text, text, text.encode()])

    insert("")
    rig.run()
    insert("k")
    rig.assert_equal()


@pytest.mark.slow
def test_no_destination_is_given_what_is_masked_or_excluded(rig):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY, email text, card text); INSERT INTO t VALUES (1, 'a@b', '4242')")
    mapping = {"columns": {"email": {"mask": "constant", "value": "hidden"}}, "exclude_columns": ["card"]}
    rig.run(tables={"public.t": mapping})
    preview = rig.tailrace.call("POST", f"{rig.object_path('t')}/destination/preview")
    [row] = [dict(zip(preview["columns"], row, strict=True)) for row in preview["rows"]]
    assert (row["id"], row["email"], "card" in row) == ("1", "hidden", False)
