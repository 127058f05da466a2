"""Tables that pass from Datastream to Tailrace, and back."""

import time
import uuid
from contextlib import closing

import grpc
from google.cloud.bigquery_storage_v1 import BigQueryWriteClient
from google.cloud.bigquery_storage_v1.services.big_query_write.transports import BigQueryWriteGrpcTransport

from tests.local_bigquery.support import CDC_FIELDS, Connection, delete, upsert
from tests.support.rig import PROJECT
from tests.support.waiting import eventually

_HOUR = 3600
_MERGED = "datastream_metadata STRUCT<uuid STRING, source_timestamp INT64>"
_FIELDS = {"id": "int64", "n": "int64", "datastream_metadata": {"uuid": "string", "source_timestamp": "int64"}}


class Datastream:
    """Writes table `t` as Datastream is known to: upserts and deletes, ordered by each event's time and LSN."""

    def __init__(self, rig, cleanup):
        self._rig = rig
        channel = cleanup.enter_context(grpc.insecure_channel(rig.bigquery.emulator["grpc"]))
        self._client = BigQueryWriteClient(transport=BigQueryWriteGrpcTransport(channel=channel))

    def create(self):
        make_theirs(self._rig, "t", f"id INT64, n INT64, {_MERGED}, PRIMARY KEY (id) NOT ENFORCED")
        return self

    def write(self, rows, seconds_ago=0):
        """A row of None is a delete."""
        millis = int((time.time() - seconds_ago) * 1000)
        stamp = {"datastream_metadata": {"uuid": str(uuid.uuid4()), "source_timestamp": millis}}
        sequence, stream = f"{millis:x}/0/24eef48", f"projects/{PROJECT}/datasets/{self._rig.name}/tables/t"
        with closing(Connection(self._client, f"{stream}/streams/_default", _FIELDS | CDC_FIELDS)) as connection:
            connection.append(
                *((delete if n is None else upsert)(sequence, id=key, n=n or 0, **stamp) for key, n in rows.items())
            )


def taking_over(rig, **settings):
    return rig.target(dialect="datastream", existing_rows="take_over", **settings)


def test_a_drained_table_is_taken_over_and_what_datastream_left_behind_is_swept_once_approved(rig, cleanup):
    app = rig.application()
    app.create("t", 3)
    Datastream(rig, cleanup).create().write({1: 1, 2: 99, 7: 7}, seconds_ago=_HOUR)
    rig.start(target=taking_over(rig))
    assert rig.trouble() == {"public.t": "approval_needed"}
    assert "did not write 1 of them" in rig.approvals()["t"]["message"]
    rig.decide(rig.approvals()["t"], "approve")
    app.update("t", 1, n=5)
    rig.assert_equal()
    assert rig.warnings() == {}


def test_a_table_passes_to_tailrace_and_back_on_one_slot_with_no_backfill(rig, cleanup):
    app = rig.application()
    app.create("t", 3)
    rig.sql("CREATE PUBLICATION theirs FOR TABLE t")
    rig.sql(f"SELECT pg_create_logical_replication_slot('{rig.name}', 'pgoutput')")
    datastream = Datastream(rig, cleanup).create()
    datastream.write({1: 1, 2: 2, 3: 3}, seconds_ago=_HOUR)
    app.update("t", 1, n=10)
    app.delete("t", 2)
    options = {"slot": rig.name, "publication": "theirs"}
    rig.run(target=taking_over(rig), source_options=options, backfill={"auto": False})
    assert (rig.rows("id, n"), rig.stream()["totals"]["rows_backfilled"]) == ([(1, 10), (3, 3)], 0)

    rig.tailrace.call("DELETE", rig.path)
    assert rig.slot("slot_name") == rig.name
    datastream.write({1: 11, 2: 12, 3: None})
    assert rig.rows("id, n") == [(1, 11), (2, 12)]


