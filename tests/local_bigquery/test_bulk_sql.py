"""Statements that sample, copy and reshape whole tables, and results that take many pages."""

import hashlib
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from google.cloud import bigquery

from tests.local_bigquery.support import CDC_FIELDS, upsert

MOMENT = datetime(2024, 1, 2, 3, 4, 5)
FRACTIONS = {0: "", 100_000: ".100", 120_000: ".120", 123_000: ".123", 123_400: ".123400", 10: ".000010", 1: ".000001"}
MOMENTS = {MOMENT.replace(microsecond=micros): f"{MOMENT}{text}" for micros, text in FRACTIONS.items()}
# Values of each key type, with what CAST(... AS STRING) makes of them.
KEYS = {
    "INT64": {-(2**63): str(-(2**63)), 0: "0", 100: "100"},
    "NUMERIC": {Decimal("-1.50"): "-1.5", Decimal(100): "100", Decimal("0.000000001"): "0.000000001"},
    "BIGNUMERIC": {Decimal("-1.50"): "-1.5", Decimal("0.00"): "0", Decimal(10**38): str(10**38)},
    "STRING": {text: text for text in ("", "NULL", "é'\"\\, [a]", "a\0b")},
    "BYTES": {b"": "", b"a\\x00'": "a\\x00'", "é".encode(): "é"},
    "BOOL": {True: "true", False: "false"},
    "DATE": {date.min: "0001-01-01", date.max: "9999-12-31"},
    "DATETIME": MOMENTS,
    "TIMESTAMP": {moment.replace(tzinfo=UTC): f"{text}+00" for moment, text in MOMENTS.items()},
}


@pytest.mark.parametrize("kind", KEYS)
def test_keys_are_looked_up_and_hashed(bq, kind):
    def array(values):
        return bigquery.ArrayQueryParameter("p", kind, list(values))

    keys = KEYS[kind]
    bq.query(f"CREATE TABLE t (a {kind}, b BYTES)")
    bq.query(r"INSERT t SELECT a, b'\xab\x00' FROM UNNEST(@p) AS a UNION ALL SELECT NULL, NULL", array(keys))
    found = "SELECT a FROM t WHERE a IN UNNEST(@p) ORDER BY a"
    assert bq.query(found, array(list(keys)[1:])) == [(key,) for key in sorted(list(keys)[1:])]
    assert bq.query(found, array([])) == []
    digest = "TO_HEX(MD5(CONCAT(CAST(a AS STRING), '/', TO_HEX(b))))"
    rows = bq.query(f"SELECT a, CAST(a AS STRING), {digest}, SUBSTR({digest}, 1, 1) IN ('0', 'a') FROM t")
    digests = {key: hashlib.md5(f"{text}/ab00".encode()).hexdigest() for key, text in keys.items()}
    assert set(rows) == {(None,) * 4, *((key, keys[key], md5, md5[0] in "0a") for key, md5 in digests.items())}


def test_a_long_array_parameter_and_nulls_in_one(bq):
    moments = [MOMENT + timedelta(seconds=n) for n in range(10_000)]
    sql = "SELECT DATETIME '2024-01-02 04:00:00' IN UNNEST(@p), DATETIME '2000-01-01' NOT IN UNNEST(@p)"
    assert bq.query(sql, bigquery.ArrayQueryParameter("p", "DATETIME", moments)) == [(True, True)]
    assert bq.query(sql, bigquery.ArrayQueryParameter("p", "DATETIME", [MOMENT, None])) == [(None, None)]


