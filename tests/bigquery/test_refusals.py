"""Settings that cannot work are refused as they are stored, or else by validation: never at the first write."""

import pytest

APPEND = {"write_mode": "append"}
LOOSE = APPEND | {"delivery": "at_least_once", "partition_decorator": "wall_clock"}
RANGE = {"by": "range", "column": "id", "start": 0, "end": 10, "interval": 1}
KEY = "projects/p/locations/us/keyRings/r/cryptoKeys/k"
TARGETS = [
    ({"latest_view": True}, "latest_view needs write_mode: append"),
    (APPEND | {"soft_deletes": True}, "soft_deletes needs write_mode: merge"),
    (APPEND | {"metadata_column": False}, "append needs metadata_column"),
    (APPEND | {"max_staleness_seconds": 60}, "max_staleness_seconds needs write_mode: merge"),
    ({"existing_rows": "run_sql"}, "run_sql and existing_rows_sql go together"),
    ({"existing_rows_sql": "SELECT 1"}, "run_sql and existing_rows_sql go together"),
    ({"table_policy": "recreate", "existing_rows": "keep"}, "recreate deletes the rows"),
    ({"kms_key": KEY, "location": "EU"}, "kms_key must be in the dataset's location, EU"),
    ({"kms_key": "k"}, "projects/P/locations/L"),
    ({"dataset": "raw-{schema}"}, "letters, digits, _ and {schema} only"),
    ({"table": "{database}"}, "only the placeholders"),
    ({"partition_decorator": "wall_clock"}, "partition_decorator needs write_mode: append"),
    (APPEND | {"partition_decorator": "change_time"}, "partition_decorator needs delivery: at_least_once"),
    (LOOSE, "partition_decorator needs partition.by: day"),
    (LOOSE | {"partition": {"by": "month"}}, "partition_decorator needs partition.by: day"),
    (LOOSE | {"partition": {"by": "day", "column": "at"}}, "with no partition.column"),
    ({"partition": {"column": "at"}}, "column needs `by`"),
    ({"partition": {"by": "day", "start": 1}}, "start, end and interval need by: range"),
    ({"partition": {"by": "range", "column": "id"}}, "needs column, start, end and interval"),
    ({"partition": RANGE | {"end": 10_001}}, "10,000 intervals at most"),
    ({"partition": RANGE | {"end": 0}}, "end must be above start"),
    ({"cluster_by": list("abcde")}, "at most 4"),
    ({"max_dead_letters": 0}, "greater than or equal to 1"),
]
BOUNDS = {"request_bytes": "17MiB", "request_rows": 0, "flush_seconds": 61, "timeout_seconds": 601}
BOUNDS |= {"retry_seconds": 21_601, "max_connections": 257, "idle_seconds": 541, "max_bytes_billed": "1MB"}
ENTRIES = [
    ({"columns": {"a": {"mask": "constant"}}}, "mask: constant and `value` go together"),
    ({"columns": {"a": {"mask": None}}}, "use mask: nullify"),
    ({"columns": {"a": {"name": "x"}, "b": {"name": "X"}}}, "two columns are given the same name"),
    ({"columns": {"a": {"name": "x"}}, "key": ["a"]}, "write x for a"),
    ({"key": ["a", "a"]}, "key names a column twice"),
    ({"exclude_columns": ["a"], "key": ["a"]}, "key needs a, which is excluded"),
    ({"exclude_columns": ["a"], "filter": "a > 1"}, "filter needs a, which is excluded"),
    ({"exclude_columns": ["a"], "columns": {"a": {"mask": "hash"}}}, "columns needs a, which is excluded"),
    ({"sequence_column": "a", "columns": {"a": {"mask": "hash"}}}, "sequence_column cannot be masked"),
    ({"columns": {"a": {"type": "VARCHAR"}}}, "one of BIGNUMERIC, BOOL"),
    ({"columns": {"a": {"type": "NUMERIC(40, 2)"}}}, "up to 29 digits before the point"),
    ({"columns": {"a": {"type": "ARRAY<ARRAY<INT64>>"}}}, "array of arrays"),
    ({"columns": {"a": {"type": "STRUCT<a INT64, A INT64>"}}}, "a name of its own for each field"),
    ({"columns": {"a": {"type": "INT64; DROP"}}}, "as BigQuery spells it"),
    ({"columns": {"a": {"type": "STRUCT<a " * 100}}}, "nested 14 deep at most"),
    ({"filter": "a >"}, "as it would follow WHERE"),
    ({"filter": "a = 1; DROP TABLE t"}, "as it would follow WHERE"),
    ({"filter": "(" * 4000 + "a" + ")" * 4000}, "as it would follow WHERE"),
    ({"filter": "at > now()"}, "write a time as plain text"),
    ({"filter": "lower(a) = 'x'"}, "compare columns with constants"),
    ({"filter": "a IN (SELECT 1)"}, "compare columns with constants"),
    ({"filter": "a = NULL"}, "write IS NULL"),
    ({"filter": 'a = "eu"'}, "text goes in single quotes"),
    ({"target": {"request_rows": 5}}, "target.request_rows: Unknown name"),
]
FOR_THE_TABLE = [
    ({"columns": {"Note": {"mask": "nullify"}}}, "`columns` names Note, which the table does not have"),
    ({"columns": {"note": {"name": "DAY"}}}, "which another column is called"),
    ({"columns": {"note": {"mask": "hash"}}}, "the destination connection has none"),
    ({"columns": {"id": {"mask": "nullify"}}}, "rows could not be told apart"),
    ({"columns": {"day": {"mask": "constant", "value": "x"}}}, "The constant that masks day is no date"),
    ({"columns": {"doc": {"mask": "constant", "value": "hidden"}}}, "masks doc is no jsonb. Write it as JSON"),
    ({"columns": {"span": {"mask": "constant", "value": "1 day"}}}, "Write it as years-months days"),
    ({"columns": {"day": {"type": "INT64"}}}, "Column day (date) cannot be written as INT64"),
    ({"columns": {"id": {"type": "FLOAT64"}}}, "Key column id (integer) cannot be written as FLOAT64"),
    ({"columns": {"day": {"type": "STRING"}}, "target": {"row_format": "json"}}, "in raw mode it has no column"),
    ({"key": ["nothing"]}, "key names nothing"),
    ({"filter": "nothing = 1"}, "The filter names nothing"),
    ({"filter": "day > 'soon'"}, "a value that is no date"),
    ({"filter": "note LIKE 'a\\'"}, "a backslash that escapes nothing"),
    ({"filter": "note = 5"}, "a value that has no quotes"),
    ({"filter": "doc = '{}'"}, "its type, jsonb, does not allow"),
    ({"filter": "host < '10.0.0.10'"}, "the text of inet compares otherwise"),
    ({"filter": "level >= 'mid'"}, "List the values with IN"),
    ({"filter": "level <> 'hihg'"}, "a value that is no"),
    ({"filter": "octets = 'abcd'"}, "a value that is no bytea"),
    ({"sequence_column": "nothing"}, "sequence_column is nothing"),
    ({"sequence_column": "day"}, "an integer or hex text is needed"),
    ({"sequence_column": "note"}, "The log's deletes lack sequence_column"),
    ({"sequence_column": "id", "target": APPEND}, "this one is appended to"),
    ({"target": {"partition": {"by": "day", "column": "nothing"}}}, "partition.column is nothing"),
    (
        {"target": {"partition": {"by": "hour", "column": "day"}}},
        "by hour needs TIMESTAMP or DATETIME, and day is DATE",
    ),
    ({"target": {"partition": RANGE | {"column": "note"}}}, "by range needs INT64"),
    ({"target": {"cluster_by": ["nothing"]}}, "cluster_by names nothing"),
    ({"target": {"cluster_by": ["doc"]}}, "cannot cluster by JSON"),
    ({"target": {"cluster_by": ["id", "id"]}}, "names a column twice"),
]


