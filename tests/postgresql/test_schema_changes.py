"""DDL is followed, also by a reader that lags and in the middle of a backfill."""

import pytest

from tests.support.standby import commit_held_back

TABLES = """
CREATE TYPE mood AS ENUM ('sad', 'ok');
CREATE TABLE t (id int PRIMARY KEY, n int, name varchar(10), mood mood); INSERT INTO t VALUES (1, 1, 'a', 'sad');
CREATE TABLE other (id int PRIMARY KEY);
"""
# Each is a table's name, with its DDL, what its history must say, and whether it takes a backfill.
CHANGES = {
    "added": ("ADD c date", ["column_added"], False),
    "longer": ("ALTER name TYPE text", ["column_retyped"], False),
    "dropped": ("DROP n", ["column_dropped"], False),
    "renamed": ("RENAME n TO m", ["column_renamed"], False),
    "key_renamed": ("RENAME id TO k", ["column_renamed"], False),
    "dropped_and_added": ("DROP n, ADD c int", ["column_dropped", "column_added"], False),
    "moved_aside": ("RENAME n TO m; ALTER TABLE {} ADD n text", ["column_renamed", "column_added"], False),
    "with_default": ("ADD c int DEFAULT 11", ["column_added"], True),
    "with_volatile_default": ("ADD c float8 DEFAULT random()", ["column_added"], True),
    "generated": ("ADD c int GENERATED ALWAYS AS (id * 2) STORED", ["column_added"], True),
    "widened": ("ALTER n TYPE bigint USING n * 2", ["column_retyped"], True),
    "recomputed": ("ALTER n TYPE int USING n * 2", ["column_rewritten"], True),
    "key_recomputed": ("ALTER id TYPE bigint USING id + 1000", ["column_retyped"], True),
    "name_reused": ("DROP note; ALTER TABLE {} ADD note text", ["column_dropped", "column_added"], True),
    "swapped": (
        "RENAME name TO x; ALTER TABLE {0} RENAME note TO name; ALTER TABLE {0} RENAME x TO note",
        ["column_renamed"] * 2,
        True,
    ),
    "retyped": ("ALTER n TYPE text", ["column_retyped"], True),
    "rekeyed": ("DROP CONSTRAINT {}_pkey, ADD PRIMARY KEY (n, id)", ["key_changed"], True),
}
LARGE = "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 300))"


def make_tables(rig):
    for name in CHANGES:
        rig.sql(f"""
            CREATE TABLE {name} (id int PRIMARY KEY, n int, name varchar(10), note text);
            INSERT INTO {name} SELECT n, n, 'a' || n, 'b' || n FROM generate_series(1, 6) n;
            UPDATE {name} SET note = {LARGE} WHERE id = 1""")


def alter_tables(rig):
    """With changes on both sides of the DDL, some of which need a look-up."""
    for name, (ddl, _, _) in CHANGES.items():
        rig.sql(f"UPDATE {name} SET n = 10 * id WHERE id < 3; INSERT INTO {name} VALUES (7, 70)")
        rig.sql(f"DELETE FROM {name} WHERE id = 3")
        rig.sql(f"ALTER TABLE {name} {ddl.format(name)}")
        key = "k" if name == "key_renamed" else "id"
        rig.sql(f"UPDATE {name} SET {key} = {key} + 100 WHERE {key} % 1000 IN (1, 4)")
        rig.sql(f"DELETE FROM {name} WHERE {key} % 1000 = 5")


def test_every_change_of_columns_is_followed_by_a_reader_that_lags(stale_rig):
    rig = stale_rig
    make_tables(rig)
    rig.run()
    with rig.paused():
        alter_tables(rig)
    rig.assert_equal()
    assert rig.warnings() == {}
    for name, (_, history, is_backfilled) in CHANGES.items():
        assert rig.history(name)[: len(history)] == history, name
        assert bool(rig.history(name, "healing")) == is_backfilled, name
    # A dropped column stays: with what was written before the drop, and NULL from then on.
    assert rig.rows("id, n", "dropped") == [(2, 20), (6, 6), (7, 70), (101, None), (104, None)]
    assert rig.rows("id, m", "renamed") == rig.rows("id, m", "moved_aside") == rig.rows("id, n", "key_renamed")
    assert rig.rows("name", "swapped")[-1][0].startswith("b") or len(rig.rows("name", "swapped")[-1][0]) > 100
    assert {name for name in CHANGES if rig.history(name, "rebuilt")} == {"retyped", "rekeyed"}


