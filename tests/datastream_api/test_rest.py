"""The spellings, lists and errors of Google's REST API, over plain HTTP."""

import gzip
import json
import sqlite3
from contextlib import closing
from uuid import uuid4

import pytest

from tests.datastream_api.support import PARENT, Rest, fields_of, reason_of, rule_set, tables_of

READING, WRITING = "sourceConfig.postgresqlSourceConfig", "destinationConfig.bigqueryDestinationConfig"


def with_field(document, path, value):
    *outer, last = path.split(".")
    inner = document
    for name in outer:
        inner = inner.setdefault(name, {})
    inner[last] = value
    return document


def test_snake_case_numbers_and_nulls_read_back_in_googles_own_spelling(rest, ends, name):
    partition = {"integer_range_partition": {"column": "id", "start": 0, "end": "100", "interval": 1e1}}
    by_hour = {"ingestion_time_partition": {"partitioning_time_granularity": 1}, "require_partition_filter": False}
    body = {
        "name": "an output",
        "state": 2,
        "backfill_none": None,
        "backfill_all": {},
        "customer_managed_encryption_key": "",
        "source_config": {"source_connection_profile": ends[0], "oracleSourceConfig": None},
        "destination_config": {
            "destination_connection_profile": ends[1],
            "bigquery_destination_config": {"single_target_dataset": {"dataset_id": "local:d"}},
        },
        "rule_sets": [
            rule_set("a", {"bigquery_partitioning": partition}),
            rule_set("b", {"bigquery_partitioning": by_hour}),
        ],
    }
    params = {"stream_id": name, "force": "True", "validate_only": "", "alt": "json", "prettyPrint": "false"}
    made = rest.result("POST", "streams", body, **params)
    assert (made["name"], made["state"]) == (f"{PARENT}/streams/{name}", "NOT_STARTED")
    assert [each["customizationRules"][0]["bigqueryPartitioning"] for each in made["ruleSets"]] == [
        {"integerRangePartition": {"column": "id", "start": "0", "end": "100", "interval": "10"}},
        {"ingestionTimePartition": {"partitioningTimeGranularity": "PARTITIONING_TIME_GRANULARITY_HOUR"}},
    ]


def test_a_compressed_post_that_stands_for_a_patch_is_taken_as_javas_client_sends_it(rest, ends):
    def send(content):
        headers = {"Content-Encoding": "gzip", "X-HTTP-Method-Override": "PATCH"}
        return rest.request("POST", ends[0], headers=headers, content=content, updateMask="displayName").json()

    assert send(gzip.compress(b'{"displayName": "Java"}'))["response"]["displayName"] == "Java"
    assert reason_of(send(b"{}")["error"]) == "INVALID_JSON"
    assert reason_of(send(gzip.compress(b" " * (2 << 20)))["error"]) == "BODY_TOO_LARGE"


