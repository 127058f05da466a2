"""Google's API has the native one's tokens, roles and audit log, and keeps secrets as well."""

import json
import re

import pytest
from google.auth.exceptions import RefreshError

from tailrace.api.datastream.app import RESOURCES
from tests.datastream_api import samples
from tests.datastream_api.support import PARENT, Rest, official_client, profile_for, reason_of

ROUTES = [(*route.methods, route.path) for resource in RESOURCES for route in resource.router.routes]


def test_each_of_googles_routes_opens_to_its_role_and_no_lower(tailrace):
    callers = {role: Rest(tailrace, tailrace.token_for(role)) for role in ("viewer", "operator")}
    assert len(ROUTES) == 32
    for method, template in ROUTES:
        path = re.sub(r"{.*?}", "absent", template).removeprefix("/")
        stranger = Rest(tailrace, "wrong").request(method, path)
        assert (stranger.json()["error"]["status"], stranger.headers["WWW-Authenticate"]) == (
            "UNAUTHENTICATED",
            "Bearer",
        )
        is_reading = method == "GET" or path.endswith(":lookup")
        assert (callers["viewer"].request(method, path).status_code == 403) != is_reading, template
        assert callers["operator"].request(method, path).status_code in (200, 400, 404), template
    with official_client(tailrace, "wrong") as client, pytest.raises(RefreshError):
        client.list_streams(parent=PARENT)


def test_only_an_admin_names_a_secret_through_googles_api_or_touches_such_a_profile(rest, tailrace, name):
    operator, named = Rest(tailrace, tailrace.token_for("operator")), samples.PROFILES["mysql-least"]
    made = rest.create("connectionProfiles", name, named)
    # Even if these were allowed, none would reach a worker, which would look for the secret at Google.
    for *request, params in (
        ("POST", "connectionProfiles", named, {"connectionProfileId": f"{name}-2", "force": True}),
        ("POST", "connectionProfiles:discover", {"connectionProfile": named, "postgresqlRdbms": {}}, {}),
        ("PATCH", made, {"labels": {"a": "b"}}, {"updateMask": "labels"}),
        ("DELETE", made, None, {}),
    ):
        error = operator.refusal(*request, **params)
        assert (error["status"], reason_of(error)) == ("PERMISSION_DENIED", "ADMIN_ONLY")
    assert tailrace.call("GET", "/audit-log", limit=1)["items"][0]["outcome"] == "denied"


@pytest.mark.slow
def test_with_no_emulator_an_empty_profile_is_the_workers_identity_which_only_an_admin_arranges(own_tailrace):
    server = own_tailrace()
    for key in ("bigquery", "gcs"):
        # With force, so that no worker looks for that identity.
        request = ("POST", "connectionProfiles", samples.PROFILES[key])
        error = Rest(server, server.token_for("operator")).refusal(*request, connectionProfileId=key, force=True)
        assert "the workers' own Google identity" in error["message"]
        Rest(server).create("connectionProfiles", key, samples.PROFILES[key])
        assert server.call("GET", f"/connections/{key}")["emulator"] is None


def test_a_change_is_audited_under_its_caller_once_its_validation_has_passed(tailrace, rig):
    def entries():
        found = tailrace.call("GET", "/audit-log", limit=2)["items"]
        assert {(each["action"], each["token"]) for each in found} == {("create_connection_profile", "operator")}
        return [" ".join(each["details"]) for each in reversed(found)]

    operator = Rest(tailrace, tailrace.token_for("operator"))
    operator.create("connectionProfiles", rig.name, profile_for(rig), force=False)
    asked, done = entries()
    assert (asked.endswith("first validates it."), "Created" in asked) == (True, False)
    assert done == f"Created connection {rig.name}."
    operator.create("connectionProfiles", f"{rig.name}-2", profile_for(rig))
    assert entries()[1].endswith("Validation was skipped.")


def test_no_secret_is_in_a_reply_an_operation_the_control_database_or_the_log(rest, tailrace, name):
    replies = []
    for key in ("postgresql", "mysql"):
        for params in ({"validateOnly": True}, {"force": True}):
            request = ("POST", "connectionProfiles", samples.PROFILES[key])
            replies.append(rest.operate(*request, connectionProfileId=f"{name}-{key}", **params))
    assert ["error" in each for each in replies] == [True, False] * 2
    replies += [rest.call("GET", "connectionProfiles", pageSize=1000), rest.call("GET", "operations")]
    stored = b"".join(file.read_bytes() for file in (*tailrace.data_dir.glob("control.db*"), tailrace.log_path))
    for secret in (*samples.SECRETS[:2], samples.KEY.splitlines()[1]):
        assert secret not in json.dumps(replies) and secret.encode() not in stored
