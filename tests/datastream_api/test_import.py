"""`tailrace import-datastream`, whose output `tailrace apply` must take."""

import json
import re
from copy import deepcopy
from pathlib import Path

import pytest
import yaml

from tests.datastream_api import samples
from tests.datastream_api.support import PARENT, assert_copied, into_dataset, profile_for, stream_between, tables_of
from tests.support.server import variables

HOST_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
VALUES = {"SSL_CA": samples.CA, "CERTIFICATE": samples.CERTIFICATE, "HOST_KEY": HOST_KEY, "KEY": samples.KEY}


@pytest.fixture
def run(cli, emulators):
    return lambda *arguments, **more: cli(*arguments, **variables(**emulators) | more)


def printed(collection, resource_id, document):
    return {"name": f"{PARENT}/{collection}/{resource_id}", "createTime": "2025-01-01T00:00:00.123456789Z", **document}


def shop(name="shop", source=None, **reading):
    """As gcloud prints them: a stream names its profiles by the project's number."""
    server = {"hostname": "127.0.0.1", "port": 5432, "username": "u", "database": "shop"}
    ends = [f"projects/123456789/locations/us-central1/connectionProfiles/{name}-{end}" for end in ("from", "to")]
    reading = {"postgresqlSourceConfig": {"replicationSlot": "theirs", "publication": "theirs"} | reading}
    return [
        printed("connectionProfiles", f"{name}-from", source or {"postgresqlProfile": server}),
        printed("connectionProfiles", f"{name}-to", {"bigqueryProfile": {}}),
        printed("streams", name, stream_between(*ends, reading, into_dataset(name), state="RUNNING")),
    ]


def imported(run, resources, *flags, exits=0):
    result = run("import-datastream", "-", *flags, stdin=json.dumps(resources), exits=exits)
    return yaml.safe_load(result.stdout), result.stderr


def test_an_imported_stream_fills_a_shadow_dataset_through_a_slot_of_its_own(run, rig):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2); CREATE PUBLICATION theirs FOR TABLE t")
    rig.sql("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", [rig.name])
    theirs = f"SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = '{rig.name}'"
    before = rig.value(theirs)
    Path("all.json").write_text(json.dumps(shop(rig.name, profile_for(rig), replicationSlot=rig.name)))
    notes = run("import-datastream", "all.json", "-o", "tailrace.yaml").stderr
    variable = f"{rig.name.upper()}_FROM_PASSWORD"
    assert f"replicationSlot {rig.name}" in notes and variable in notes
    assert rig.password not in Path("tailrace.yaml").read_text()
    assert variable in run("apply", "-f", "tailrace.yaml", exits=2).stderr

    rig.path += "-shadow"
    run("apply", "-f", "tailrace.yaml", "--start", **{variable: rig.password})
    rig.sql("INSERT INTO t VALUES (3)")
    assert_copied(rig, "t", "id", f"{rig.name}_shadow")
    assert rig.value(theirs) == before
    assert rig.name not in [dataset.dataset_id for dataset in rig.client.list_datasets()]


def imported_samples(run, streams, *flags):
    """Applies them as a dry run. Returns the import's result, and its variables."""
    resources = [printed("connectionProfiles", f"sample-{key}", each) for key, each in samples.PROFILES.items()]
    resources += [printed("streams", f"imported-{key}", each) for key, each in streams.items()]
    result = run("import-datastream", "-", *flags, stdin=json.dumps(resources).replace("sample-", "imported-"))
    needed = re.findall(r"\$\{(\w+)\}", result.stdout)
    values = {each: next((text for end, text in VALUES.items() if each.endswith(end)), "p") for each in needed}
    count = len(resources) - result.stderr.count("none of these streams uses it")
    assert f"{count} to create" in run("apply", "-f", "-", "--dry-run", stdin=result.stdout, **values).stdout
    assert not [secret for secret in samples.SECRETS if secret.splitlines()[0] in result.stdout]
    return result, needed


def test_every_sample_profile_is_imported_into_a_file_that_applies(run):
    result, needed = imported_samples(run, {})
    assert len(yaml.safe_load(result.stdout)["connections"]) == len(samples.PROFILES)
    for words in ("--pool samples", "oracle-plain: It is not encrypted"):
        assert words in result.stderr
    assert {"IMPORTED_SALESFORCE_CLIENT_SECRET", "IMPORTED_SALESFORCE_USER_SECURITY_TOKEN"} <= set(needed)
    assert not [each for each in needed if "NAMED" in each or "SRV" in each]


def test_a_profile_that_no_given_stream_uses_is_left_out_and_wants_no_password(run):
    document, notes = imported(run, [*shop(), shop("other")[0]])
    assert [each["name"] for each in document["connections"]] == ["shop-from", "shop-to"]
    assert "other-from: It is left out" in notes and "OTHER_FROM_PASSWORD" not in notes