@pytest.mark.slow
def test_every_change_of_columns_is_followed_in_the_middle_of_a_backfill(rig):
    make_tables(rig)
    with rig.tailrace.holding("chunk_before_write"):
        rig.start(backfill={"chunk_rows": 3, "max_tasks": 3})
        rig.tailrace.reached("chunk_before_write")
        alter_tables(rig)
    rig.assert_equal()
    assert not rig.events(kind=["columns_restored", "backfill_failed", "object_parked"])


def test_a_column_with_a_default_reaches_the_old_rows_of_an_idle_table(stale_rig):
    rig = stale_rig
    rig.sql(TABLES)
    rig.run()
    rig.sql("ALTER TABLE t ADD c int DEFAULT 11")
    rig.assert_equal()
    assert rig.rows("c") == [(11,)]
    rig.sql("ALTER TYPE mood ADD VALUE 'glad'; ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'")
    rig.assert_equal()
    assert rig.history("t") == ["column_added", "enum_value_renamed"]


def test_an_appended_table_keeps_each_event_as_it_was(rig):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY, n int, gone text, old text); INSERT INTO t VALUES (1, 1, 'g', 'o')")
    rig.run(target=rig.target(write_mode="append", latest_view=True))
    with rig.paused():
        rig.sql(
            "INSERT INTO t VALUES (2, 2, 'g2', 'o2'); ALTER TABLE t ALTER n TYPE numeric; INSERT INTO t VALUES (3, 3.5)"
        )
        rig.sql("ALTER TABLE t DROP gone, ALTER n TYPE date USING '2024-01-01'; ALTER TABLE t RENAME old TO new")
        rig.sql("ALTER TABLE t ADD c int DEFAULT 11; INSERT INTO t VALUES (4, '2025-01-01', 'n4', 4)")
    rig.assert_equal(suffix="_latest")
    columns = "id, n, CAST(n_date AS STRING), JSON_VALUE(_tailrace.unconverted, '$.n_date'), gone, new, c"
    assert rig.query(f"SELECT {columns} FROM {{dataset}}.t WHERE _tailrace.op = 'insert' ORDER BY id") == [
        (2, 2, None, None, "g2", "o2", None),
        (3, None, None, "3.5", None, None, None),
        (4, None, "2025-01-01", None, None, "n4", 4),
    ]
    assert rig.query("SELECT n, new FROM {dataset}.t WHERE id = 1 ORDER BY _tailrace.sequence") == [
        (1, "o"),
        (None, "o"),
    ]
    assert rig.verify()["t"]["state"] == "equal"


def test_an_appended_tables_last_events_follow_changes_that_rewrite_nothing(rig):
    changes = {
        "widened": "ALTER n TYPE numeric",
        "reused": "DROP note, ADD note text",
        "in_doubt": "RENAME note TO x; INSERT INTO {0} VALUES (2, 2, 'b'); ALTER TABLE {0} DROP x, ADD y text; "
        "INSERT INTO {0} VALUES (3, 3, 'c'); ALTER TABLE {0} RENAME y TO z",
    }
    for name in changes:
        rig.sql(f"CREATE TABLE {name} (id int PRIMARY KEY, n numeric(10, 2), note text)")
        rig.sql(f"INSERT INTO {name} VALUES (1, 1.5, 'a')")
    rig.run(target=rig.target(write_mode="append", latest_view=True))
    with rig.paused():
        for name, ddl in changes.items():
            rig.sql(f"ALTER TABLE {name} {ddl.format(name)}")
    rig.assert_equal(suffix="_latest")


