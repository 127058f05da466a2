"""Each switchable fault does what it says, and is counted."""

import pytest
from google.api_core import exceptions

from tests.local_bigquery.support import CDC_FIELDS, delete, upsert
from tests.support.waiting import eventually

FIELDS = {"id": "int64"}
READ = "SELECT id FROM t ORDER BY id"


@pytest.fixture(autouse=True)
def table(local):
    local.query("CREATE TABLE t (id INT64, v STRING, PRIMARY KEY (id) NOT ENFORCED)")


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


def test_stale_reads_are_as_old_as_max_staleness_allows(server, local, fired):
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
    assert fired("stale_reads") == 2


def test_nothing_applies_a_change_before_a_stale_read_would(server, local, fired):
    local.query("ALTER TABLE t SET OPTIONS (max_staleness = INTERVAL 15 MINUTE)")
    connection = local.connect("t", {"id": "int64", **CDC_FIELDS})
    server.set_faults(stale_reads=True)
    connection.append(delete("1", id=1))
    server.advance_clock(2 * 86_400 - 60)
    connection.append(upsert("1", id=2))
    for key in (3, 4):  # these appends find the delete old enough to forget
        server.advance_clock(400)
        connection.append(upsert("1", id=key))
    table = local.rest.get_table(local.table_id("t"))
    assert (table.num_rows, list(local.rest.list_rows(table)), local.query(READ)) == (0, [], [])
    server.advance_clock(900)
    connection.append(upsert("0", id=1))
    assert local.query(READ) == [(2,), (3,), (4,)]
    server.advance_clock(900)
    assert (local.query(READ), fired("stale_reads")) == ([(1,), (2,), (3,), (4,)], 2)


@pytest.mark.parametrize(
    ("fault", "counter"), [("hold_appends", "hold_appends"), ("append_delay_seconds", "append_delay")]
)
def test_a_waiting_append_is_stored_after_its_client_has_gone(server, local, fired, fault, counter):
    server.set_faults(late_appends_seconds=0.05, **{fault: True if fault == "hold_appends" else 3600})
    local.connect("t", FIELDS).send({"id": 1})
    local.connect_stream(local.create_stream("t", "COMMITTED"), FIELDS).send({"id": 2})
    eventually(lambda: fired(counter) == 2)
    assert local.query(READ) == []
    local.close_connections()
    eventually(lambda: fired("late_appends"))
    assert (local.query(READ), fired("late_appends")) == ([(1,)], 1)


def test_a_result_can_be_too_large(server, local, fired):
    local.query("INSERT t VALUES (1, REPEAT('x', 2000))")
    server.set_faults(dataset=local.name, max_response_bytes=1000)
    with pytest.raises(exceptions.Forbidden, match="Response too large") as refusal:
        local.query("SELECT v FROM t")
    assert refusal.value.errors[0]["reason"] == "responseTooLarge"
    assert local.rest.query("SELECT v FROM t", local.config()).error_result["reason"] == "responseTooLarge"
    assert (local.query(READ), fired("max_response_bytes")) == ([(1,)], 2)


def test_expired_results_are_not_found(server, local):
    of_table, other = (local.rest.query(sql, local.config()).job_id for sql in (READ, "SELECT 1"))

    def statuses():
        return [server.http.get(f"/bigquery/v2/projects/local/queries/{job}").status_code for job in (of_table, other)]

    server.http.post("/sandbox/expire-results", json={"dataset": local.name}).raise_for_status()
    assert statuses() == [404, 200]
    server.http.post("/sandbox/expire-results").raise_for_status()
    assert statuses() == [404, 404]


def test_queries_that_read_a_table_are_counted(server, local):
    local.create_table("v", view={"query": f"SELECT * FROM {local.name}.t", "useLegacySql": False})
    for sql in ("INSERT t (id) VALUES (1)", "SELECT * FROM t, t AS u", "SELECT * FROM v", "DELETE t WHERE TRUE"):
        local.query(sql)
    assert [server.stats()["tables"][local.table_id(name)]["scans"] for name in "tv"] == [3, 1]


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


