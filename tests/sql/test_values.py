"""The source itself says what each value should be."""

import json
from random import Random

import pytest

from tests.support.random_tables import copy_by_both_paths

slow = pytest.mark.slow
DIRECTIONS = [
    ("postgres", "postgres"),
    pytest.param("postgres", "mysql", marks=slow),
    pytest.param("mysql", "postgres", marks=slow),
    pytest.param("mysql", "mysql", marks=slow),
    pytest.param("postgres", "mariadb", marks=slow),
]


@pytest.mark.parametrize(("source", "into"), DIRECTIONS)
def test_random_values_of_every_type_reach_a_sql_table_by_both_paths(sql_rig, source, into, full_size):
    rig = sql_rig(into, source)
    tables = copy_by_both_paths(rig, rig.application(), 1, 1500 if full_size else 60)
    rig.wait()
    assert not [each["reason"] for each in rig.dead_letters()][:3]
    rig.assert_equal()
    assert {name: rig.differences(each)[:3] for name, each in rig.verify().items()} == {name: [] for name in tables}
    assert not rig.events(kind="healing")


@slow
def test_postgresql_keeps_its_own_types_where_any_server_has_them(sql_rig):
    rig = sql_rig("postgres")
    kept = ["character varying(7)", "numeric(9,2)", "timestamp(3) with time zone", "integer[]", "inet", "json", "real"]
    rig.sql("CREATE TYPE mood AS ENUM ('sad'); CREATE DOMAIN price AS numeric(8, 2)")
    rig.application().create("t", columns={f"c{n}": each for n, each in enumerate([*kept, "mood", "mood[]", "price"])})
    rig.run()
    assert list(rig.destination.types().values()) == ["integer", *kept, "text", "text[]", "numeric"]


def test_what_mysql_cannot_hold_becomes_null_with_its_text_kept_and_counted(sql_rig):
    rig = sql_rig("mysql")
    rig.sql("""CREATE TABLE t (id int PRIMARY KEY, x float8, d date, n numeric);
        INSERT INTO t VALUES (1, 'NaN', 'infinity', 1e-31), (2, 1.5, '2024-01-01', 1.5)""")
    rig.run()
    (_, *cells, set_aside), second = rig.destination.rows("id, x, d, n, _tailrace_unconverted")
    assert cells == [None] * 3
    assert json.loads(set_aside) == {"x": "nan", "d": "infinity", "n": "0." + "0" * 30 + "1"}
    assert (second[1], second[4]) == (1.5, None)
    assert rig.object("t")["unconverted_values"] == 3


@slow
def test_doubles_in_a_json_document_reach_mysql_to_the_last_digit(sql_rig):
    rig, random = sql_rig("mysql"), Random(1)
    numbers = [random.random() * 1000 for _ in range(300)]
    rig.sql("CREATE TABLE t (id int PRIMARY KEY, doc jsonb)")
    rig.sql("INSERT INTO t VALUES (1, %s)", [json.dumps({'it\'s "x"': numbers})])
    rig.run()
    assert json.loads(rig.destination.value("SELECT doc FROM t")) == {'it\'s "x"': numbers}


@slow
def test_keys_that_differ_only_in_case_accent_or_padding_stay_apart(rig, copy):
    rig.sql("""CREATE TABLE t (id text, b bytea, x float8, n int, PRIMARY KEY (id, b, x));
        INSERT INTO t SELECT id, b::bytea, 0.1, 0
        FROM unnest(ARRAY['a', 'A', 'a ', 'á', '', ' ', repeat('k', 200)]) id, unnest(ARRAY['', '\\x00', '\\x20']) b""")
    rig.run()
    rig.sql("UPDATE t SET n = 1 WHERE id = 'A'; DELETE FROM t WHERE id IN ('a ', repeat('k', 200)) AND b = ''")
    rig.assert_equal()
    assert copy.value("SELECT count(*) FROM t") == 19
    assert rig.verify()["t"]["state"] == "equal"


@slow
def test_a_chosen_type_takes_what_fits_it_and_sets_the_rest_aside(rig, copy):
    rig.sql("""CREATE TABLE t (id int PRIMARY KEY, small bigint, price numeric, word text, day text, at timestamptz);
        INSERT INTO t VALUES (1, 7, 1.50, 'ab', '2024-02-29', '2024-01-01 10:00+02'),
                             (2, 70000, 1.555, 'ab  ', '2023-02-29', '2024-01-01 10:00:00.5+02')""")
    unzoned = "timestamp(0)" if copy.engine == "postgresql" else "datetime"
    chosen = {"small": "smallint", "price": "decimal(5, 2)", "word": "varchar(3)", "day": "date", "at": unzoned}
    rig.run(tables={"public.t": {"columns": {name: {"type": kind} for name, kind in chosen.items()}}})
    first, second = copy.rows(f"id, {', '.join(chosen)}, _tailrace_unconverted")
    assert list(map(str, first)) == ["1", "7", "1.50", "ab", "2024-02-29", "2024-01-01 08:00:00", "None"]
    assert second[1:6] == (None,) * 5
    assert (json.loads(second[6]) if isinstance(second[6], str) else second[6]).keys() == chosen.keys()
    assert rig.verify()["t"]["state"] == "equal"