@pytest.mark.parametrize(
    ("method", "path", "content", "params", "status", "words"),
    [
        ("GET", "streams/absent", None, {}, "NOT_FOUND", "No stream is named absent"),
        ("GET", "nothing", None, {}, "NOT_FOUND", "No method"),
        ("PUT", "streams/absent", None, {}, "NOT_FOUND", "No method"),
        ("GET", "streams/absent/objects/x", None, {}, "NOT_FOUND", "No stream"),
        ("GET", "operations/absent", None, {}, "NOT_FOUND", "no operation"),
        ("GET", "streams", None, {"page_sise": 1}, "INVALID_ARGUMENT", "Did you mean pageSize?"),
        ("GET", "streams", None, {"pageSize": -1}, "INVALID_ARGUMENT", "pageSize"),
        ("GET", "streams", None, {"pageToken": "x"}, "INVALID_ARGUMENT", "pageToken"),
        ("GET", "streams", None, {"alt": "proto"}, "INVALID_ARGUMENT", "alt"),
        ("GET", "streams", None, {"filter": "name=a OR name=b"}, "INVALID_ARGUMENT", "filter: cannot be read"),
        ("GET", "streams", None, {"filter": "errors:*"}, "INVALID_ARGUMENT", "cannot test errors"),
        ("GET", "streams", None, {"orderBy": "state"}, "INVALID_ARGUMENT", "orderBy"),
        ("POST", "streams", "{}", {}, "INVALID_ARGUMENT", "streamId: Field required"),
        ("POST", "streams", "{}", {"streamId": "a b"}, "INVALID_ARGUMENT", "streamId: must be up to 63 letters"),
        ("POST", "streams", "{", {"streamId": "a"}, "INVALID_ARGUMENT", "not JSON"),
        ("POST", "streams", b"\xff", {"streamId": "a"}, "INVALID_ARGUMENT", "UTF-8"),
        ("POST", "streams", "[]", {"streamId": "a"}, "INVALID_ARGUMENT", "must be a JSON object"),
        ("POST", "streams", "[" * 40, {"streamId": "a"}, "INVALID_ARGUMENT", "levels deep"),
        ("POST", "streams", '{"\\ud800": 1}', {"streamId": "a"}, "INVALID_ARGUMENT", "Unknown name"),
        ("POST", "streams", "{}", {"streamId": "a"}, "INVALID_ARGUMENT", "sourceConnectionProfile: is missing"),
        ("POST", "connectionProfiles", "{}", {"connectionProfileId": "a"}, "INVALID_ARGUMENT", "has no profile"),
        ("POST", "connectionProfiles:discover", None, {}, "INVALID_ARGUMENT", "connectionProfileName"),
        ("DELETE", "streams/a", None, {"requestId": "7"}, "INVALID_ARGUMENT", "requestId"),
        ("DELETE", "streams/a", None, {"requestId": "0" * 32}, "INVALID_ARGUMENT", "zero UUID"),
        ("DELETE", "streams/a", None, {"force": True}, "INVALID_ARGUMENT", "?force"),
    ],
)
def test_a_wrong_request_gets_googles_error_shape(rest, method, path, content, params, status, words):
    response = rest.request(method, path, content=content, headers={"Accept": "text/html"}, **params)
    error = response.json()["error"]
    assert (error["code"], error["status"]) == (response.status_code, status)
    assert words in error["message"] and "openapi" not in error["message"]
    assert error["details"][0]["@type"] == "type.googleapis.com/google.rpc.ErrorInfo"


