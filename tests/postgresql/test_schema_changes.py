"""DDL is followed where that keeps the copy equal. Where it does not, the table stops and says so."""

import pytest

from tests.support.standby import commit_held_back

TABLES = """
CREATE TYPE mood AS ENUM ('sad', 'ok');
CREATE TABLE t (id int PRIMARY KEY, n int, name varchar(10), mood mood); INSERT INTO t VALUES (1, 1, 'a', 'sad');
CREATE TABLE other (id int PRIMARY KEY);
"""


def test_added_columns_and_longer_text_are_followed(rig):
    rig.sql(TABLES)
    rig.run()
    with rig.paused():
        rig.sql("INSERT INTO t VALUES (2, 2)")
        rig.sql("ALTER TABLE t ADD added date, ALTER name TYPE text")
        rig.sql("ALTER TYPE mood ADD VALUE 'glad'")
        rig.sql("INSERT INTO t VALUES (3, 3, repeat('x', 50), 'glad', '2024-01-01')")
    rig.assert_equal()
    rig.sql("ALTER TABLE other ADD idle text")
    rig.assert_equal()
    rig.sql("ALTER TABLE t ADD later text; UPDATE t SET later = 'x' WHERE id = 1")
    rig.assert_equal()


def test_a_longer_key_is_followed_under_a_full_identity(rig):
    rig.sql("CREATE TABLE t (id varchar(5) PRIMARY KEY); ALTER TABLE t REPLICA IDENTITY FULL")
    rig.run()
    rig.sql("ALTER TABLE t ALTER id TYPE varchar(20); INSERT INTO t VALUES ('longer than five')")
    rig.assert_equal()


def test_maintenance_disturbs_nothing(rig):
    rig.sql(TABLES + "ALTER TABLE t REPLICA IDENTITY FULL")
    rig.run()
    for statement in (
        "VACUUM FULL t",
        "CLUSTER t USING t_pkey",
        "REINDEX TABLE CONCURRENTLY t",
        "CREATE INDEX ON t (n)",
    ):
        rig.sql(statement)
        rig.sql("UPDATE t SET n = n + 1")
        rig.assert_equal("t")


@pytest.mark.parametrize(
    ("statement", "code"),
    [
        ("TRUNCATE t", "table_truncated"),
        ("ALTER TABLE t DROP n", "schema_changed"),
        ("ALTER TABLE t RENAME n TO m", "schema_changed"),
        ("ALTER TABLE t ALTER n TYPE text", "schema_changed"),
        ("ALTER TABLE t ALTER n TYPE int USING n * 2", "schema_changed"),
        ("ALTER TABLE t ALTER n TYPE bigint USING n * 2", "schema_changed"),
        ("ALTER TABLE t ADD c int DEFAULT 11", "schema_changed"),
        ("ALTER TABLE t ADD c float8 DEFAULT random()", "schema_changed"),
        ("ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'", "schema_changed"),
        ("DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY)", "table_replaced"),
    ],
)
def test_a_change_that_cannot_be_followed_parks_its_table_until_it_is_copied_again(rig, statement, code):
    rig.sql(TABLES)
    rig.run()
    rig.sql(f"{statement}; INSERT INTO t VALUES (2); INSERT INTO other VALUES (1)")
    assert rig.trouble() == {"public.t": code}
    assert rig.query("SELECT id FROM {dataset}.other") == [(1,)]

    rig.client.delete_table(rig.table_id("t"))
    rig.backfill("t")
    rig.assert_equal()


def test_a_dropped_table_is_reported_until_it_is_removed_from_the_stream(rig):
    rig.sql(TABLES)
    rig.run()
    rig.sql("DROP TABLE t")
    assert rig.trouble() == {"public.t": "table_missing"}
    rig.backfill("t")
    assert rig.until_backfill("t", "failed")["error"]["code"] == "table_missing"
    rig.tailrace.call("DELETE", rig.object_path("t"))
    rig.assert_equal()