def test_a_cdc_table_is_copied_once(bq):
    columns = {
        "`größe #`": ("BIGNUMERIC", "string", "1e38"),
        "s": ("STRUCT<a JSON, b ARRAY<NUMERIC>>", {"a": "string", "b": ["string"]}, {"a": "[1]", "b": ["1.5"]}),
        "j": ("JSON", "string", "null"),
        "list": ("ARRAY<BIGNUMERIC>", ["string"], ["1", "2"]),
        "g": ("GEOGRAPHY", "string", "POINT(1 2)"),
        "i": ("INTERVAL", "string", "1-2 3 4:5:6"),
        "r": ("RANGE<DATE>", {"start": "int32", "end": "int32"}, {"start": 1}),
        **{f"c_{kind}": (kind, "int64", 1) for kind in ("BOOL", "NUMERIC", "DATE", "TIME", "TIMESTAMP")},
        "f": ("FLOAT64", "double", 0.1),
        "b": ("BYTES", "bytes", b"\xff"),
        "d": ("DATETIME", "string", "2024-01-02"),
    }
    declared = ", ".join(f"{name} {kind}" for name, (kind, _, _) in columns.items())
    bq.query(f"CREATE TABLE t (id INT64, {declared}, PRIMARY KEY (id) NOT ENFORCED)")
    bq.query(f"CREATE TABLE copy (id INT64, {declared})")
    fields = {name.strip("`"): encoding for name, (_, encoding, _) in columns.items()}
    row = {"field_1" if "`" in name else name: value for name, (_, _, value) in columns.items()}
    connection = bq.connect("t", {**fields, "id": "int64", **CDC_FIELDS})
    connection.append(upsert("1", id=1), upsert("2", id=1, **row), upsert("1", id=2))
    for _ in range(2):
        bq.query("INSERT INTO copy SELECT * FROM t WHERE NOT EXISTS (SELECT 1 FROM copy)")
    copied = bq.query("SELECT * FROM copy ORDER BY id")
    assert (copied, [row[1] for row in copied]) == (bq.query("SELECT * FROM t ORDER BY id"), [10**38, None])


def test_renames_reach_unapplied_and_unflushed_rows(local):
    fields = {"id": "int64", "a b": "int64", "c-d": "string"}
    row = {"id": 1, "field_2": 2, "field_3": "x"}
    for table in ("cdc", "buffered"):
        local.query(f"CREATE TABLE {table} (id INT64, `a b` INT64, `c-d` STRING, PRIMARY KEY (id) NOT ENFORCED)")
    local.connect("cdc", fields | CDC_FIELDS).append(upsert("1", id=1), upsert("2", **row))
    stream = local.create_stream("buffered")
    local.connect_stream(stream, fields).append(row)
    for table in ("cdc", "buffered"):
        local.query(f"ALTER TABLE {table} RENAME COLUMN `a b` TO `é:1`, RENAME COLUMN `c-d` TO `a b`")
    local.flush(stream, 0)
    assert [local.query(f"SELECT `é:1`, `a b` FROM {table}") for table in ("cdc", "buffered")] == [[(2, "x")]] * 2
    local.query("ALTER TABLE cdc RENAME COLUMN `é:1` TO x, RENAME COLUMN `a b` TO `é:1`, RENAME COLUMN x TO `a b`")
    assert local.query("SELECT `é:1`, `a b` FROM cdc") == [("x", 2)]


def test_a_large_result_is_paged_by_its_jobs_id_and_location(server, local):
    with local.sibling("_west", location="europe-west1") as west:
        west.query("CREATE TABLE t (moment TIMESTAMP)")
        west.query("INSERT t VALUES (TIMESTAMP '1970-01-01 00:00:01')")
        sql = "SELECT n, moment, REPEAT('x', 300) FROM t, UNNEST(GENERATE_ARRAY(0, 49999)) AS n ORDER BY n"
        job = west.rest.query(sql, west.config())

    def page(**options):
        options |= {"formatOptions.useInt64Timestamp": True}
        return server.http.get(f"/bigquery/v2/projects/local/queries/{job.job_id}", params=options)

    assert [page(maxResults=0).status_code, page(maxResults=0, location="US").status_code] == [404, 404]
    summary = page(maxResults=0, location=job.location).json()
    assert (summary["totalRows"], {"schema", "rows", "pageToken"} & set(summary)) == ("50000", {"schema"})
    for start, count in ((16_383, 3), (49_999, 1), (50_000, 0)):
        rows = page(startIndex=start, maxResults=3, location="europe-west1").json().get("rows", [])
        expected = [[str(n), "1000000"] for n in range(start, start + count)]
        assert [[cell["v"] for cell in row["f"][:2]] for row in rows] == expected