def test_a_table_that_datastream_still_writes_is_refused_even_by_force(rig, cleanup):
    rig.application().create("t", 1)
    Datastream(rig, cleanup).create().write({1: 1}, seconds_ago=30)
    rig.create(target=taking_over(rig))
    assert "Pause its stream" in rig.problems()["datastream_still_writing"]["fix"]
    rig.post("start", force=True)
    assert rig.trouble() == {"public.t": "datastream_still_writing"}
    assert not rig.bigquery_tables()["t"].labels

    rig.patch(target={"quiet_seconds": 10})
    rig.backfill("t")
    rig.assert_equal()


def test_a_write_by_datastream_after_the_takeover_stops_the_table_until_it_is_copied_again(rig, cleanup):
    app = rig.application()
    app.create("t", 2)
    datastream = Datastream(rig, cleanup).create()
    datastream.write({1: 1, 2: 2}, seconds_ago=_HOUR)
    rig.run(target=taking_over(rig, quiet_seconds=1))
    app.update("t", 1, n=10)
    datastream.write({1: 10})
    written_at = time.time()
    app.update("t", 1, n=11)
    assert rig.trouble() == {"public.t": "datastream_still_writing"}
    assert rig.rows("n") == [(2,), (10,)]

    eventually(lambda: time.time() > written_at + 1)
    rig.act("t", "resume")
    rig.assert_equal()


def test_only_datastreams_own_tables_are_taken_over(rig):
    rig.application().create("t", 1)
    rig.client.create_dataset(rig.name)
    rig.query("CREATE TABLE {dataset}.t (id INT64, n INT64, PRIMARY KEY (id) NOT ENFORCED)")
    rig.create(target=taking_over(rig))
    assert rig.post("validate")["valid"]
    rig.query("INSERT INTO {dataset}.t VALUES (7, 7)")
    assert "not Datastream's" in rig.problems()["destination_table_unfit"]["message"]


def make_theirs(rig, table, columns, rows=None):
    rig.client.create_dataset(rig.name, exists_ok=True)
    rig.query(f"CREATE TABLE {{dataset}}.{table} ({columns})")
    if rows:
        rig.query(f"INSERT INTO {{dataset}}.{table} VALUES {rows}")


def test_a_column_that_outgrows_datastreams_size_stops_its_table_rather_than_become_null(rig):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY, s varchar(5), n numeric(12, 4)); INSERT INTO t VALUES (1, 'a', 1)")
    make_theirs(rig, "t", f"id INT64, s STRING(5), n NUMERIC(6, 2), {_MERGED}, PRIMARY KEY (id) NOT ENFORCED")
    rig.create(target=taking_over(rig))
    assert "`n` SET DATA TYPE NUMERIC;" in rig.problems()["destination_column_narrow"]["sql"]
    rig.patch(tables={"public.t": {"columns": {"n": {"type": "NUMERIC(6, 2)"}}}})
    rig.post("start")
    rig.assert_equal()
    rig.sql("ALTER TABLE t ALTER s TYPE varchar(50); UPDATE t SET s = 'a longer value'")
    assert rig.trouble() == {"public.t": "destination_column_narrow"}


def test_an_appended_table_that_is_taken_over_with_a_backfill_says_what_its_history_lacks(rig):
    app = rig.application()
    app.create("t", 1)
    app.create("keyless", 1, key=None)
    members = "change_sequence_number STRING, change_type STRING, sort_keys ARRAY<STRING>"
    row = "(1, 0, STRUCT('u' AS uuid, 1700000000000 AS source_timestamp, '18bcfe56800/0/0' AS change_sequence_number, "
    row += "'INSERT' AS change_type, ['1700000000000', ''] AS sort_keys))"
    for table in ("t", "keyless"):
        make_theirs(rig, table, f"id INT64, n INT64, {_MERGED[:-1]}, {members}>", row)
    rig.create(target=taking_over(rig, write_mode="append"))
    assert rig.problems()["takeover_without_key"]["object"] == "public.keyless"
    rig.post("start")
    of_keyless = ["history_gap", "rows_repeated", "inserts_only"]
    assert rig.warnings() == {"public.t": ["history_gap"], "public.keyless": of_keyless}
    for order in ("change_sequence_number", "sort_keys[OFFSET(0)]", "source_timestamp"):
        assert rig.query(f"SELECT n FROM {{dataset}}.t ORDER BY datastream_metadata.{order}") == [(0,), (1,)]
