import pytest


def test_a_connection_is_created_changed_and_deleted(tailrace, source):
    path = f"/connections/{source['name']}"
    response = tailrace.request("POST", "/connections", source)
    created = response.json()
    assert (response.status_code, created["database"], created["has_secrets"]) == (201, "shop", True)
    assert tailrace.call("GET", path) == created
    assert tailrace.refusal("POST", "/connections", source)["code"] == "name_taken"

    changed = tailrace.call("PATCH", path, {"database": "other"})
    assert (changed["database"], changed["username"], changed["has_secrets"]) == ("other", "u", True)
    assert not tailrace.call("PATCH", path, {"password": None})["has_secrets"]
    assert tailrace.refusal("PATCH", path, {"type": "bigquery"})["code"] == "field_is_fixed"

    assert tailrace.request("DELETE", path).status_code == 204
    assert tailrace.request("GET", path).status_code == 404


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"port": 0}, "port"),
        ({"name": "a/b"}, "name"),
        ({"type": "db2"}, "type"),
        ({"host": "a\0b"}, "host"),
        ({"pasword": "x"}, "pasword"),
        ({"database": None}, "database"),
    ],
)
def test_a_wrong_field_is_named(tailrace, source, change, named):
    assert tailrace.refusal("POST", "/connections", source | change)["detail"].startswith(f"{named}:")


def test_secrets_are_in_no_reply_log_or_file(tailrace, source, name):
    secret, path = source["password"], f"/connections/{source['name']}"
    key = {"type": "service_account", "private_key": secret}
    warehouse = {"name": name, "type": "bigquery", "project_id": "p", "credentials_json": key}
    responses = [
        tailrace.request("POST", "/connections", body)
        for body in (
            source,
            warehouse,
            source | {"port": secret},
            source | {"password": [secret]},
            source | {"password": f"{secret}\0"},
            warehouse | {"credentials_json": secret},
            warehouse | {"credentials_file": "key.json"},
        )
    ]
    assert [response.status_code for response in responses] == [201, 201, 422, 422, 422, 422, 422]
    responses += [
        tailrace.request("GET", "/connections"),
        tailrace.request("PATCH", path, {"username": "v"}),
        tailrace.request("PATCH", path, {"port": -1}),
        tailrace.request("POST", f"{path}/test"),
        tailrace.request("POST", f"{path}/discover"),
    ]
    assert not [response.text for response in responses if secret in response.text]
    stored = b"".join(file.read_bytes() for file in (tailrace.log_path, *tailrace.data_dir.glob("*.*")))
    assert source["name"].encode() in stored
    assert secret.encode() not in stored


def test_a_connection_in_use_cannot_be_deleted(tailrace, stream):
    tailrace.call("POST", "/streams", stream)
    refusal = tailrace.refusal("DELETE", f"/connections/{stream['source']}")
    assert (refusal["code"], stream["name"] in refusal["detail"]) == ("connection_in_use", True)


def test_ends_that_cannot_be_reached_are_both_reported(tailrace, stream):
    tailrace.call("POST", "/streams", stream)
    report = tailrace.call("POST", f"/streams/{stream['name']}/validate")
    assert [problem["code"] for problem in report["problems"]] == ["source_unavailable", "destination_unavailable"]
