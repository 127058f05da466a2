"""Changes from the log, in the shapes that most often go wrong."""

TABLE = "CREATE TABLE t (id int PRIMARY KEY, n int);"


def test_a_row_names_its_transaction_and_commit_time(rig):
    rig.sql(TABLE)
    rig.run()
    before, transaction = rig.sql("INSERT INTO t VALUES (1) RETURNING now(), txid_current()").fetchone()
    after, end = rig.sql("SELECT now(), pg_current_wal_lsn()").fetchone()
    rig.wait()
    [(metadata,)] = rig.query("SELECT _tailrace FROM {dataset}.t")
    assert metadata["tx_id"] == transaction
    assert before <= metadata["source_timestamp"] <= after
    assert rig.value("SELECT %s::pg_lsn < %s::pg_lsn", [metadata["lsn"], end])
    assert int(metadata["sequence"].split("/")[0], 16) == rig.object("t")["generation"]


def test_a_key_that_changes_only_in_its_spelling_keeps_its_row(rig):
    rig.sql("CREATE TABLE t (id numeric PRIMARY KEY, n int); INSERT INTO t VALUES (1.0, 1)")
    rig.run()
    rig.sql("UPDATE t SET id = 1.00, n = 2")
    rig.assert_equal()


def test_keys_that_shift_under_a_deferrable_constraint_all_survive(rig):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, n int); ALTER TABLE t REPLICA IDENTITY FULL")
    rig.sql("INSERT INTO t SELECT n, n FROM generate_series(1, 50) n")
    rig.run()
    rig.sql("UPDATE t SET id = id + 1")
    rig.assert_equal()


def test_what_a_savepoint_or_a_prepared_transaction_takes_back_never_arrives(rig):
    rig.sql(TABLE)
    rig.run()
    rig.sql("BEGIN; INSERT INTO t VALUES (2); SAVEPOINT s; INSERT INTO t VALUES (3); ROLLBACK TO s; COMMIT")
    for name, key, outcome in (("a", 4, "ROLLBACK"), ("b", 5, "COMMIT")):
        rig.sql(f"BEGIN; INSERT INTO t VALUES ({key}); PREPARE TRANSACTION '{rig.name}{name}'")
        rig.sql(f"{outcome} PREPARED '{rig.name}{name}'")
    rig.assert_equal()
    assert rig.object("t")["changes"] == 2


def test_wait_covers_commits_that_are_not_flushed_yet(new_rig, own_postgres):
    rig = new_rig(server=own_postgres(synchronous_commit="off", wal_writer_delay="10s", autovacuum="off"))
    rig.sql(TABLE)
    rig.run()
    for number in range(3):
        rig.sql("INSERT INTO t VALUES (%s)", [number])
        rig.assert_equal()


def test_partitions_are_copied_as_their_root(rig):
    rig.sql("""
        CREATE TABLE t (id int, region text, n int, PRIMARY KEY (id, region)) PARTITION BY LIST (region);
        CREATE TABLE t_us PARTITION OF t FOR VALUES IN ('us') PARTITION BY HASH (id);
        CREATE TABLE t_us_0 PARTITION OF t_us FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE t_us_1 PARTITION OF t_us FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        CREATE TABLE t_eu (n int, region text NOT NULL, id int NOT NULL);
        ALTER TABLE t ATTACH PARTITION t_eu FOR VALUES IN ('eu');
        INSERT INTO t SELECT n, (ARRAY['us', 'eu'])[1 + n % 2], n FROM generate_series(1, 100) n
    """)
    rig.run(backfill={"chunk_rows": 30})
    assert list(rig.objects()) == ["public.t"]
    rig.sql("UPDATE t SET n = -n WHERE id < 20; DELETE FROM t_eu WHERE id > 90")
    rig.sql("UPDATE t SET region = 'eu' WHERE id = 2")
    rig.sql("CREATE TABLE t_jp PARTITION OF t FOR VALUES IN ('jp')")
    rig.sql("INSERT INTO t VALUES (1, 'jp', 1)")
    rig.assert_equal()


