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


def test_secrets_are_in_no_reply_log_or_file(tailrace, source, name, stored_bytes):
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
    stored = stored_bytes()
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


TUNNEL = {"host": "127.0.0.1", "username": "u", "password": "of the tunnel"}


@pytest.mark.parametrize(
    "change",
    [
        {"host": "localhost"},
        {"port": 1},
        {"worker_pool": "elsewhere"},
        {"ssl_mode": "disable"},
        {"tunnel": None},
        {"tunnel": {"port": 2}},
    ],
    ids=str,
)
def test_another_server_never_gets_the_stored_secrets_unless_they_are_given_again(tailrace, source, change):
    path = f"/connections/{source['name']}"
    created = tailrace.call("POST", "/connections", source | {"tunnel": TUNNEL})
    public = {name: value for name, value in source.items() if name != "password"}
    tunnel = change.get("tunnel", {}) is not None and {"host": "127.0.0.1", "username": "u", **change.get("tunnel", {})}
    whole = public | change | {"tunnel": tunnel or None}
    for method, route, body in (
        ("PATCH", path, change),
        ("PUT", path, whole),
        ("POST", "/apply", {"connections": [whole]}),
    ):
        refusal = tailrace.refusal(method, route, body)
        assert (refusal["code"], "password" in refusal["detail"]) == ("secrets_needed_again", True)
    assert tailrace.call("GET", path) == created
    again = {"password": source["password"], "tunnel": (tunnel and tunnel | {"password": None}) or None}
    assert tailrace.call("PATCH", path, change | again)["secrets"] == ["password"]


def test_a_named_secret_does_not_follow_to_another_server_either(tailrace, source):
    path, reference = f"/connections/{source['name']}", {"password_from": {"env": "SHOP_PASSWORD"}}
    tailrace.call("POST", "/connections", source | {"password": None} | reference)
    assert tailrace.refusal("PATCH", path, {"host": "localhost"})["code"] == "secrets_needed_again"
    assert tailrace.call("PATCH", path, {"host": "localhost"} | reference)["host"] == "localhost"


@pytest.mark.parametrize(
    "fields",
    [
        {"password": None, "password_from": {"env": "HOME"}},
        {"password": None, "password_from": {"file": "/etc/tailrace/password"}},
        {"password": None, "password_from": {"secret_manager": "projects/p/secrets/s"}},
        {"host": "/var/run/postgresql"},
        {"type": "bigquery", "project_id": "p", "credentials_file": "/etc/tailrace/key.json"},
        {"type": "bigquery", "project_id": "p"},
    ],
    ids=["variable", "file", "Secret Manager", "socket", "key file", "own identity"],
)
def test_only_an_admin_lends_a_connection_what_the_workers_have(tailrace, source, fields):
    body = ({"name": source["name"]} if "type" in fields else source) | fields
    path, edit = f"/connections/{source['name']}", {"project_id" if "type" in fields else "username": "other"}
    with tailrace.client(tailrace.token_for("operator")) as operator:
        attempts = [
            operator.post("/connections", json=body),
            operator.put(path, json=body),
            operator.post("/apply", json={"connections": [body]}),
        ]
        tailrace.call("POST", "/connections", body)
        own = {"credentials_file": None, "emulator": {"rest": "localhost:1", "grpc": "localhost:1"}}
        own = own if "type" in fields else {"password_from": None, "host": "localhost", "password": "mine"}
        attempts += [operator.patch(path, json=edit), operator.patch(path, json=own), operator.delete(path)]
        assert {(response.status_code, response.json()["code"]) for response in attempts} == {(403, "admin_only")}
        assert operator.put(path, json=body).status_code == 200


def test_taking_a_key_away_does_not_give_an_operator_the_workers_identity(tailrace, name):
    body = {"name": name, "type": "bigquery", "project_id": "p", "credentials_json": {"type": "service_account"}}
    with tailrace.client(tailrace.token_for("operator")) as operator:
        assert operator.post("/connections", json=body).status_code == 201
        assert operator.patch(f"/connections/{name}", json={"credentials_json": None}).json()["code"] == "admin_only"


@pytest.mark.parametrize(
    "key",
    [
        {"type": "external_account", "credential_source": {"file": "/etc/tailrace/token"}},
        {"type": "authorized_user"},
        {"type": "service_account", "token_uri": "http://127.0.0.1:1/token"},
        {"type": "service_account", "universe_domain": "localhost"},
    ],
    ids=["external", "user", "token address", "universe"],
)
def test_inline_credentials_must_be_a_service_accounts_key_from_google(tailrace, name, key):
    body = {"name": name, "type": "bigquery", "project_id": "p", "credentials_json": key}
    assert tailrace.refusal("POST", "/connections", body)["detail"].startswith("credentials_json: must be")


def test_a_link_local_host_is_not_stored(tailrace, source):
    for change in ({"host": "169.254.0.1"}, {"tunnel": TUNNEL | {"host": "fe80::1"}}):
        assert tailrace.refusal("POST", "/connections", source | change)["code"] == "address_denied"
    assert tailrace.refusal("POST", "/connections", source | {"host": "db,169.254.0.1"})["detail"].startswith("host:")