@pytest.mark.parametrize(
    ("path", "value", "named", "reason"),
    [
        ("displayNam", "x", None, "UNKNOWN_FIELD"),
        ("displayName", "a\0", None, "INVALID_FIELD"),
        ("display_name", "twice", "displayName", "INVALID_FIELD"),
        ("labels", {"a": 1}, None, "INVALID_FIELD"),
        ("backfillNone", {}, None, "INVALID_FIELD"),
        ("backfillAll", None, None, "INVALID_FIELD"),
        ("state", "ASLEEP", None, "INVALID_FIELD"),
        ("backfillAll.mysqlExcludedObjects", {}, None, "INVALID_FIELD"),
        ("sourceConfig.sourceConnectionProfile", "shop", None, "INVALID_FIELD"),
        ("sourceConfig.sourceConnectionProfile", f"{PARENT}/connectionProfiles/absent", None, "INVALID_FIELD"),
        (f"{READING}.maxConcurrentBackfillTasks", 65, None, "INVALID_FIELD"),
        (f"{READING}.replicationSlot", "Capitals", None, "INVALID_FIELD"),
        (f"{READING}.includeObjects.postgresqlSchemas", [{}], "{}[0].schema", "INVALID_FIELD"),
        (f"{WRITING}.dataFreshness", 900, None, "INVALID_FIELD"),
        (f"{WRITING}.singleTargetDataset.datasetId", "a-b", None, "INVALID_FIELD"),
        (f"{WRITING}.singleTargetDataset", None, WRITING, "INVALID_FIELD"),
        ("ruleSets", [rule_set("t", {"bigqueryClustering": {"columns": list("abcde")}})], None, "INVALID_FIELD"),
        ("ruleSets", [rule_set("t", {})], "{}[0].customizationRules[0]", "INVALID_FIELD"),
        *(
            (
                path,
                tables_of("public", table),
                "{}.postgresqlSchemas[0].postgresqlTables[0].postgresqlColumns",
                "UNSUPPORTED_FIELD",
            )
            for path, table in {
                f"{READING}.includeObjects": ("t", "a*"),
                f"{READING}.excludeObjects": ("t*", "a"),
                "backfillAll.postgresqlExcludedObjects": ("t", "a"),
            }.items()
        ),
    ],
)
def test_a_field_that_is_wrong_or_cannot_be_honoured_is_named_as_google_names_it(
    rest, stream, name, path, value, named, reason
):
    error = rest.refusal("POST", "streams", with_field(stream, path, value), streamId=name, force=True)
    assert (reason_of(error), fields_of(error)) == (reason, [(named or "{}").format(path)])
    assert rest.refusal("GET", f"streams/{name}")["code"] == 404


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("postgresqlProfile.hostname", "db:5432"),
        ("postgresqlProfile.port", 70_000),
        ("postgresqlProfile.database", None),
        ("postgresqlProfile.password", 123_456_789),
        ("postgresqlProfile.sslConfig.serverVerification.serverCertificateHostname", "another"),
        ("privateConnectivity.privateConnection", f"{PARENT}/privateConnections/absent"),
    ],
)
def test_a_profiles_wrong_field_is_named_as_google_names_it_and_not_quoted(rest, profile, name, path, value):
    error = rest.refusal("POST", "connectionProfiles", with_field(profile, path, value), connectionProfileId=name)
    assert fields_of(error) == [path]
    assert "123456789" not in json.dumps(error) and f"secret-{name}" not in json.dumps(error)


def test_a_list_is_filtered_ordered_and_paged_while_it_changes(rest, name):
    def names(page):
        return [each["displayName"] for each in page.get("connectionProfiles", ())]

    def listed(test="", **params):
        return rest.call("GET", "connectionProfiles", filter=f'labels.batch = "{name}" {test}', **params)

    for number, shown in enumerate(("b", "d e", "a", "c")):
        labels = {"batch": name} | ({"odd_one": "yes"} if number % 2 else {})
        rest.create(
            "connectionProfiles", f"{name}-{number}", {"displayName": shown, "labels": labels, "bigqueryProfile": {}}
        )
    assert names(listed()) == ["b", "d e", "a", "c"]
    assert names(listed("AND labels.odd_one:*")) == ["d e", "c"]
    assert names(listed('labels.odd_one != yes AND display_name != "a"')) == ["b"]
    assert listed('AND displayName = "none"') == {}
    first = listed(orderBy="display_name desc", pageSize=2)
    rest.result("DELETE", first["connectionProfiles"][1]["name"])
    second = listed(orderBy="displayName desc", page_size=2, page_token=first["nextPageToken"])
    assert (names(first), names(second), "nextPageToken" in second) == (["d e", "c"], ["b", "a"], False)
    assert fields_of(rest.refusal("GET", "connectionProfiles", pageToken=first["nextPageToken"])) == ["pageToken"]


