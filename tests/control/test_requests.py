"""What every route has in common: the token, limits, and the form of errors."""

import re

import httpx
import pytest


@pytest.mark.parametrize("authorization", [None, "Bearer", "Bearer wrong", "Basic {token}", "Bearer {token}x"])
def test_every_route_needs_the_token(tailrace, authorization):
    headers = {"Authorization": authorization.format(token=tailrace.token)} if authorization else {}
    with httpx.Client(base_url=tailrace.url, headers=headers, trust_env=False) as stranger:
        paths = stranger.get("/openapi.json").json()["paths"]
        assert stranger.get("/healthz").is_success
        routes = [(method, path) for path in paths.keys() - {"/healthz"} for method in paths[path]]
        assert len(routes) > 20
        for method, path in routes:
            response = stranger.request(method, re.sub(r"\{.*?\}", "x", path))
            assert (response.status_code, response.json()["code"]) == (401, "unauthorized"), path


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        (b"", 422, "invalid_request"),
        (b"[]", 422, "invalid_request"),
        (b'{"name": ', 400, "invalid_json"),
        (b'{"name": "\xff"}', 400, "invalid_json"),
        (b"[" * 100_000, 400, "invalid_json"),
        (
            b'{"name": "\\ud800", "type": "postgresql", "\\ud800": 1, "include": ["\\ud800.\\u0000"]}',
            422,
            "invalid_request",
        ),
        (b'{"name": NaN, "type": [], "backfill": {"chunk_rows": 1e999}}', 422, "invalid_request"),
        (b" " * (2 << 20), 413, "body_too_large"),
    ],
    ids=["empty", "array", "cut off", "not UTF-8", "deep", "half a character", "not numbers", "large"],
)
def test_a_bad_body_gets_a_problem_document(tailrace, body, status, code):
    for path in ("/api/v1/connections", "/api/v1/streams"):
        response = tailrace.http.post(path, content=body, headers={"Content-Type": "application/json"})
        problem = response.json()
        assert response.headers["Content-Type"] == "application/problem+json"
        assert (response.status_code, problem["status"], problem["code"]) == (status, status, code)
        assert problem["detail"] and problem["fix"]


@pytest.mark.parametrize(
    ("method", "path", "code"),
    [
        ("GET", "/nothing", "not_found"),
        ("PUT", "/streams", "method_not_allowed"),
        ("GET", "/connections/absent", "connection_not_found"),
        ("POST", "/connections/absent/test", "connection_not_found"),
        ("POST", "/streams/absent/wait", "stream_not_found"),
        ("DELETE", "/streams/absent", "stream_not_found"),
        ("GET", "/streams/absent/objects", "stream_not_found"),
    ],
)
def test_what_does_not_exist_is_named(tailrace, method, path, code):
    assert tailrace.refusal(method, path)["code"] == code


def test_lists_come_in_pages(tailrace, source, name):
    for number in range(5):
        tailrace.call("POST", "/connections", {**source, "name": f"{name}{number}"})
    everything = tailrace.call("GET", "/connections")
    pages = [tailrace.call("GET", "/connections", limit=2)]
    while pages[-1]["next"]:
        pages.append(tailrace.call("GET", "/connections", limit=2, cursor=pages[-1]["next"]))
    assert len(pages) >= 3
    assert [item for page in pages for item in page["items"]] == everything["items"]
    assert "cursor" in tailrace.refusal("GET", "/connections", cursor="?")["detail"]
