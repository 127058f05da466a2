"""Google's own client against a running Tailrace, from creation to rows."""

import gzip
import io
import json

import fastavro
import pytest
from google.api_core import exceptions
from google.cloud import datastream_v1 as google
from google.cloud.datastream_v1.services.datastream.transports import DatastreamTransport

from tests.datastream_api.support import (
    PARENT,
    assert_copied,
    into_dataset,
    profile_for,
    rule_set,
    stream_between,
    tables_of,
)
from tests.support.rig import PROJECT
from tests.support.waiting import eventually

METHODS = {name for name, member in vars(DatastreamTransport).items() if isinstance(member, property)}
METHODS -= {"host", "kind", "operations_client"}
State, JobState = google.Stream.State, google.BackfillJob.State


class Recording:
    """The client, noting which of its methods have succeeded."""

    def __init__(self, client):
        self._client, self.called = client, set()

    def __getattr__(self, method):
        def call(**request):
            answer = getattr(self._client, method)(request=request)
            self.called.add(method)
            return answer

        return call


def message(kind, document):
    return kind.from_json(json.dumps(document))


def create_profile(client, profile_id, document):
    profile = message(google.ConnectionProfile, document)
    return client.create_connection_profile(parent=PARENT, connection_profile_id=profile_id, connection_profile=profile)


def create_stream(client, rig, reading, writing, destination=None, **more):
    source = create_profile(client, f"{rig.name}-from", profile_for(rig)).result()
    target = create_profile(client, f"{rig.name}-to", destination or {"bigqueryProfile": {}}).result()
    stream = message(google.Stream, stream_between(source.name, target.name, reading, writing, **more))
    return client.create_stream(parent=PARENT, stream_id=rig.name, stream=stream).result()


def test_every_method_of_the_official_client_works_and_takes_postgresql_to_rows(client, rig):
    rig.sql("""
        CREATE TABLE orders (id int PRIMARY KEY, note varchar(20), at timestamptz, card text);
        INSERT INTO orders SELECT n, 'note ' || n, now(), 'private' FROM generate_series(1, 50) n;
        CREATE TABLE history (id int PRIMARY KEY); INSERT INTO history VALUES (1), (2), (3);
        CREATE TABLE scratch (id int PRIMARY KEY); CREATE PUBLICATION theirs FOR TABLE orders, history""")
    rig.sql("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", [rig.name])
    api = Recording(client)
    walk_locations(api)
    walk_private_connections(api, rig.name)

    objects = {
        "includeObjects": tables_of("public"),
        "excludeObjects": tables_of("public", "scratch", ("orders", "card")),
    }
    stream = create_stream(
        api,
        rig,
        {"postgresqlSourceConfig": objects | {"replicationSlot": rig.name, "publication": "theirs"}},
        into_dataset(rig.name),
        backfillAll={"postgresqlExcludedObjects": tables_of("public", "history")},
        ruleSets=[rule_set("orders", {"bigqueryClustering": {"columns": ["note"]}})],
    )
    assert stream.state == State.NOT_STARTED
    assert stream in api.list_streams(parent=PARENT, page_size=1)
    source = walk_profiles(api, stream.source_config.source_connection_profile)

    assert api.run_stream(name=stream.name).result().state == State.RUNNING
    rig.sql("UPDATE orders SET note = 'changed' WHERE id < 5; DELETE FROM orders WHERE id = 9")
    assert_copied(rig, "orders", "id, note, at")
    table = rig.client.get_table(rig.table_id("public_orders"))
    assert [field.name for field in table.schema][:4] == ["id", "note", "at", "datastream_metadata"]
    assert table.clustering_fields == ["note"]
    walk_objects(api, rig, stream)

    pausing = api.update_stream(stream={"name": stream.name, "state": State.PAUSED}, update_mask="state")
    assert pausing.result().state == api.get_stream(name=stream.name).state == State.PAUSED
    walk_operations(api, pausing.operation)
    api.delete_stream(name=stream.name).result()
    api.delete_connection_profile(name=source).result()
    with pytest.raises(exceptions.NotFound):
        client.get_stream(name=stream.name)
    assert rig.slot("slot_name") == rig.name
    assert api.called == METHODS