@pytest.mark.parametrize(("suffix", "code"), [("_more", "RESOURCE_EXHAUSTED"), ("more", "OK")])
def test_a_faults_dataset_covers_names_that_continue_with_an_underscore(server, local, suffix, code):
    with local.sibling(suffix) as other:
        other.query("CREATE TABLE t (id INT64)")
        server.set_faults(dataset=local.name, throttle=1)
        assert other.connect("t", FIELDS).refuse({"id": 1})[0] == code


def test_rejected_rows_are_named_and_not_quoted(server, local, fired):
    server.set_faults(reject_rows_containing="poisón")
    connection = local.connect("t", {"v": "string"})
    response = connection.exchange({"v": "a poisón"}, {"v": "fine"}, b"\x0a\x01\xff", {"v": "poisón"})
    assert [error.index for error in response.row_errors] == [0, 2, 3]
    assert "pois" not in str(response)
    connection.append({"v": "fine"})
    assert (local.query("SELECT v FROM t"), fired("reject_rows_containing")) == ([("fine",)], 1)


@pytest.mark.parametrize(("fault", "value", "rows"), [("lose_flush_acks", 1, [(1,)]), ("fail_flushes", True, [])])
def test_a_flush_that_answers_unavailable_may_have_taken_effect(server, local, fired, fault, value, rows):
    stream = local.create_stream("t")
    local.connect_stream(stream, FIELDS).append({"id": 1})
    server.set_faults(**{fault: value})
    with pytest.raises(exceptions.ServiceUnavailable):
        local.flush(stream, 0)
    assert (local.query(READ), fired(fault)) == (rows, 1)


def test_faults_strike_created_streams(server, local):
    server.set_faults(not_found_after_create_seconds=300)
    with pytest.raises(exceptions.NotFound):
        local.create_stream("t")
    server.set_faults(throttle=1, lose_acks=1)
    stream = local.create_stream("t")
    connection = local.connect_stream(stream, FIELDS)
    assert [connection.refuse({"id": 1}, offset=0)[0] for _ in range(2)] == ["RESOURCE_EXHAUSTED", "UNAVAILABLE"]
    assert local.connect_stream(stream, FIELDS).refuse({"id": 1}, offset=0)[0] == "ALREADY_EXISTS"


def test_the_quota_on_new_streams_lasts_an_hour(server, local, fired):
    server.set_faults(dataset=local.name, max_streams_per_hour=2)
    local.create_stream("t")
    local.create_stream("t")
    with pytest.raises(exceptions.ResourceExhausted):
        local.create_stream("t")
    server.advance_clock(3600)
    local.create_stream("t")
    assert (server.stats()["tables"][local.table_id("t")]["streams_created"], fired("max_streams_per_hour")) == (3, 1)


def test_the_quota_on_connections_counts_the_open_ones_of_its_dataset(server, local, fired):
    def counters():
        return server.stats()["datasets"][f"local.{local.name}"]

    server.set_faults(dataset=local.name, max_connections=2)
    with local.sibling("x") as other:
        other.query("CREATE TABLE t (id INT64)")
        connections = [scratch.connect("t", FIELDS) for scratch in (other, local, local)]
        for connection in connections:
            connection.append({"id": 1})
        assert local.connect("t", FIELDS).refuse({"id": 2})[0] == "RESOURCE_EXHAUSTED"
    local.close_connections()
    while counters()["open_connections"]:
        pass
    local.connect("t", FIELDS).append({"id": 3})
    assert counters() == {"open_connections": 1, "peak_connections": 2, "connections_opened": 3}
    assert fired("max_connections") == 1


def test_reads_of_a_tables_metadata_are_counted(server, local):
    local.rest.get_table(local.table_id("t"))
    local.query(READ)
    assert server.stats()["tables"][local.table_id("t")]["reads"] == 1
