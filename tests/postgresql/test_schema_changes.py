"""DDL is followed where that keeps the copy equal. Where it does not, the table stops and says so."""

import pytest

TABLES = """
CREATE TYPE mood AS ENUM ('sad', 'ok');
CREATE TABLE t (id int PRIMARY KEY, n int, name varchar(10), mood mood); INSERT INTO t VALUES (1, 1, 'a', 'sad');
CREATE TABLE other (id int PRIMARY KEY);
"""
PARTITIONED = """
CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
INSERT INTO t VALUES (1); CREATE TABLE high (id int PRIMARY KEY); INSERT INTO high VALUES (15);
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


def test_maintenance_disturbs_nothing(rig):
    rig.sql(TABLES)
    rig.run()
    for statement in ("VACUUM FULL t", "CLUSTER t USING t_pkey", "REINDEX TABLE t", "CREATE INDEX ON t (n)"):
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
    rig.tailrace.call("DELETE", rig.object_path("t"))
    rig.assert_equal()


@pytest.mark.parametrize(
    "statement",
    ["TRUNCATE low", "ALTER TABLE t DETACH PARTITION low", "ALTER TABLE t ATTACH PARTITION high DEFAULT"],
)
def test_partition_ddl_that_logs_no_rows_parks_the_table(rig, statement):
    rig.sql(PARTITIONED)
    rig.run(include=["public.t"])
    rig.sql(statement)
    assert rig.trouble() == {"public.t": "partitions_changed"}


def test_a_table_taken_out_of_the_publication_for_a_time_is_parked(rig):
    rig.sql(TABLES + "CREATE PUBLICATION mine FOR TABLE t, other")
    rig.run(source_options={"publication": "mine"})
    with rig.paused():
        for statement in ("ALTER PUBLICATION mine DROP TABLE t", "DELETE FROM t", "ALTER PUBLICATION mine ADD TABLE t"):
            rig.sql(statement)
    assert rig.trouble() == {"public.t": "table_unpublished"}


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