def walk_locations(api):
    assert api.get_location(name=PARENT).location_id == "us-central1"
    assert "global" in [each.location_id for each in api.list_locations(name=f"projects/{PROJECT}").locations]
    eventually(lambda: list(api.fetch_static_ips(name=PARENT, page_size=1)) == ["198.51.100.0/28", "203.0.113.7"])


def walk_private_connections(api, name):
    described = {
        "display_name": "VPC",
        "vpc_peering_config": {"vpc": "projects/p/global/networks/n", "subnet": "10.0.0.0/29"},
    }
    private = api.create_private_connection(parent=PARENT, private_connection_id=name, private_connection=described)
    private = private.result()
    assert private.state == google.PrivateConnection.State.CREATED
    assert api.get_private_connection(name=private.name).vpc_peering_config.subnet == "10.0.0.0/29"
    assert private.name in [each.name for each in api.list_private_connections(parent=PARENT)]
    route = {"display_name": "To the shop", "destination_address": "10.0.0.5", "destination_port": 5432}
    route = api.create_route(parent=private.name, route_id="shop", route=route).result()
    assert list(api.list_routes(parent=private.name)) == [api.get_route(name=route.name)] == [route]
    api.delete_route(name=route.name).result()
    assert not list(api.list_routes(parent=private.name))
    api.delete_private_connection(name=private.name).result()
    assert private.name not in [each.name for each in api.list_private_connections(parent=PARENT)]


def walk_profiles(api, source):
    labelled = api.update_connection_profile(
        connection_profile={"name": source, "labels": {"a": "b"}}, update_mask="labels"
    )
    profile = api.get_connection_profile(name=source)
    assert labelled.result() == profile
    assert (profile.labels, profile.postgresql_profile.password) == ({"a": "b"}, "")
    assert profile in api.list_connection_profiles(parent=PARENT, filter="labels.a=b")
    found = api.discover_connection_profile(parent=PARENT, connection_profile_name=source, full_hierarchy=True)
    [schema] = found.postgresql_rdbms.postgresql_schemas
    assert [table.table for table in schema.postgresql_tables] == ["history", "orders", "scratch"]
    assert schema.postgresql_tables[1].postgresql_columns[2].data_type == "TIMESTAMP WITH TIME ZONE"
    return source


def walk_objects(api, rig, stream):
    def job():
        return api.get_stream_object(name=history.name).backfill_job

    history, orders = api.list_stream_objects(parent=stream.name, page_size=1)
    assert (history.display_name, history.backfill_job.state) == ("public.history", JobState.NOT_STARTED)
    assert (orders.backfill_job.state, orders.backfill_job.trigger.name) == (JobState.COMPLETED, "AUTOMATIC")
    assert orders.customization_rules == stream.rule_sets[0].customization_rules
    assert api.lookup_stream_object(parent=stream.name, source_object_identifier=orders.source_object) == orders

    api.start_backfill_job(object_=history.name, event_filter={"sql_where_clause": "t.id >= 2"})
    done = eventually(job, lambda found: found.state == JobState.COMPLETED)
    assert (done.trigger.name, done.event_filter.sql_where_clause) == ("MANUAL", "t.id >= 2")
    assert rig.rows("id", "public_history") == [(2,), (3,)]
    assert [error.reason for error in api.get_stream_object(name=history.name).errors] == ["PARTLY_BACKFILLED"]

    with rig.tailrace.holding("chunk_before_write"):
        api.start_backfill_job(object_=history.name)
        rig.tailrace.reached("chunk_before_write")
        assert api.stop_backfill_job(object_=history.name).object_.backfill_job.state == JobState.STOPPED
    api.start_backfill_job(object_=history.name)
    assert_copied(rig, "history", "id")
    assert not job().event_filter


def walk_operations(api, operation):
    assert api.get_operation(name=operation.name).done
    assert api.list_operations(name=PARENT, page_size=1).operations[0].name == operation.name
    api.cancel_operation(name=operation.name)
    assert api.get_operation(name=operation.name).HasField("response")
    api.delete_operation(name=operation.name)
    with pytest.raises(exceptions.NotFound):
        api.get_operation(name=operation.name)


