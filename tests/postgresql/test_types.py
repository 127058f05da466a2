"""Values of every type, through the backfill and through the log. PostgreSQL says what each should be."""

from random import Random

import pytest

from tests.support.compare import Unconverted
from tests.support.postgresql_values import generators, insert

KEY_TYPES = ["bool", "bigint", "numeric(38, 9)", "text", "char(3)", "bytea", "uuid", "mood", "inet", "int[]", "jsonb"]
KEYS_AS_TEXT = ["float8", "time", "interval", "numeric(90, 40)"]


@pytest.mark.slow
def test_random_keys_find_their_rows(rig):
    random, types = Random(3), generators(rig)
    names = [*KEY_TYPES, *KEYS_AS_TEXT]
    for number, name in enumerate(names):
        rig.sql(f"CREATE TABLE t{number} (id {name} PRIMARY KEY, n serial, big text DEFAULT repeat('x', 3000))")
        rig.sql(f"ALTER TABLE t{number} ALTER big SET STORAGE EXTERNAL")
        for _ in range(30):
            rig.sql(f"INSERT INTO t{number} (id) VALUES (%s) ON CONFLICT DO NOTHING", [types[name](random)])
    rig.run(backfill={"chunk_rows": 10})
    for number in range(len(names)):
        rig.sql(f"DELETE FROM t{number} WHERE n % 3 = 0; UPDATE t{number} SET n = -n WHERE n % 3 = 1")
    rig.assert_equal()
    # Only by its key can a row that the log has skipped be found, read again and deleted.
    rig.pause()
    for number in range(len(names)):
        rig.sql(f"DELETE FROM t{number} WHERE n % 6 = 2; UPDATE t{number} SET n = 0 WHERE n < 0")
    rig.recover(start="latest", backfill=False)
    assert {each["state"] for each in rig.verify(repair=True).values()} == {"repaired"}
    rig.assert_equal()


def test_each_type_gets_the_column_that_holds_it_whole(rig):
    expected = {
        "smallint": "INTEGER",
        "real": "FLOAT",
        "bool": "BOOLEAN",
        "numeric(38, 9)": "NUMERIC",
        "numeric(38, 8)": "BIGNUMERIC",
        "numeric(12, 10)": "BIGNUMERIC",
        "numeric": "BIGNUMERIC",
        "numeric(39, 0)": "STRING",
        "date": "DATE",
        "time": "TIME",
        "timetz": "STRING",
        "timestamp": "DATETIME",
        "moment": "TIMESTAMP",
        "interval": "INTERVAL",
        "bytea": "BYTES",
        "json": "JSON",
        "int[]": "JSON",
        "dear_price": "NUMERIC",
        "mood": "STRING",
    }
    columns = ", ".join(f"c{place} {name}" for place, name in enumerate(expected))
    generators(rig)
    rig.sql(f"CREATE TABLE t ({columns}, id float8 PRIMARY KEY)")
    rig.run()
    found = [field.field_type for field in rig.client.get_table(rig.table_id("t")).schema]
    assert found == [*expected.values(), "STRING", "RECORD"]


def through_both_paths(rig, columns, row):
    """Returns the destination's two rows, less their keys."""
    rig.sql(f"CREATE TABLE t (id int PRIMARY KEY, {columns}); INSERT INTO t VALUES (1, {row})")
    rig.run()
    rig.sql(f"INSERT INTO t VALUES (2, {row})")
    rig.assert_equal()
    return [copied[1:] for copied in rig.both_sides("t")[1]]


def test_a_value_that_bigquery_cannot_hold_is_kept_as_text_and_counted(rig):
    texts = ["NaN", "1" * 50, "0." + "1" * 39, "infinity", "0044-03-15 12:00:00 BC", "24:00:00"]
    columns = "a numeric, b numeric, c numeric, d date, e timestamp, f time"
    rows = through_both_paths(rig, columns, ", ".join(f"'{text}'" for text in texts))
    assert rows == [tuple(map(Unconverted, texts))] * 2
    assert rig.object("t")["unconverted_values"] == 12


def test_json_that_bigquery_would_round_or_cut_is_kept_as_text(rig):
    texts = ['{"n": 123456789012345678901234567890}', '{"a": 1, "a": 2}', "[" * 501 + "]" * 501, '"\\ud800"']
    rig.sql("CREATE TABLE t (id int PRIMARY KEY, document json)")
    insert(rig, "t", enumerate(texts))
    rig.run()
    copied = rig.query("SELECT document, _tailrace.unconverted FROM {dataset}.t ORDER BY id")
    assert copied == [(None, {"document": text}) for text in texts]


def test_arrays_keep_their_nulls_and_their_shape(rig):
    row = "ARRAY[1, NULL], NULL, '{}', '{{a,\"NULL\"},{NULL,\"\"}}'"
    through_both_paths(rig, "a int[], b int[], c text[], d text[]", row)
    assert rig.query("SELECT a, b, c, d FROM {dataset}.t") == [([1, None], None, [], [["a", "NULL"], [None, ""]])] * 2


def test_zero_false_and_empty_are_not_null(rig):
    rows = through_both_paths(rig, "a int, b bool, c text, d float8, e bytea, f date", "0, false, '', 0, '', 'epoch'")
    assert None not in rows[0] + rows[1]


def test_text_in_another_server_encoding_arrives_as_unicode(rig):
    name = f"{rig.name}_latin"
    rig.admin.execute(f"CREATE DATABASE {name} OWNER {rig.name} ENCODING LATIN1 TEMPLATE template0")
    rig.tailrace.call("PATCH", rig.source_path, {"database": name})
    latin = rig.connect(dbname=name)
    latin.execute("CREATE TABLE t (id text PRIMARY KEY, \"é\" text); INSERT INTO t VALUES ('à', 'ü')")
    rig.run()
    latin.execute("INSERT INTO t VALUES ('ÿ', 'ß')")
    rig.wait()
    assert rig.query("SELECT id, `é` FROM {dataset}.t ORDER BY id") == [("à", "ü"), ("ÿ", "ß")]