@pytest.mark.parametrize(
    ("published", "gap", "restore"),
    [
        ("TABLE t", "DROP TABLE t", "ADD TABLE t"),
        ("TABLE t", "SET (publish = 'insert')", "SET (publish = 'insert, update, delete, truncate')"),
        ("TABLES IN SCHEMA public", "DROP TABLES IN SCHEMA public", "ADD TABLES IN SCHEMA public"),
    ],
    ids=["table", "operations", "schema"],
)
def test_a_table_taken_out_of_the_publication_for_a_time_is_parked(rig, postgres_version, published, gap, restore):
    if "SCHEMA" in published and postgres_version < 15:
        pytest.skip("publications have had schemas since version 15")
    rig.sql(TABLES)
    rig.admin.execute(f"CREATE PUBLICATION mine FOR {published}")
    rig.run(include=["public.t"], source_options={"publication": "mine"})
    with rig.paused():
        for statement in (f"ALTER PUBLICATION mine {gap}", "DELETE FROM t", f"ALTER PUBLICATION mine {restore}"):
            rig.admin.execute(statement)
    assert rig.trouble() == {"public.t": "table_unpublished"}


def test_widening_a_users_publication_disturbs_nothing(rig):
    rig.sql(TABLES + "CREATE PUBLICATION mine FOR TABLE t")
    rig.run(source_options={"publication": "mine"})
    rig.sql("ALTER PUBLICATION mine ADD TABLE other; ALTER PUBLICATION mine SET (publish_via_partition_root = true)")
    rig.assert_equal("t", "other")


@pytest.mark.parametrize(("identity", "code"), [("DEFAULT", "replica_identity_lacks_key"), ("FULL", "schema_changed")])
def test_a_time_without_the_key_parks_the_table(rig, identity, code):
    rig.sql(f"{TABLES} ALTER TABLE t REPLICA IDENTITY {identity}")
    rig.run()
    with rig.paused():
        rig.sql("ALTER TABLE t DROP CONSTRAINT t_pkey; INSERT INTO t VALUES (1, 2)")
        rig.sql("ALTER TABLE t REPLICA IDENTITY FULL; DELETE FROM t WHERE n = 2")
        rig.sql(f"ALTER TABLE t ADD PRIMARY KEY (id), REPLICA IDENTITY {identity}")
    assert rig.trouble() == {"public.t": code}


def test_a_column_added_by_a_commit_that_is_not_yet_visible_keeps_its_values(new_rig, own_postgres):
    rig = new_rig(postgres=own_postgres())
    rig.sql(TABLES)
    rig.run()
    with commit_held_back(rig, "ALTER TABLE t ADD added int; UPDATE t SET added = 7"):
        rig.until_feedback_after(seconds=1)
    rig.assert_equal()


def test_a_dropped_keyless_table_is_parked_once_its_history_is_whole(rig):
    rig.sql(TABLES + "CREATE TABLE scratch (n int)")
    rig.run()
    with rig.paused():
        rig.sql("INSERT INTO scratch VALUES (1)")
        rig.sql("DROP TABLE scratch; INSERT INTO other VALUES (1)")
    assert rig.trouble() == {"public.scratch": "table_missing"}
    assert rig.query("SELECT n FROM {dataset}.scratch") == rig.query("SELECT id FROM {dataset}.other") == [(1,)]


def test_a_keyless_table_that_needs_a_person_holds_the_stream_so_that_no_history_is_lost(rig):
    rig.sql(TABLES + "CREATE TABLE events (n int); INSERT INTO events VALUES (1)")
    rig.run()
    rig.sql("TRUNCATE events; INSERT INTO events VALUES (2); INSERT INTO other VALUES (1)")
    assert rig.trouble() == {"public.events": "table_truncated"}
    assert rig.stream()["state"] == "failed_permanently"

    rig.client.delete_table(rig.table_id("events"))
    rig.backfill("events")
    rig.post("resume")
    rig.assert_equal()


def test_a_backfill_over_earlier_rows_is_refused_while_changes_flow_on(rig):
    rig.sql(TABLES)
    rig.run()
    rig.backfill("t")
    assert rig.trouble() == {"public.t": "destination_not_empty"}
    rig.backfill("t", "stop")
    rig.sql("UPDATE t SET n = 2")
    rig.assert_equal()