def test_the_official_client_takes_mysql_to_rows_and_runs_it_on_from_a_position(client, new_rig, mysql):
    def run(**strategy):
        return client.run_stream(request={"name": stream.name, "cdc_strategy": strategy}).result()

    rig = new_rig(server=mysql)
    rig.table(rows=20)
    reading = {"includeObjects": {"mysqlDatabases": [{"database": rig.name}]}, "binaryLogPosition": {}}
    datasets = {"sourceHierarchyDatasets": {"datasetTemplate": {"location": "US", "datasetIdPrefix": "raw"}}}
    writing = {"bigqueryDestinationConfig": datasets | {"dataFreshness": "0s"}}
    stream = create_stream(client, rig, {"mysqlSourceConfig": reading}, writing)
    stream.state = State.RUNNING
    assert client.update_stream(stream=stream, update_mask={"paths": ["state"]}).result().state == State.RUNNING
    rig.sql("UPDATE t SET n = -n WHERE id < 5; DELETE FROM t WHERE id = 9")
    assert_copied(rig, "t", "id, n, note", f"raw_{rig.name}", "t")

    rig.pause()
    rig.fill("t", 21, 21)
    file, offset = rig.log_end()
    rig.fill("t", 22, 22)
    with pytest.raises(exceptions.InvalidArgument, match="The binlog runs from"):
        run(specific_start_position={"mysql_log_position": {"log_file": "binlog.999999"}})
    assert run(
        specific_start_position={"mysql_log_position": {"log_file": file, "log_position": offset}}
    ).last_recovery_time
    rig.wait()
    assert rig.query(f"SELECT id FROM raw_{rig.name}.t WHERE id > 20") == [(22,)]
    [item] = client.list_stream_objects(parent=stream.name)
    assert [error.reason for error in item.errors] == ["CHANGES_MISSING"]
    client.start_backfill_job(request={"object_": item.name, "event_filter": {"sql_where_clause": "`t`.`id` = 21"}})
    assert_copied(rig, "t", "id, n, note", f"raw_{rig.name}", "t")


@pytest.mark.parametrize("format", ["json", pytest.param("avro", marks=pytest.mark.slow)])
def test_the_official_client_takes_a_stream_to_files_whose_events_name_it(client, rig, storage, format):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2)")
    formats = {"json": {"jsonFileFormat": {"compression": "GZIP"}}, "avro": {"avroFileFormat": {}}}
    writing = {"gcsDestinationConfig": {"path": "/shop", "fileRotationInterval": "15s"} | formats[format]}
    bucket = {"gcsProfile": {"bucket": storage.new_bucket(), "rootPath": "/cdc"}}
    stream = create_stream(client, rig, {"postgresqlSourceConfig": {}}, writing, bucket)
    client.run_stream(request={"name": stream.name}).result()
    rig.wait()
    rig.sql("UPDATE t SET n = 5 WHERE id = 2; DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (3, 3)")
    rig.wait()

    events, rows = [], {}
    for path, content in storage.files(bucket["gcsProfile"]["bucket"]).items():
        assert path.startswith("cdc/shop/public_t/")
        is_json = format == "json"
        events += (
            map(json.loads, gzip.decompress(content).splitlines()) if is_json else fastavro.reader(io.BytesIO(content))
        )
    for event in sorted(events, key=lambda each: each["sort_keys"]):
        rows[event["payload"]["id"]] = None if event["source_metadata"]["is_deleted"] else event["payload"]["n"]
    assert rows == {1: None, 2: 5, 3: 3}
    assert client.get_stream(name=events[0]["stream_name"]).name == stream.name


def test_the_official_client_reads_a_failed_validation_and_its_fix(client, rig):
    wrong = profile_for(rig)
    wrong["postgresqlProfile"]["password"] = "not-the-password"
    operation = create_profile(client, rig.name, wrong)
    with pytest.raises(exceptions.FailedPrecondition, match="Validation failed") as failure:
        operation.result()
    [failed] = operation.metadata.validation_result.validations
    assert failed.state == google.Validation.State.FAILED
    assert failed.message[0].metadata["fix"]
    assert "not-the-password" not in f"{failure.value}{operation.operation}"
    with pytest.raises(exceptions.NotFound):
        client.get_connection_profile(name=f"{PARENT}/connectionProfiles/{rig.name}")