def test_a_value_goes_to_no_column_that_the_log_may_not_mean(rig):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY, card text); INSERT INTO t VALUES (1, 'private')")
    rig.run(tables={"public.t": {"exclude_columns": ["card"]}})
    with rig.paused():
        rig.sql("ALTER TABLE t RENAME card TO pan; INSERT INTO t VALUES (2, 'private'); ALTER TABLE t DROP pan")
        rig.sql("ALTER TABLE t ADD x text; INSERT INTO t VALUES (3, 'public'); ALTER TABLE t RENAME x TO note")
        rig.faults(reject_rows_containing="private")
    rig.assert_equal()
    assert not rig.events(kind="rows_rejected")


@pytest.mark.parametrize("point", ["before_rename", "after_rename"])
@pytest.mark.slow
def test_a_rename_is_finished_after_a_kill(rig, point):
    rig.sql(TABLES)
    rig.run()
    rig.tailrace.kill_at(point)
    rig.sql("UPDATE t SET n = 2; ALTER TABLE t RENAME n TO m; INSERT INTO t VALUES (2, 3)")
    rig.tailrace.reached(point)
    rig.assert_equal()
    assert (rig.rows("m"), rig.events(kind=["columns_restored", "healing"])) == ([(2,), (3,)], [])


def test_a_longer_key_is_followed_under_a_full_identity(rig):
    rig.sql("CREATE TABLE t (id varchar(5) PRIMARY KEY); ALTER TABLE t REPLICA IDENTITY FULL")
    rig.run()
    rig.sql("ALTER TABLE t ALTER id TYPE varchar(20); INSERT INTO t VALUES ('longer than five')")
    rig.assert_equal()
    assert not rig.events(kind="healing")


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
    assert not rig.events(kind=["healing", "schema_changed"])


def test_the_policy_to_park_stops_a_table_until_it_is_resumed(rig):
    rig.sql(TABLES + "CREATE TABLE events (n int)")
    rig.run(policies={"on_schema_change": "park"})
    rig.sql("ALTER TABLE t RENAME n TO m; DELETE FROM t; INSERT INTO other VALUES (1)")
    assert (rig.trouble(), rig.rows("id", "other")) == ({"public.t": "schema_change_parked"}, [(1,)])
    rig.act("t", "resume")
    rig.assert_equal()

    # An appended table holds the stream instead, and so loses nothing.
    rig.sql("INSERT INTO events VALUES (1); ALTER TABLE events ADD m int; INSERT INTO events VALUES (2, 2)")
    assert (rig.trouble(), rig.stream()["state"]) == ({"public.events": "schema_change_parked"}, "failed_permanently")
    rig.act("events", "resume")
    rig.assert_equal()
    assert rig.warnings() == {"public.events": ["inserts_only"]}


def test_dropped_recreated_and_renamed_tables_are_noticed(stale_rig):
    rig = stale_rig
    for name in ("dropped", "recreated", "renamed", "swapped", "returning"):
        rig.sql(f'CREATE TABLE "{name}" (id int PRIMARY KEY, n int); INSERT INTO "{name}" VALUES (1), (2)')
    rig.sql("CREATE TABLE keyless (n int); CREATE TABLE remade (n int); INSERT INTO remade VALUES (1)")
    rig.run()
    with rig.paused():
        rig.sql("INSERT INTO dropped VALUES (3); INSERT INTO keyless VALUES (1); DROP TABLE dropped, keyless")
        rig.sql("DROP TABLE recreated; CREATE TABLE recreated (id int PRIMARY KEY, m text)")
        rig.sql("INSERT INTO recreated VALUES (2)")
        rig.sql("DROP TABLE remade; CREATE TABLE remade (n int); INSERT INTO remade VALUES (2)")
        rig.sql("ALTER TABLE renamed RENAME TO anew; INSERT INTO anew VALUES (3)")
        rig.sql("CREATE TABLE x (n int, id int PRIMARY KEY); INSERT INTO x VALUES (5, 2)")
        rig.sql('DROP TABLE swapped, "returning"; ALTER TABLE x RENAME TO swapped')
    rig.assert_equal("recreated", "anew", "swapped")
    gone = {f"public.{name}": ["table_gone"] for name in ("dropped", "renamed", "returning")}
    assert rig.warnings() == gone | {
        "public.keyless": ["table_gone", "inserts_only"],
        "public.remade": ["history_gap", "rows_repeated", "inserts_only"],
    }
    assert (rig.object("dropped")["state"], len(rig.rows("id", "dropped")), rig.rows("n", "keyless")) == (
        "dropped",
        3,
        [(1,)],
    )
    assert "renamed to public.anew" in rig.object("renamed")["warnings"][0]["message"]
    in_order = "SELECT _tailrace.op, n FROM {dataset}.remade ORDER BY _tailrace.sequence"
    assert rig.query(in_order) == [("read", 1), ("truncate", None), ("read", 2)]

    rig.sql('CREATE TABLE "returning" (id int PRIMARY KEY, n int); INSERT INTO "returning" VALUES (2, 2)')
    rig.assert_equal("returning")
    rig.patch(policies={"on_drop": "delete_rows"})
    rig.sql("DROP TABLE anew")
    assert (rig.warnings()["public.anew"], rig.rows("id", "anew")) == (["table_gone"], [])


