"""Each switchable fault does what it says, and is counted."""

import pytest

from tests.local_bigquery.support import CDC_FIELDS, upsert

FIELDS = {"id": "int64"}
READ = "SELECT id FROM t ORDER BY id"


@pytest.fixture(autouse=True)
def table(local):
    local.query("CREATE TABLE t (id INT64, v STRING, PRIMARY KEY (id) NOT ENFORCED)")


@pytest.fixture
def fired(server):
    """How often a fault has fired during this test."""
    before = server.stats()["faults_fired"]
    return lambda fault: server.fired(fault) - before[fault]


def test_a_lost_acknowledgement_leaves_the_rows_stored(server, local, fired):
    server.set_faults(lose_acks=1)
    assert local.connect("t", FIELDS).refuse({"id": 1})[0] == "UNAVAILABLE"
    local.connect("t", FIELDS).append({"id": 2})
    assert (local.query(READ), fired("lose_acks")) == ([(1,), (2,)], 1)


def test_throttling_stores_nothing_and_keeps_the_connection(server, local, fired):
    server.set_faults(throttle=2)
    connection = local.connect("t", FIELDS)
    assert [connection.refuse({"id": n})[0] for n in (1, 2)] == ["RESOURCE_EXHAUSTED"] * 2
    connection.append({"id": 3})
    assert (local.query(READ), fired("throttle")) == ([(3,)], 2)


def test_a_new_column_reaches_the_write_path_late(server, local, fired):
    server.set_faults(schema_lag_seconds=300)
    old = local.connect("t", FIELDS)
    old.append({"id": 1})
    local.query("ALTER TABLE t ADD COLUMN added INT64")
    assert "more fields" in local.connect("t", {"added": "int64"}).refuse({"added": 1})[1]
    assert "updated_schema" not in old.exchange({"id": 2})
    server.advance_clock(300)
    assert "updated_schema" in old.exchange({"id": 3})
    local.connect("t", {"added": "int64"}).append({"added": 2})
    assert (local.query("SELECT SUM(added) FROM t"), fired("schema_lag")) == ([(2,)], 1)


def test_a_new_table_reaches_the_write_path_late(server, local, fired):
    server.set_faults(not_found_after_create_seconds=300)
    assert local.connect("t", FIELDS).refuse({"id": 1})[0] == "NOT_FOUND"
    assert local.query(READ) == []
    server.advance_clock(300)
    local.connect("t", FIELDS).append({"id": 2})
    assert (local.query(READ), fired("not_found_after_create")) == ([(2,)], 1)


def test_a_connection_that_is_already_idle_is_aborted(server, local, fired):
    connection = local.connect("t", FIELDS)
    connection.append({"id": 1})
    server.set_faults(idle_abort_seconds=0.05, dataset=local.name)
    assert (connection.refusal()[0], fired("idle_abort")) == ("ABORTED", 1)


def test_a_delayed_append_is_overtaken(server, local):
    delayed = server.fired("append_delay")
    server.set_faults(append_delay_seconds=3600)
    local.connect("t", FIELDS).send({"id": 1})
    server.wait_until_fired("append_delay", delayed + 1)
    server.set_faults()
    local.connect("t", FIELDS).append({"id": 2})
    assert local.query(READ) == [(2,)]


def test_held_appends_are_stored_only_once_released(server, local):
    held = server.fired("hold_appends")
    server.set_faults(hold_appends=True)
    connection = local.connect("t", FIELDS)
    connection.send({"id": 1})
    connection.send({"id": 2})
    server.wait_until_fired("hold_appends", held + 1)
    assert local.query(READ) == []
    server.set_faults()
    assert ["append_result" in connection.receive() for _ in range(2)] == [True, True]
    assert local.query(READ) == [(1,), (2,)]


def test_stale_reads_are_as_old_as_max_staleness_allows(server, local):
    connection = local.connect("t", {"id": "int64", "v": "string", **CDC_FIELDS})
    server.set_faults(stale_reads=True)
    connection.append(upsert("1", id=1, v="first"))
    assert local.query("SELECT v FROM t") == [("first",)]
    local.query("ALTER TABLE t SET OPTIONS (max_staleness = INTERVAL 15 MINUTE)")
    connection.append(upsert("2", id=1, v="second"))
    server.advance_clock(600)
    connection.append(upsert("3", id=1, v="third"))
    assert local.query("SELECT v FROM t") == [("first",)]
    server.advance_clock(300)
    assert local.query("SELECT v FROM t") == [("second",)]
    server.set_faults()
    assert local.query("SELECT v FROM t") == [("third",)]


def test_a_lower_request_limit_and_the_tables_counters(server, local):
    server.set_faults(max_request_bytes=1000)
    connection = local.connect("t", {"v": "string"})
    connection.append({}, {})
    connection.append({"v": "x" * 900})
    assert "too large" in connection.refuse({"v": "x" * 1000})[1]
    stats = server.stats()["tables"][local.table_id("t")]
    assert (stats["appends"], stats["rows"]) == (2, 3)
    assert 900 < stats["largest_request_bytes"] < 1000


def test_faults_can_be_limited_to_one_dataset(server, local):
    server.set_faults(dataset="another", throttle=1, hold_appends=True)
    local.connect("t", FIELDS).append({"id": 1})
    assert server.http.get("/sandbox/faults").json() == {"dataset": "another", "throttle": 1, "hold_appends": True}


def test_a_misspelled_fault_is_refused(server):
    response = server.http.put("/sandbox/faults", json={"lose_ack": 1})
    assert (response.status_code, "lose_ack" in response.text) == (400, True)
