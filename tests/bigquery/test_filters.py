"""Row filters, from the source to the destination."""

from decimal import Decimal

EVENTS = "_tailrace.sequence, _tailrace.op, id"


def test_a_filter_holds_for_backfill_and_log_so_a_row_that_leaves_it_is_deleted(rig):
    condition = "region IN ('eu', 'uk') AND big LIKE 'x%' AND (amount >= 1.5 OR amount IS NULL)"
    rig.sql("""
        CREATE TABLE t (id int PRIMARY KEY, region text, amount numeric, big text);
        ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
        INSERT INTO t SELECT n, (ARRAY['eu', 'uk', 'us', NULL])[n % 4 + 1], n % 5 * 0.75, repeat('x', 3000)
        FROM generate_series(1, 60) n
    """)
    rig.run(tables={"public.t": {"filter": condition}}, backfill={"chunk_rows": 3})
    inside = f"SELECT id, region, amount, length(big) FROM t WHERE {condition} ORDER BY 1"
    assert rig.rows("id, region, amount, LENGTH(big)") == (before := rig.sql(inside).fetchall())
    rig.sql("""
        UPDATE t SET region = CASE region WHEN 'eu' THEN 'us' WHEN 'us' THEN 'eu' ELSE region END WHERE id % 3 = 0;
        UPDATE t SET amount = NULL WHERE id % 7 = 0; UPDATE t SET id = -id WHERE id % 11 = 0;
        DELETE FROM t WHERE id IN (4, 8); INSERT INTO t VALUES (4, 'us', 9, 'x'), (99, 'uk', 'NaN', 'x')
    """)
    rig.wait()
    after = [row if row[0] != 99 else (99, "uk", None, 1) for row in rig.sql(inside)]
    assert rig.rows("id, region, amount, LENGTH(big)") == after
    assert set(before) - set(after) and set(after) - set(before)


def test_an_appended_table_gets_nothing_of_a_row_outside_its_filter_but_a_delete(rig):
    rig.sql("""
        CREATE TABLE t (id int PRIMARY KEY, n numeric); ALTER TABLE t REPLICA IDENTITY FULL;
        INSERT INTO t VALUES (1, 1), (2, -2); CREATE TABLE keyless AS TABLE t
    """)
    rig.run(
        target=rig.target(write_mode="append"),
        tables={f"public.{name}": {"filter": "n > 0"} for name in ("t", "keyless")},
    )
    rig.sql("INSERT INTO t VALUES (3, -3), (4, 4); UPDATE t SET n = -1 WHERE id = 1; DELETE FROM t")
    rig.sql("INSERT INTO keyless VALUES (3, -3), (4, 4)")
    rig.wait()
    events = [row[1:] for row in rig.rows("_tailrace.sequence, _tailrace.op, id, n")]
    assert events == [("read", 1, 1), ("insert", 4, 4), ("delete", 1, None), ("delete", 4, Decimal(4))]
    assert rig.rows("id", "keyless") == [(1,), (4,)]


def test_types_that_are_copied_as_text_are_filtered_as_the_source_compares_them(rig):
    guid = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"
    rig.sql(f"""
        CREATE TYPE level AS ENUM ('low', 'mid', 'high'); CREATE DOMAIN code AS char(5);
        CREATE TABLE t (id int PRIMARY KEY, code code, guid uuid, level level, host inet);
        INSERT INTO t (id, code) VALUES (1, 'ab'), (2, 'abc'); INSERT INTO t (id, guid) VALUES (3, '{guid}');
        INSERT INTO t (id, level) VALUES (4, 'high'), (5, 'low'); INSERT INTO t (id, host) VALUES (6, '10.0.0.9')
    """)
    condition = f"code = 'ab' OR guid = '{guid}' OR level IN ('mid', 'high') OR host LIKE '10.%'"
    rig.run(tables={"public.t": {"filter": condition}})
    assert rig.rows("id") == [(1,), (3,), (4,), (6,)]


def test_a_delete_counts_as_outside_the_filter_only_if_the_log_shows_that(rig):
    for name in ("part", "soft_part", "soft_whole"):
        rig.sql(f"""
            CREATE TABLE {name} (id int PRIMARY KEY, tenant int NOT NULL, region text);
            CREATE UNIQUE INDEX {name}_identity ON {name} (id, tenant);
            ALTER TABLE {name} REPLICA IDENTITY {"FULL" if "whole" in name else f"USING INDEX {name}_identity"};
            INSERT INTO {name} VALUES (1, 1, 'eu'), (2, 2, 'eu'), (3, 1, NULL)
        """)
    soft = {"soft_deletes": True}
    targets = {"part": {"write_mode": "append"}, "soft_part": soft, "soft_whole": soft}
    condition = "tenant = 1 AND region = 'eu'"
    rig.run(tables={f"public.{name}": {"filter": condition, "target": target} for name, target in targets.items()})
    rig.sql("DELETE FROM part; DELETE FROM soft_part; DELETE FROM soft_whole")
    rig.wait()
    assert [row[1:] for row in rig.rows(EVENTS, "part")] == [("read", 1), ("delete", 1), ("delete", 3)]
    assert rig.rows("id, _tailrace_deleted", "soft_part") == [(1, True), (3, True)]
    assert rig.rows("id, _tailrace_deleted", "soft_whole") == [(1, True)]


def test_an_event_that_lacks_a_tested_value_keeps_its_place_and_shows_only_its_key(rig):
    conditions = {"outside": "hold IS NULL", "inside": "hold IS NOT NULL"}
    for name in conditions:
        rig.sql(f"""
            CREATE TABLE {name} (id int PRIMARY KEY, note text, hold text);
            ALTER TABLE {name} ALTER hold SET STORAGE EXTERNAL; INSERT INTO {name} VALUES (1, '', repeat('x', 5000))
        """)
    tables = {f"public.{name}": {"filter": condition} for name, condition in conditions.items()}
    rig.run(target=rig.target(write_mode="append"), tables=tables)
    with rig.paused():
        for name in conditions:
            rig.sql(f"UPDATE {name} SET note = 'private'; DELETE FROM {name}")
    rig.wait()
    for name in conditions:
        events = [row[1:] for row in rig.rows(f"{EVENTS}, note, _tailrace.unsent", name) if row[1] != "read"]
        assert events == [("update", 1, None, {"hold": "missing", "note": "missing"}), ("delete", 1, None, None)]


def test_a_key_that_the_filter_rules_out_is_never_sent(rig):
    rig.sql("""
        CREATE TABLE t (id int, day date, n int, PRIMARY KEY (id, day));
        INSERT INTO t VALUES (1, '1990-01-01', 0), (2, current_date, 0), (3, current_date, 0)
    """)
    entry = {"filter": "day >= '2020-01-01' AND n < 2", "target": {"partition": {"by": "day", "column": "day"}}}
    rig.run(tables={"public.t": entry})
    rig.sql("UPDATE t SET n = id - 1; DELETE FROM t WHERE id = 1")
    rig.wait()
    assert rig.rows("id, n") == [(2, 1)]