@slow
def test_a_table_too_wide_for_a_mysql_row_gets_text_columns(sql_rig):
    rig = sql_rig("mysql")
    columns = {f"w{n}": "varchar(5000)" for n in range(9)} | {f"s{n}": "varchar(60)" for n in range(60)}
    rig.application().create("t", columns=columns)
    values = ", ".join(f"repeat('🦆', {5000 if name[0] == 'w' else 60})" for name in columns)
    rig.sql(f"INSERT INTO t VALUES (1, {values})")
    rig.run()
    rig.sql(f"INSERT INTO t VALUES (2, {values})")
    rig.assert_equal()
    assert {"varchar(5000)", "varchar(60)", "text"} < set(rig.destination.types().values())


@slow
def test_awkward_names_stay_apart_and_stay_names(rig, copy):
    long, odd = "é" * 30, "a\"b`c'; DROP TABLE t; -- %s {x}"
    columns = ["n", "N", "_tailrace_op", "trailing ", "🦆", odd]
    quoted = [name.replace('"', '""') for name in (odd, f"{long}a", f"{long}b", "T", "t")]
    definitions = ", ".join('"' + name.replace('"', '""') + '" text' for name in columns)
    for table in quoted:
        rig.sql(f'CREATE TABLE "{table}" (id int PRIMARY KEY, {definitions})')
    insert = "INSERT INTO \"{}\" VALUES ({}, 'a', 'b', 'c', '\\', '''', '); --')"
    rig.sql(";".join(insert.format(table, 1) for table in quoted))
    rig.run(target=rig.target(table="copy_of_{schema}_{table}"))
    rig.sql(";".join(insert.format(table, 2) for table in quoted))
    rig.assert_equal()
    assert len(copy.tables()) == 5
    assert {each["state"] for each in rig.verify().values()} == {"equal"}


@slow
def test_a_value_logged_while_its_column_was_wider_is_set_aside_and_not_rounded(sql_rig):
    rig = sql_rig("postgres")
    rig.sql("CREATE TABLE t (id int PRIMARY KEY, n numeric(5, 1), word varchar(3), list numeric(5, 1)[])")
    rig.run(target=rig.target(write_mode="append"))
    retype = "ALTER TABLE t ALTER n TYPE numeric({0}), ALTER word TYPE varchar({1}), ALTER list TYPE numeric({0})[]"
    with rig.paused():
        rig.sql(retype.format("8, 4", 10))
        rig.sql("INSERT INTO t VALUES (1, 1.2345, 'abcdefgh', '{1.2345}'); DELETE FROM t")
        rig.sql(retype.format("5, 1", 3))
    rig.wait()
    found = rig.destination.sql(
        "SELECT n, word, list::text, _tailrace_unconverted FROM t WHERE _tailrace_op = 'insert'"
    )
    assert found == [(None, None, "{1.2345}", {"n": "1.2345", "word": "abcdefgh"})]


@slow
def test_a_postgresql_table_of_hundreds_of_numbers_takes_changes(sql_rig):
    rig = sql_rig("postgres")
    rig.application().create("t", columns={f"c{n}": "float8" for n in range(450)})
    rig.application().create("narrow", rows=1)
    rig.run()
    rig.sql(f"INSERT INTO t SELECT id{', random()' * 450} FROM generate_series(1, 3) id; UPDATE narrow SET n = 5")
    rig.assert_equal()
    rig.sql("UPDATE t SET c1 = 0; DELETE FROM t WHERE id = 2")
    rig.assert_equal()


@slow
@pytest.mark.parametrize("into", ["mysql", "mariadb"])
def test_mysql_merges_whatever_its_tables_and_columns_are_called(rig):
    for table in "sd":
        rig.sql(f'CREATE TABLE {table} (id int PRIMARY KEY, i int, "İ" int, sequence int, row_key int, deleted_at int)')
        rig.sql(f"INSERT INTO {table} VALUES (1, 1, 2, 3, 4, 5), (2, 1, 2, 3, 4, 5)")
    rig.run()
    for table in "sd":
        rig.sql(f"UPDATE {table} SET id = 3 WHERE id = 1; UPDATE {table} SET i = 0")
    rig.assert_equal()


@slow
@pytest.mark.parametrize("into", ["mysql", "mariadb"])
def test_a_row_whose_key_is_a_zero_date_is_updated(sql_rig, into):
    rig = sql_rig(into, "mysql")
    rig.sql("CREATE TABLE t (id date PRIMARY KEY, n int)")
    rig.sql("SET sql_mode = ''; INSERT INTO t VALUES ('0000-00-00', 1)")
    rig.run()
    rig.sql("UPDATE t SET n = 2")
    rig.wait()
    assert rig.destination.sql("SELECT n FROM t") == [(2,)]
