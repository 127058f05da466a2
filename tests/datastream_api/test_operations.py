"""Validation, starting and recovering, as operations that are stored."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.datastream_api.support import (
    Rest,
    assert_copied,
    fields_of,
    into_dataset,
    native_ends,
    profile_for,
    reason_of,
    stream_between,
    tables_of,
)
from tests.support.bastion import Bastion
from tests.support.waiting import eventually

RUNNING, PAUSED = {"state": "RUNNING"}, {"state": "PAUSED"}


def stream_of(rig, **reading):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    return stream_between(*native_ends(rig), {"postgresqlSourceConfig": reading}, into_dataset(rig.name))


def failed_codes(operation):
    validations = operation["metadata"]["validationResult"]["validations"]
    return [each["code"] for each in validations if each["state"] == "FAILED"]


@pytest.mark.slow
def test_a_failed_validation_changes_nothing_and_force_skips_it(rest, rig):
    def operate(method, path, body=None, **params):
        operation = rest.operate(method, path, body, **params)
        return failed_codes(operation) if "error" in operation else operation["response"]["state"]

    stream, path = stream_of(rig, includeObjects=tables_of("absent")), f"streams/{rig.name}"
    assert operate("POST", "streams", stream, streamId=rig.name) == ["NO_TABLES"]
    assert rest.refusal("GET", path)["code"] == 404
    assert operate("POST", "streams", stream, streamId=rig.name, force=True) == "NOT_STARTED"
    assert operate("POST", f"{path}:run") == ["NO_TABLES"]
    assert operate("PATCH", path, RUNNING, updateMask="state") == ["NO_TABLES"]
    assert reason_of(rest.refusal("PATCH", path, PAUSED, updateMask="state")) == "STREAM_NOT_STARTED"
    assert fields_of(rest.refusal("PATCH", path, {"state": "DRAINING"}, updateMask="state")) == ["state"]

    mask = {"updateMask": "sourceConfig.postgresqlSourceConfig.includeObjects,state"}
    assert operate("PATCH", path, RUNNING, validate_only=True, **mask) == "STARTING"
    assert (rest.read(path), rig.stream()["state"]) == (stream, "not_started")
    assert operate("PATCH", path, RUNNING, **mask) == "RUNNING"
    assert_copied(rig, "t", "id")
    excluding = {"sourceConfig": {"postgresqlSourceConfig": {"excludeObjects": tables_of("public", "later")}}}
    assert (
        operate("PATCH", path, excluding, updateMask="sourceConfig.postgresqlSourceConfig.excludeObjects") == "RUNNING"
    )
    assert rig.stream()["exclude"] == ["public.later"]
    error = rest.refusal(
        "PATCH",
        path,
        {"sourceConfig": {"postgresqlSourceConfig": {"publication": "p"}}},
        updateMask="sourceConfig.postgresqlSourceConfig",
    )
    assert (error["status"], error["message"].partition(" ")[0]) == (
        "FAILED_PRECONDITION",
        "sourceConfig.postgresqlSourceConfig.publication",
    )
    rest.result("DELETE", path)
    assert rig.slot("slot_name") is None


@pytest.mark.slow
def test_a_lost_slot_fails_the_stream_until_run_goes_on_from_a_new_one(rest, rig):
    name = rest.create("streams", rig.name, stream_of(rig))
    error = rest.refusal("POST", f"{name}:run", {"cdcStrategy": {"specificStartPosition": {"mysqlGtidPosition": {}}}})
    assert fields_of(error) == ["cdcStrategy.specificStartPosition"]
    rest.result("POST", f"{name}:run", {"force": True})
    rig.wait()
    assert rest.update(name, PAUSED, "state")["state"] == "PAUSED"
    rig.lose_log()
    rig.sql("INSERT INTO t VALUES (2)")
    assert reason_of(rest.operate("PATCH", name, RUNNING, updateMask="state")["error"]) == "SLOT_LOST"
    read = rest.call("GET", name)
    assert (read["state"], read["errors"][0]["reason"]) == ("FAILED_PERMANENTLY", "SLOT_LOST")

    recovered = rest.result("POST", f"{name}:run")
    assert (recovered["state"], "errors" in recovered, "lastRecoveryTime" in recovered) == ("RUNNING", False, True)
    [item] = rest.call("GET", f"{name}/objects")["streamObjects"]
    assert [error["reason"] for error in item["errors"]] == ["CHANGES_MISSING"]
    for clause in ("id = (SELECT 1)", "other.id = 1", "absent = 1", "id = 1; DROP TABLE t", "("):
        error = rest.refusal("POST", f"{item['name']}:startBackfillJob", {"eventFilter": {"sqlWhereClause": clause}})
        assert error["message"].startswith("eventFilter.sqlWhereClause: ")
    rest.call("POST", f"{item['name']}:startBackfillJob")
    assert_copied(rig, "t", "id")
    assert "errors" not in rest.call("GET", item["name"])


@pytest.mark.slow
def test_a_first_run_reads_mysql_from_the_gtids_that_it_is_given(rest, new_rig, own_mysql):
    rig = new_rig(server=own_mysql(gtid_mode="ON", enforce_gtid_consistency="ON"))
    rig.table(rows=2)
    position = {"mysqlGtidPosition": {"gtidSet": rig.value("SELECT @@GLOBAL.gtid_executed")}}
    rig.fill("t", 3, 3)
    stream = stream_between(
        *native_ends(rig), {"mysqlSourceConfig": {"gtid": {}}}, into_dataset(rig.name), backfillNone={}
    )
    name = rest.create("streams", rig.name, stream)
    error = rest.refusal("POST", f"{name}:run", {"cdcStrategy": {"nextAvailableStartPosition": {}}})
    assert fields_of(error) == ["cdcStrategy.nextAvailableStartPosition"]
    rest.result("POST", f"{name}:run", {"cdcStrategy": {"specificStartPosition": position}})
    rig.wait()
    assert rig.rows("id", f"{rig.name}_t") == [(3,)]


@pytest.mark.slow
def test_a_tunnel_is_not_trusted_until_its_host_key_is_set_which_an_update_then_keeps(rest, rig, cleanup):
    tunnel = cleanup.enter_context(Bastion(rig.server.port)).tunnel
    bastion = {"hostname": tunnel["host"], "port": tunnel["port"], "username": tunnel["username"]}
    profile = profile_for(rig) | {"forwardSshConnectivity": bastion | {"privateKey": tunnel["private_key"]}}
    error = rest.operate("POST", "connectionProfiles", profile, connectionProfileId=rig.name)["error"]
    assert "send the profile with force, and set tunnel.host_key" in error["message"]
    name = rest.create("connectionProfiles", rig.name, profile)
    rig.tailrace.call("PATCH", f"/connections/{rig.name}", {"password": rig.password, "tunnel": tunnel})
    assert (
        rest.result("PATCH", name, profile | {"displayName": "Again"}, validateOnly=True)["forwardSshConnectivity"]
        == bastion
    )


@pytest.mark.slow
def test_an_operation_outlasts_its_api_process_unpolled_and_can_be_cancelled_until_it_is_made(own_cluster, rig):
    def begin(profile_id, **more):
        body = profile_for(rig) | more
        operation = Rest(cluster.api).call("POST", "connectionProfiles", body, connectionProfileId=profile_id)
        assert (operation["done"], operation["metadata"]["statusMessage"]) == (False, "A worker is validating it.")
        return operation

    cluster = own_cluster().start_all()
    # Each test of the connection waits at its sign-in until this lock is gone.
    with rig.server.connect() as admin, admin.transaction():
        admin.execute("LOCK pg_db_role_setting")
        # Side by side, since each call waits for its operation, and a sign-in is given up after ten seconds.
        with ThreadPoolExecutor(2) as pool:
            cancelled, kept = pool.map(begin, ["cancelled", "kept"])
        rest = Rest(cluster.api)
        assert reason_of(rest.refusal("DELETE", kept["name"])) == "OPERATION_UNFINISHED"
        assert len(rest.call("GET", "operations", filter="done=false")["operations"]) == 2
        rest.call("POST", f"{cancelled['name']}:cancel")
        cluster.api.kill_everything()
    [other] = cluster.start(cluster.new_api())
    eventually(lambda: [each["name"] for each in other.items("/connections")] == ["kept"])
    rest = Rest(other)
    assert rest.finished(kept)["response"]["name"].endswith("/kept")
    done = rest.finished(cancelled)
    assert (done["error"]["code"], done["metadata"]["requestedCancellation"]) == (1, True)
    with cluster.database.connect() as control:
        assert control.execute("SELECT sealed_order, job_id FROM operations").fetchall() == [(None, None)] * 2
    assert [each["locationId"] for each in rest.call("GET", "projects/local/locations")["locations"]] == [
        "global",
        "us-central1",
    ]
    assert rest.call("GET", "privateConnections") == {}
