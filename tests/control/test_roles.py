"""Every route, for each role and for nobody. What each needs is written out here, apart from the code."""

import re

import pytest

from tests.support.waiting import eventually

ROLES = ("anyone", "viewer", "operator", "admin")
LEAST_ROLE = {
    "anyone": "GET /healthz, GET /readyz, GET /setup, POST /setup, POST /session, POST /session/link",
    "viewer": """
        GET /metrics, GET /export, GET /alerts, GET /workers, GET /worker-pools,
        GET /connections, GET /connections/*, GET /streams, GET /streams/*, POST /streams/*/wait,
        GET /streams/*/dead-letters, GET /streams/*/events, GET /streams/*/history, GET /streams/*/leases,
        GET /streams/*/objects, GET /streams/*/objects/*, GET /streams/*/objects/*/backfill/chunks,
        GET /connection-types, GET /overview, GET /streams/*/summary, GET /streams/*/objects/*/destination/columns,
        GET /approvals, GET /approvals/*, GET /streams/*/verifications, GET /streams/*/verifications/*,
        GET /streams/*/verifications/*/differences,
        GET /session, DELETE /session, POST /session/password, GET /tokens, POST /tokens, DELETE /tokens/*""",
    "operator": """
        POST /apply, POST /connections, PUT /connections/*, PATCH /connections/*, DELETE /connections/*,
        POST /connections/*/test, POST /connections/*/discover, POST /connections/*/selftest,
        POST /streams, PUT /streams/*, PATCH /streams/*, DELETE /streams/*,
        POST /streams/*/validate, POST /streams/*/start, POST /streams/*/pause, POST /streams/*/resume,
        POST /streams/*/backfill/start, POST /streams/*/backfill/stop,
        POST /drafts/parse-url, POST /drafts/test-connection, POST /drafts/validate-stream, POST /drafts/name-tables,
        POST /streams/*/objects/*/destination/preview,
        GET /streams/*/dead-letters/*, POST /streams/*/dead-letters/retry, POST /streams/*/dead-letters/discard,
        POST /streams/*/recover, POST /streams/*/recovery-choices, POST /approvals/*/approve, POST /approvals/*/decline,
        POST /streams/*/verify, POST /streams/*/verifications/*/repair, POST /streams/*/verifications/*/cancel,
        POST /streams/*/objects/*/pause, POST /streams/*/objects/*/resume, POST /streams/*/objects/*/rebuild,
        PATCH /streams/*/objects/*, DELETE /streams/*/objects/*,
        POST /streams/*/objects/*/backfill/start, POST /streams/*/objects/*/backfill/stop""",
    "admin": """
        GET /users, POST /users, GET /users/*, PATCH /users/*, DELETE /users/*, GET /audit-log,
        POST /users/*/sign-in-link,
        GET /alert-channels, POST /alert-channels, GET /alert-channels/*, PATCH /alert-channels/*,
        DELETE /alert-channels/*, POST /alert-channels/*/test""",
}
EXPECTED = {route.strip(): role for role, routes in LEAST_ROLE.items() for route in routes.split(",")}


def routes(tailrace):
    paths = tailrace.http.get("/openapi.json").json()["paths"]
    found = {
        f"{method.upper()} {re.sub(r'{.*?}', '*', path.removeprefix('/api/v1'))}": (method, path, operation)
        for path, operations in paths.items()
        for method, operation in operations.items()
    }
    assert {route: operation["x-role"] for route, (*_, operation) in found.items()} == EXPECTED
    # Signing out comes last.
    return sorted(found.items(), key=lambda item: item[0] == "DELETE /session")


def walk(tailrace, client, role):
    eventually(lambda: tailrace.readiness()["status"] == "ok")
    for route, (method, path, _) in routes(tailrace):
        response = client.request(method, tailrace.url + re.sub(r"{.*?}", "absent", path))
        if ROLES.index(role) >= ROLES.index(EXPECTED[route]):
            assert response.status_code in (200, 204, 404, 422), f"{route}: {response.text}"
        else:
            refusal = (401, "unauthorized") if role == "anyone" else (403, "forbidden")
            assert (response.status_code, response.json()["code"]) == refusal, route


@pytest.mark.parametrize("role", ROLES[1:])
def test_a_token_opens_the_routes_of_its_role_and_no_others(tailrace, role):
    with tailrace.client(tailrace.token_for(role)) as client:
        walk(tailrace, client, role)


@pytest.mark.parametrize("role", ROLES[1:])
def test_a_session_opens_the_routes_of_its_role_and_no_others(tailrace, sign_in, role):
    walk(tailrace, sign_in(role), role)


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Authorization": "Bearer"},
        {"Authorization": "Basic {token}"},
        {"Authorization": "Bearer {token}x"},
        {"Cookie": "tailrace_session={token}"},
    ],
    ids=str,
)
def test_with_no_login_only_the_open_routes_answer(tailrace, headers):
    with tailrace.client(**{name: value.format(token=tailrace.token) for name, value in headers.items()}) as client:
        walk(tailrace, client, "anyone")
