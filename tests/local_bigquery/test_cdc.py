"""Upserts and deletes: which row wins, and what a CDC table refuses."""

import random

import pytest
from google.api_core.exceptions import BadRequest

from tests.local_bigquery.support import CDC_FIELDS, delete, upsert

FIELDS = {"id": "int64", "v": "string", **CDC_FIELDS}
CREATE = "CREATE TABLE t (id INT64, v STRING, PRIMARY KEY (id) NOT ENFORCED) CLUSTER BY id"
READ = "SELECT id, v FROM t ORDER BY id"
DAY = 86_400


@pytest.fixture
def writer(bq):
    bq.query(CREATE)
    return bq.connect("t", FIELDS)


@pytest.fixture
def local_writer(local):
    local.query(CREATE)
    return local.connect("t", FIELDS)


def test_upsert_replaces_the_whole_row_and_delete_needs_only_the_key(bq, writer):
    writer.append(upsert("1", id=1, v="a"), upsert("1", id=2, v="b"))
    writer.append(upsert("2", id=1), delete("2", id=2), delete("2", id=3))
    assert bq.query(READ) == [(1, None)]


@pytest.mark.parametrize(
    ("lower", "higher"),
    [("9", "10"), ("BA/FFFFFFFF", "ABC"), ("1/a", "1/B"), ("7FFFFFFFFFFFFFFF", "8" + "0" * 15), ("0/0/0/0", "0/0/0/1")],
)
def test_the_higher_sequence_wins_in_either_order(bq, writer, lower, higher):
    writer.append(upsert(lower, id=1, v="lower"), upsert(higher, id=2, v="higher"))
    writer.append(upsert(higher, id=1, v="higher"), upsert(lower, id=2, v="lower"))
    assert bq.query(READ) == [(1, "higher"), (2, "higher")]


@pytest.mark.parametrize(("first", "second"), [("0A", "a"), (None, None)])
def test_the_later_request_wins_a_tie(bq, writer, first, second):
    writer.append(upsert(first, id=1, v="first"))
    writer.append(upsert(second, id=1, v="second"))
    assert bq.query(READ) == [(1, "second")]


def test_the_first_row_wins_within_a_request_without_sequences(bq, writer):
    writer.append(upsert(id=1, v="first"), upsert(id=1, v="second"))
    assert bq.query(READ) == [(1, "first")]


def test_a_delete_outranks_an_older_upsert_that_arrives_late(bq, writer):
    writer.append(delete("5", id=1), delete("5", id=2))
    assert bq.query(READ) == []
    writer.append(upsert("4", id=1, v="older"), upsert("6", id=2, v="newer"))
    assert bq.query(READ) == [(2, "newer")]


def test_a_delete_is_forgotten_after_two_days(server, local, local_writer):
    local_writer.append(delete("5", id=1), delete("5", id=2), upsert("5", id=3, v="kept"))
    server.advance_clock(2 * DAY - 60)
    local_writer.append(upsert("4", id=1, v="in time to lose"))
    server.advance_clock(61)
    local_writer.append(upsert("4", id=2, v="revived"), upsert("4", id=3, v="older"))
    assert local.query(READ) == [(2, "revived"), (3, "kept")]


def test_random_changes_end_as_the_highest_sequence_says(bq):
    bq.query("CREATE TABLE t (a BIGNUMERIC, b BYTES, v INT64, PRIMARY KEY (a, b) NOT ENFORCED)")
    writer = bq.connect("t", {"a": "string", "b": "bytes", "v": "int64", **CDC_FIELDS})
    chance = random.Random(1)
    sequences = chance.sample(range(10_000), 1000)
    winners = {}
    for start in range(0, len(sequences), 100):
        rows = []
        for sequence in sequences[start : start + 100]:
            a, b, change = chance.randrange(-20, 20), chance.choice([b"", b"\0"]), chance.choice([upsert, delete])
            spelling = chance.choice(["{}", "{}.0", "{}e0"]).format(a)
            rows.append(change(f"{sequence // 100:x}/{sequence % 100:x}", a=spelling, b=b, v=sequence))
            winners[a, b] = max(winners.get((a, b), (-1,)), (sequence, change is upsert))
        writer.append(*rows)
        expected = sorted((*key, sequence) for key, (sequence, is_live) in winners.items() if is_live)
        assert bq.query("SELECT * FROM t ORDER BY a, b") == expected


def test_changes_replace_rows_that_were_there_before(bq, writer):
    bq.query("INSERT t VALUES (1, 'a'), (2, 'b'), (3, 'c')")
    writer.append(upsert("0", id=1, v="changed"), delete("0", id=2))
    assert bq.query(READ) == [(1, "changed"), (3, "c")]


def test_malformed_pseudocolumns_are_row_errors(writer):
    sequences = ["", "g", "1/2/3/4/5", "1" * 17, "1//2", "0x1"]
    rows = [upsert("1", id=1), *(upsert(s, id=1) for s in sequences), {"id": 1, "_CHANGE_TYPE": "INSERT"}]
    assert [error.index for error in writer.exchange(*rows).row_errors] == list(range(1, len(rows)))


def test_one_connection_cannot_carry_both_changes_and_plain_rows(bq, writer):
    writer.append(upsert("1", id=1))
    assert writer.refuse({"id": 2})[0] == "INVALID_ARGUMENT"
    plain = bq.connect("t", FIELDS)
    plain.append({"id": 3})
    assert plain.refuse(upsert("1", id=4))[0] == "INVALID_ARGUMENT"
    assert bq.query(READ) == [(1, None), (3, None)]


def test_changes_need_a_primary_key(bq):
    bq.query("CREATE TABLE t (id INT64, v STRING)")
    assert bq.connect("t", FIELDS).refuse(upsert("1", id=1))[0] == "INVALID_ARGUMENT"
    assert bq.query(READ) == []


def test_a_delete_must_fill_required_columns_too(bq):
    bq.query("CREATE TABLE t (id INT64, v STRING NOT NULL, PRIMARY KEY (id) NOT ENFORCED)")
    response = bq.connect("t", FIELDS).exchange(delete("1", id=1, v=""), delete("1", id=2))
    assert [error.index for error in response.row_errors] == [1]


def test_dml_is_refused_once_a_table_has_had_changes(bq, writer):
    bq.query("DELETE FROM t WHERE TRUE")
    writer.append(upsert("1", id=1, v="a"))
    for statement in (
        "DELETE FROM t WHERE TRUE",
        "UPDATE t SET v = 'b' WHERE TRUE",
        "MERGE t USING (SELECT 1 AS id) s ON t.id = s.id WHEN MATCHED THEN DELETE",
    ):
        with pytest.raises(BadRequest, match="not supported"):
            bq.query(statement)
    assert bq.query(READ) == [(1, "a")]


def test_pseudocolumns_cannot_be_read(bq, writer):
    writer.append(upsert("1", id=1))
    with pytest.raises(BadRequest):
        bq.query("SELECT _CHANGE_TYPE FROM t")