def refusal(rig, **settings):
    return rig.tailrace.refusal("POST", "/streams", rig.definition(**settings))["detail"]


def test_a_target_that_contradicts_itself_is_refused_at_each_layer(rig):
    for target, cause in TARGETS:
        assert cause in refusal(rig, target=rig.target(**target)), target
        detail = refusal(rig, tables={"public.t": {"target": target}})
        assert detail.startswith("tables.public.t.target") and cause in detail, target
    for field, value in BOUNDS.items():
        assert refusal(rig, target=rig.target(**{field: value})).startswith(f"target.{field}: Input should be")
        assert field in rig.tailrace.refusal("PATCH", rig.destination_path, {"defaults": {field: value}})["detail"]
    assert "target.dataset: Field required" in refusal(rig, target={})
    rig.tailrace.call("PATCH", rig.destination_path, {"defaults": {"soft_deletes": True}})
    assert "soft_deletes needs write_mode: merge" in refusal(rig, target=rig.target(**APPEND))


def test_a_tables_entry_that_makes_no_sense_is_refused(rig):
    for entry, cause in ENTRIES:
        assert cause in refusal(rig, tables={"public.t": entry}), str(entry)[:200]


def test_settings_that_do_not_suit_their_table_are_errors_of_validation(rig):
    cases = {f"t{number}": case for number, case in enumerate(FOR_THE_TABLE)}
    rig.sql("CREATE TYPE level AS ENUM ('low', 'mid', 'high')")
    columns = "id int PRIMARY KEY, note text, day date, doc jsonb, host inet, level level, octets bytea, span interval"
    for name in cases:
        rig.sql(f"CREATE TABLE {name} ({columns})")
    rig.sql("""
        CREATE TABLE keyless (n int); CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE);
        CREATE TABLE viewed (id int PRIMARY KEY);
        ALTER TABLE keyless REPLICA IDENTITY FULL; ALTER TABLE deferred REPLICA IDENTITY FULL
    """)
    rig.client.create_dataset(rig.name)
    rig.query("CREATE TABLE {dataset}.viewed_latest (n INT64)")
    cases["keyless"] = {"target": {"metadata_column": False}}, "its deletes would look like inserts"
    cases["deferred"] = {"target": APPEND | {"latest_view": True}}, "Its key is deferrable"
    cases["viewed"] = {"target": APPEND | {"latest_view": True}}, "which something else has"
    rig.create(tables={f"public.{name}": entry for name, (entry, _) in cases.items()})
    problems = rig.tailrace.refusal("POST", f"{rig.path}/start")["problems"]
    errors = {each["object"]: each["message"] for each in problems if each["severity"] == "error"}
    for name, (entry, cause) in cases.items():
        assert cause in errors.get(f"public.{name}", ""), entry


