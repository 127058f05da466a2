"""The log leaves out a large value that an update did not touch."""

from tests.support.standby import commit_held_back
from tests.support.waiting import eventually

TABLE = "CREATE TABLE t (id int PRIMARY KEY, n int, big text); ALTER TABLE t ALTER big SET STORAGE EXTERNAL;"
BIG = "repeat(md5(random()::text), 3200)"


def test_an_untouched_large_value_is_looked_up(rig):
    rig.sql(TABLE + f"INSERT INTO t SELECT n, 0, {BIG} FROM generate_series(1, 5) n")
    rig.run()
    rig.sql("UPDATE t SET n = 1; UPDATE t SET big = NULL WHERE id = 2; UPDATE t SET id = 30 WHERE id = 3")
    rig.assert_equal()


def test_under_a_full_identity_it_comes_from_the_old_row(rig):
    rig.sql("CREATE TABLE t (n int, big text); ALTER TABLE t ALTER big SET STORAGE EXTERNAL, REPLICA IDENTITY FULL")
    rig.sql(f"INSERT INTO t VALUES (0, {BIG})")
    rig.run()
    rig.sql("UPDATE t SET n = 1")
    rig.wait()
    assert rig.query("SELECT big FROM {dataset}.t WHERE n = 1") == [(rig.value("SELECT big FROM t"),)]


def test_an_update_in_one_batch_with_its_insert_takes_the_value_from_there(rig):
    rig.sql(TABLE)
    rig.run()
    # With no right to read the table, a look-up would stop the stream.
    rig.sql(f"REVOKE SELECT ON t FROM {rig.name}")
    # Or a batch could end while the transaction is still arriving.
    with rig.tailrace.holding("log_after_write"):
        rig.admin.execute("INSERT INTO t VALUES (9)")
        rig.tailrace.reached("log_after_write")
        rig.admin.execute(f"""
            INSERT INTO t VALUES (1, 0, {BIG}), (2, 0, {BIG}); UPDATE t SET n = 1 WHERE id < 9;
            UPDATE t SET id = 3 WHERE id = 1; UPDATE t SET id = 1 WHERE id = 2; UPDATE t SET n = 2 WHERE id < 9
        """)
        end = rig.value("SELECT pg_current_wal_lsn()::text")
        sent = "SELECT sent_lsn >= %s::pg_lsn FROM pg_stat_replication WHERE pid = %s"
        eventually(lambda: rig.value(sent, [end, rig.slot("active_pid")]))
    rig.assert_equal()


def test_an_update_of_a_row_that_is_not_backfilled_yet_arrives_whole(rig):
    rig.sql(TABLE + f"INSERT INTO t VALUES (1, 0, {BIG})")
    with rig.tailrace.holding("chunk_before_write"):
        rig.start()
        rig.tailrace.reached("chunk_before_write")
        rig.sql("UPDATE t SET n = 1")
        eventually(lambda: rig.object("t")["changes"])
    rig.assert_equal()


def test_a_row_that_is_gone_by_the_look_up_stays_gone(rig):
    rig.sql(TABLE + f"INSERT INTO t VALUES (1, 0, {BIG}), (2, 0, {BIG}), (3, 0, {BIG}); CREATE TABLE u (LIKE t)")
    rig.run()
    with rig.tailrace.holding("log_before_write"):
        rig.sql("INSERT INTO t VALUES (9, 0, 'x'); UPDATE t SET n = 1; UPDATE t SET id = 20 WHERE id = 2")
        rig.tailrace.reached("log_before_write")
        rig.sql("DELETE FROM t WHERE id = 1; UPDATE t SET id = 200 WHERE id = 20")
    rig.assert_equal("t")


def test_a_large_key_that_an_update_leaves_alone_still_finds_its_row(rig):
    rig.sql("CREATE TABLE t (id text PRIMARY KEY, n int); ALTER TABLE t ALTER id SET STORAGE EXTERNAL")
    rig.sql("INSERT INTO t VALUES (repeat('0123456789', 250), 0)")
    rig.run()
    rig.sql("UPDATE t SET n = 1")
    rig.assert_equal()


def test_a_look_up_waits_until_its_transaction_is_visible(new_rig, own_postgres):
    rig = new_rig(server=own_postgres())
    rig.sql(TABLE + f"INSERT INTO t VALUES (1, 0, {BIG})")
    rig.run()
    with commit_held_back(rig, "UPDATE t SET id = 2"):
        # The old key's delete goes out first. Then the reader either waits, or looks in vain and moves on.
        eventually(lambda: rig.query("SELECT COUNT(*) FROM {dataset}.t") == [(0,)])
        assert rig.wait_refusal(timeout=1)["code"] == "wait_timed_out"
    rig.assert_equal()