@pytest.mark.parametrize("flags", [(), ("--cut-over",)], ids=["shadow", "cut-over"])
def test_every_sample_stream_is_imported_into_a_file_that_applies(run, flags):
    result, _ = imported_samples(run, samples.STREAMS, *flags)
    assert "sqlserver-log: Tailrace's transaction_log" in result.stderr
    targets = {each["name"]: each["target"] for each in yaml.safe_load(result.stdout)["streams"]}
    places = {
        name: (each.get("dataset") or each.get("path"), each.get("existing_rows")) for name, each in targets.items()
    }
    if flags:
        assert places["imported-hierarchy"] == ("raw_{schema}", "take_over")
        assert places["imported-json"] == ("/shop/", None)
    else:
        assert places["imported-hierarchy-shadow"] == ("raw_{schema}_shadow", None)
        assert places["imported-json-shadow"] == ("tailrace_shadow/shop", None)


@pytest.mark.parametrize(
    "written",
    [
        lambda resources: yaml.safe_dump_all(resources, explicit_start=True).encode(),
        lambda resources: yaml.safe_dump_all(resources).replace("\n", "\r\n").encode("utf-16"),
        lambda resources: "".join(json.dumps(each, indent=2) + "\n" for each in resources).encode("utf-8-sig"),
        lambda resources: json.dumps([{"connectionProfiles": resources[:2]}, {"streams": resources[2:]}]).encode(
            "utf-16"
        ),
        lambda resources: json.dumps(resources * 2).encode(),
    ],
    ids=["yaml", "yaml from PowerShell", "json appended", "REST pages", "repeated"],
)
def test_each_form_that_gcloud_and_a_shell_give_is_imported_alike(run, written):
    resources = shop(includeObjects=tables_of("public", "on", "007", "null", "${x}", "größe"))
    Path("printed").write_bytes(written(resources))
    expected = run("import-datastream", "-", stdin=json.dumps(resources)).stdout
    assert run("import-datastream", "printed").stdout == expected
    assert "public.$${x}" in expected


def test_what_cannot_be_carried_over_is_named_and_no_chosen_column_is_widened(run):
    resources = shop(includeObjects=tables_of("public", "t", ("people\nx: y", "id*")), newOption=1)
    resources[2] |= {"customerManagedEncryptionKey": "k", "labels": {"a": "b"}}
    spanner = deepcopy(resources[2]) | {"name": f"{PARENT}/streams/erp"}
    spanner["sourceConfig"] = {"sourceConnectionProfile": f"{PARENT}/connectionProfiles/erp", "spannerSourceConfig": {}}
    others = [spanner, printed("connectionProfiles", "erp", {"spannerProfile": {}})]
    document, notes = imported(run, resources + others, "--location", "EU")
    [stream] = document["streams"]
    assert (list(document), stream["exclude"]) == (["connections", "streams"], ["public.people\nx: y"])
    assert (stream["target"]["location"], "source_options" in stream) == ("EU", False)
    for named in ("postgresqlColumns", "newOption", "customerManagedEncryptionKey", "labels", "spannerProfile"):
        assert re.search(f"Not carried over: .*{named}", notes), notes
    assert "streams/erp: It is left out" in notes
    assert "Nothing can be imported" in imported(run, [resources[1], *others], exits=2)[1]


def test_profiles_whose_ids_differ_in_punctuation_get_a_variable_each(run):
    document, _ = imported(run, [shop(name)[0] for name in ("1-a", "1_a")])
    assert [each["password"] for each in document["connections"]] == ["${_1_A_FROM_PASSWORD}", "${_1_A_FROM__PASSWORD}"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "has no stream"),
        ("NAME  STATE\nshop  RUNNING\n", "--format=json"),
        ('{"name": "projects/p/locations/l/streams/s",\n oops}', "line 2"),
        ("name: [hunter2\n", "neither JSON nor YAML"),
        ('{"name": "projects/p/locations/l/operations/o"}', "not a stream's"),
        (json.dumps({"streams": shop()[2:], "nextPageToken": "x"}), "one page"),
        (json.dumps(shop()[1:]), "connection-profiles describe projects/123456789"),
        ("".join(map(yaml.safe_dump, shop())), "put a line of ---"),
        (
            json.dumps([*shop(), shop()[1] | {"name": "projects/q/locations/l/connectionProfiles/shop-to"}]),
            "have one id",
        ),
        (json.dumps(shop(maxConcurrentBackfillTasks="many")), "maxConcurrentBackfillTasks: must be a whole number"),
        (json.dumps(shop(maxConcurrentBackfillTasks=99)), "maxConcurrentBackfillTasks: Input should be less"),
    ],
    ids=range(11),
)
def test_a_printout_that_cannot_be_imported_says_why(run, content, words):
    result = run("import-datastream", "-", stdin=content, exits=2)
    assert words in result.stderr and "hunter2" not in result.stderr
    assert result.stdout == ""