@pytest.mark.slow
def test_a_table_taken_out_of_the_publication_for_a_time_is_copied_again(rig, postgres_version):
    gaps = [
        ("DROP TABLE t", "ADD TABLE t"),
        ("SET (publish = 'insert')", "SET (publish = 'insert, update, delete, truncate')"),
    ]
    gaps += [("SET TABLE other", "ADD TABLES IN SCHEMA public")] * (postgres_version >= 15)
    gaps += [("DROP TABLES IN SCHEMA public", "ADD TABLES IN SCHEMA public")] * (postgres_version >= 15)
    rig.sql(TABLES + "INSERT INTO t SELECT generate_series(2, 9)")
    rig.admin.execute("CREATE PUBLICATION mine FOR TABLE t")
    rig.run(include=["public.t"], source_options={"publication": "mine"})
    for key, (gap, restore) in enumerate(gaps, 1):
        with rig.paused():
            for statement in (
                f"ALTER PUBLICATION mine {gap}",
                f"DELETE FROM t WHERE id = {key}",
                f"ALTER PUBLICATION mine {restore}",
            ):
                rig.admin.execute(statement)
        rig.assert_equal()


def test_widening_a_users_publication_disturbs_nothing(rig):
    rig.sql(TABLES + "CREATE PUBLICATION mine FOR TABLE t")
    rig.run(source_options={"publication": "mine"})
    rig.sql("ALTER PUBLICATION mine ADD TABLE other; ALTER PUBLICATION mine SET (publish_via_partition_root = true)")
    rig.assert_equal("t", "other")
    assert not rig.events(kind="healing")


@pytest.mark.slow
def test_a_time_without_the_key_is_made_up_for_and_its_loss_parks_the_table(rig):
    for name, identity in (("plain", "DEFAULT"), ("whole", "FULL"), ("lost", "FULL")):
        rig.sql(f"CREATE TABLE {name} (id int PRIMARY KEY, n int); ALTER TABLE {name} REPLICA IDENTITY {identity}")
        rig.sql(f"INSERT INTO {name} VALUES (1, 1)")
    rig.run()
    with rig.paused():
        for name, identity in (("plain", "DEFAULT"), ("whole", "FULL")):
            rig.sql(f"ALTER TABLE {name} DROP CONSTRAINT {name}_pkey; INSERT INTO {name} VALUES (1, 2)")
            rig.sql(f"ALTER TABLE {name} REPLICA IDENTITY FULL; DELETE FROM {name} WHERE n = 2")
            rig.sql(f"ALTER TABLE {name} ADD PRIMARY KEY (id), REPLICA IDENTITY {identity}")
        rig.sql("ALTER TABLE lost DROP CONSTRAINT lost_pkey")
    assert rig.trouble() == {"public.lost": "key_lost"}
    rig.sql("ALTER TABLE lost ADD PRIMARY KEY (id); UPDATE lost SET id = 2")
    rig.act("lost", "resume")
    rig.assert_equal()


def test_a_column_added_by_a_commit_that_is_not_yet_visible_keeps_its_values(new_rig, own_postgres):
    rig = new_rig(server=own_postgres())
    rig.sql(TABLES)
    rig.run()
    with commit_held_back(rig, "ALTER TABLE t ADD added int; UPDATE t SET added = 7"):
        rig.until_feedback_after(seconds=1)
    rig.assert_equal()