def test_validation_warns_of_settings_that_may_not_do_what_was_meant(rig):
    by_day = {"partition": {"by": "day", "column": "note"}}
    sql = {"existing_rows": "run_sql", "existing_rows_sql": "DELETE FROM {table} WHERE id > 0; SELECT 1"}
    cases = [
        ({"columns": {"note": {"name": "_tailrace"}}}, ["name_changed"]),
        ({"target": {"row_format": "json", "raw_column": "id"}}, ["name_changed"]),
        ({"columns": {"note": {"type": "DATE"}}, "target": by_day}, ["partition_window_unchecked"]),
        ({"target": sql | {"existing_rows_sql": "DELEET FROM {table}"}}, ["existing_rows_sql_doubtful"]),
        ({"target": sql | {"existing_rows_sql": "DELETE FROM {tabel} WHERE true"}}, ["existing_rows_sql_doubtful"]),
        ({"target": sql, "columns": {"note": {"name": "remark"}}}, []),
    ]
    for number in range(len(cases)):
        rig.sql(f"CREATE TABLE t{number} (id int PRIMARY KEY, note text)")
    rig.create(tables={f"public.t{number}": entry for number, (entry, _) in enumerate(cases)})
    problems = rig.post("validate")["problems"]
    for number, (entry, codes) in enumerate(cases):
        assert [each["code"] for each in problems if each["object"] == f"public.t{number}"] == codes, entry


def test_a_mistake_in_the_only_tables_settings_is_the_only_error(rig):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY)")
    rig.create(tables={"public.t": {"filter": "nothing = 1"}})
    assert [code for code, each in rig.problems().items() if each["severity"] == "error"] == ["mapping_unfit"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"universe_domain": "example.test"}, "only one of emulator and universe_domain"),
        ({"mask_key": "short"}, "16 characters or more"),
    ],
)
def test_a_connection_that_cannot_work_is_refused(tailrace, fields, cause):
    emulator = {"rest": "127.0.0.1:1", "grpc": "127.0.0.1:1"}
    body = {"name": "unfit", "type": "bigquery", "project_id": "p", "emulator": emulator, **fields}
    assert cause in tailrace.refusal("POST", "/connections", body)["detail"]