def test_a_table_and_one_that_inherits_from_it_are_copied_apart(rig):
    rig.sql(TABLE + "CREATE TABLE child (extra text, PRIMARY KEY (id)) INHERITS (t)")
    rig.sql("INSERT INTO t VALUES (1, 1); INSERT INTO child VALUES (1, 2, 'x'), (2, 3, 'y')")
    rig.run()
    rig.sql("UPDATE t SET n = n + 10")
    rig.assert_equal("t", "child")


def test_a_keyless_table_with_whole_rows_logged_gets_its_history_appended(rig):
    rig.sql("CREATE TABLE t (a int, b text); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 'x')")
    rig.run()
    rig.sql("INSERT INTO t VALUES (2, 'y'); UPDATE t SET b = 'z' WHERE a = 1; DELETE FROM t WHERE a = 2")
    rig.wait()
    assert rig.query("SELECT _tailrace.op, a, b FROM {dataset}.t ORDER BY _tailrace.sequence") == [
        ("read", 1, "x"),
        ("insert", 2, "y"),
        ("update", 1, "z"),
        ("delete", 2, "y"),
    ]


def test_a_unique_index_that_is_the_replica_identity_serves_as_the_key(rig):
    rig.sql("CREATE TABLE t (code text NOT NULL UNIQUE, n int); ALTER TABLE t REPLICA IDENTITY USING INDEX t_code_key")
    rig.sql("INSERT INTO t VALUES ('a', 1), ('b', 2)")
    rig.run()
    rig.sql("UPDATE t SET code = 'c' WHERE code = 'a'; DELETE FROM t WHERE code = 'b'")
    rig.assert_equal()


def test_under_a_full_identity_the_key_is_still_the_primary_key(rig):
    rig.sql(TABLE + "ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 1), (2, 2), (3, NULL)")
    rig.run()
    rig.sql("UPDATE t SET n = 7; UPDATE t SET id = 4 WHERE id = 1; DELETE FROM t WHERE id = 2")
    rig.assert_equal()
    assert (rig.object("t")["key"], rig.object("t")["changes"]) == (["id"], 6)


def test_a_generated_column_does_not_drift_to_null(rig):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (n * 2) STORED)")
    rig.sql("INSERT INTO t VALUES (1, 1), (2, 2)")
    rig.run()
    rig.sql("UPDATE t SET n = 10 WHERE id = 1; INSERT INTO t VALUES (3, 3), (4, 4); DELETE FROM t WHERE id = 4")
    rig.assert_equal()


def test_a_databases_own_formats_do_not_change_values(rig):
    rig.sql(
        "CREATE TABLE t (id int PRIMARY KEY, d date, at timestamptz, span interval, x float8, b bytea, r tstzrange)"
    )
    for setting in (
        "DateStyle = 'SQL, DMY'",
        "IntervalStyle = sql_standard",
        "TimeZone = 'Asia/Kathmandu'",
        "extra_float_digits = -5",
        "bytea_output = escape",
        "client_encoding = LATIN1",
    ):
        rig.sql(f"ALTER DATABASE {rig.name} SET {setting}")
    row = "'2024-02-03', '2024-02-03 04:05:06+00', '1 year -2 days 03:04', pi(), 'a\\000', '[2024-02-03,)'"
    rig.sql(f"INSERT INTO t VALUES (1, {row})")
    rig.run()
    rig.sql(f"INSERT INTO t VALUES (2, {row})")
    rig.assert_equal()


def test_names_that_look_like_sql_stay_names(rig):
    table = '"a""; DROP --.b"."it\'s {0} %s `x`/y"'
    rig.sql(
        f'CREATE SCHEMA "a""; DROP --.b"; CREATE TABLE {table} ("k""%s" text PRIMARY KEY, "select" int, "é ü" text)'
    )
    rig.sql(f"INSERT INTO {table} VALUES ('''); --', 1, 'x'), ('%s\\', 2, 'y'), ('{{}}', 3, 'z')")
    rig.run(backfill={"chunk_rows": 1})
    rig.sql(f'UPDATE {table} SET "select" = 5')
    rig.assert_equal()