def test_a_request_id_is_carried_out_once_and_a_rehearsal_does_not_use_it_up(rest, profile, name):
    def create(body=profile, **more):
        return "POST", "connectionProfiles", body, {"connectionProfileId": name, "requestId": key, "force": True} | more

    def answer(send, *request, **more):
        *given, params = create(*request, **more)
        return send(*given, **params)

    key = str(uuid4())
    rehearsed = answer(rest.call, validateOnly=True)
    assert rest.refusal("GET", rehearsed["response"]["name"])["code"] == 404
    first = answer(rest.call)
    assert answer(rest.call) == first != rehearsed
    assert "requestId has been used" in answer(rest.refusal, profile | {"displayName": "Other"})["message"]
    deletion = {"requestId": str(uuid4())}
    assert rest.call("DELETE", first["response"]["name"], **deletion) == rest.call(
        "DELETE", first["response"]["name"], **deletion
    )
    rest.call("DELETE", first["name"])
    assert answer(rest.refusal)["status"] == "ALREADY_EXISTS"
    assert rest.refusal("GET", first["response"]["name"])["code"] == 404


def test_a_private_connection_is_a_worker_pool_that_stays_while_it_is_used(rest, tailrace, profile, name):
    def pools():
        return {pool["name"]: pool["connections"] for pool in tailrace.items("/worker-pools")}

    written = {"displayName": "VPC", "labels": {"a": "b"}, "pscInterfaceConfig": {"networkAttachment": "projects/p/x"}}
    operation = rest.operate("POST", "privateConnections", written, privateConnectionId=name)
    private = operation["response"]["name"]
    assert f"tailrace worker --pool {name}" in operation["metadata"]["statusMessage"]
    read = rest.read(private)
    assert (read.pop("error")["reason"], read) == ("NO_WORKER", written)
    source = rest.create("connectionProfiles", name, profile | {"privateConnectivity": {"privateConnection": private}})
    assert pools()[name] == [name]

    rest.result("POST", f"{private}/routes", {"destinationAddress": "127.0.0.1"}, routeId="r")
    assert rest.refusal("POST", f"{private}/routes", {"destinationAddress": "127.0.0.1"}, routeId="r")["code"] == 409
    assert fields_of(rest.refusal("POST", f"{private}/routes", {}, routeId="s")) == ["destinationAddress"]
    assert reason_of(rest.refusal("DELETE", private, force=True)) == "PRIVATE_CONNECTION_IN_USE"
    rest.result("DELETE", source)
    assert reason_of(rest.refusal("DELETE", private)) == "PRIVATE_CONNECTION_HAS_ROUTES"
    rest.result("DELETE", private, force=True)
    assert name not in pools()
    assert rest.refusal("GET", f"{private}/routes")["code"] == 404


def test_a_pool_that_a_native_connection_names_is_a_private_connection_that_can_be_adopted(rest, tailrace, name):
    connection = {"name": name, "type": "mysql", "host": "127.0.0.1", "username": "u", "worker_pool": name}
    tailrace.call("POST", "/connections", connection)
    assert rest.call("GET", f"privateConnections/{name}")["state"] == "CREATED"
    assert rest.call("GET", rest.create("privateConnections", name, {"displayName": "Ours"}))["displayName"] == "Ours"
    assert rest.refusal("POST", "privateConnections", {}, privateConnectionId=name)["status"] == "ALREADY_EXISTS"
    assert rest.refusal("GET", "privateConnections/default")["code"] == 404


def test_googles_api_is_not_in_the_native_document(tailrace):
    assert not [path for path in tailrace.http.get("/openapi.json").json()["paths"] if path.startswith("/v1")]
    assert tailrace.http.get("/v1/openapi.json").json()["error"]["status"] == "NOT_FOUND"


@pytest.mark.slow
def test_an_unexpected_failure_has_googles_error_shape_too(own_tailrace, profile):
    rest = Rest(server := own_tailrace())
    name = rest.create("connectionProfiles", "damaged", profile)
    with closing(sqlite3.connect(server.data_dir / "control.db", isolation_level=None)) as database:
        database.execute("UPDATE connections SET config = '{}'")
    response = rest.request("GET", name)
    assert (response.status_code, response.json()["error"]["status"]) == (500, "INTERNAL")
