"""What every route has in common: limits, lists, versions, and the form of errors."""

import socket
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest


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


@pytest.mark.parametrize("sort", ["name", "-name", "created_at", "-updated_at", "type"])
def test_pages_skip_and_double_nothing_while_the_list_changes(tailrace, source, name, sort):
    names = [f"{name}-{letter}" for letter in "cadbe"]
    for each in names:
        tailrace.call("POST", "/connections", {**source, "name": each})
    expected = {"-name": sorted(names)[::-1], "created_at": names, "-updated_at": names[::-1]}.get(sort, sorted(names))
    seen, cursor = [], {}
    while cursor.get("cursor", True):
        page = tailrace.call("GET", "/connections", q=name.upper(), sort=sort, limit=2, **cursor)
        assert page["total"] == 5 - len(seen) // 2
        seen += [item["name"] for item in page["items"]]
        tailrace.call("DELETE", f"/connections/{seen[-1]}")
        cursor = {"cursor": page["next"]}
    assert seen == expected


def test_filters_take_text_as_text(tailrace, stream, name):
    tailrace.call("POST", "/streams", stream)

    def names(path, **filters):
        return [item["name"] for item in tailrace.items(path, **filters)]

    assert names("/connections", q=name, type="bigquery") == [stream["destination"]]
    assert names("/streams", connection=stream["source"], state=["not_started", "paused"]) == [name]
    assert names("/streams", q=name, state="running") == names("/streams", q=f"{name[:-1]}_") == []
    assert names("/connections", q="%") == names("/connections", q="' OR 1=1 --") == []
    cursor = tailrace.call("GET", "/connections", limit=1)["next"]
    assert "cursor" in tailrace.refusal("GET", "/connections", cursor=cursor, sort="created_at")["detail"]


def test_an_update_that_would_lose_another_is_refused(tailrace, stream):
    tailrace.call("POST", "/streams", stream)
    for path, field in ((f"/streams/{stream['name']}", "include"), (f"/connections/{stream['source']}", "username")):
        read = tailrace.request("GET", path)
        etag = read.headers["ETag"]
        assert etag == read.json()["etag"]

        def edit(number, path=path, field=field, etag=etag):
            return tailrace.request(
                "PATCH", path, {field: [f"s.t{number}"] if field == "include" else f"u{number}"}, {"If-Match": etag}
            )

        with ThreadPoolExecutor(4) as pool:
            responses = sorted(pool.map(edit, range(4)), key=lambda response: response.status_code)
        assert [response.status_code for response in responses] == [200, 412, 412, 412]
        assert tailrace.call("GET", path) == responses[0].json()
        assert tailrace.request("DELETE", path, headers={"If-Match": etag}).json()["code"] == "version_changed"
        unchanged = tailrace.request("PATCH", path, {}, {"If-Match": f"W/{responses[0].headers['ETag']}"})
        assert unchanged.headers["ETag"] == responses[0].headers["ETag"]


def test_a_create_that_is_sent_again_with_its_key_creates_once(tailrace, stream, source, name):
    for kind, body in (("connections", source | {"name": name}), ("streams", stream)):
        key = {"Idempotency-Key": f"{kind}-{name}"}
        with ThreadPoolExecutor(3) as pool:
            responses = list(pool.map(partial(tailrace.request, "POST", f"/{kind}", body), [key] * 3))
        assert len({(each.status_code, each.text, each.headers["Location"]) for each in responses}) == 1
        assert tailrace.http.get(responses[0].headers["Location"]).json() == responses[0].json()
        assert (
            tailrace.request("POST", f"/{kind}", body | {"name": "other"}, key).json()["code"]
            == "idempotency_key_reused"
        )
        assert tailrace.refusal("POST", f"/{kind}", body)["code"] == "name_taken"


def test_put_creates_then_replaces(tailrace, stream):
    path = f"/streams/{stream['name']}"
    assert tailrace.request("PUT", path, stream, {"If-Match": "*"}).status_code == 412
    first, again = (tailrace.request("PUT", path, stream | {"exclude": ["a.b"]}) for _ in range(2))
    assert (first.status_code, again.status_code, again.json()) == (201, 200, first.json())
    assert tailrace.call("PUT", path, stream)["exclude"] == []
    assert tailrace.refusal("PUT", path, stream | {"name": "other"})["code"] == "field_is_fixed"


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"inclde": ["a.b"]}, "inclde: Unknown name. Did you mean include?"),
        ({"Exclude": None}, "Exclude: Unknown name. Did you mean exclude?"),
        ({"backfill": {"chunkRows": 5}}, "backfill.chunkRows: Unknown name. Did you mean chunk_rows?"),
        ({"target": {"dataset": "d", "tabel": None}}, "target.tabel: Unknown name. Did you mean table?"),
        (
            {"tables": {"a.b": {"exclude_column": []}}},
            "tables.a.b.exclude_column: Unknown name. Did you mean exclude_col",
        ),
        ({"alerts": {"zzz": 1}}, "alerts.zzz: Unknown name. Those known here are: lag_seconds, "),
    ],
    ids=lambda value: value.partition(":")[0] if isinstance(value, str) else "",
)
def test_an_unknown_field_is_refused_with_the_nearest_right_name(tailrace, stream, change, advice):
    assert tailrace.refusal("POST", "/streams", stream | change)["detail"].startswith(advice)
    tailrace.call("POST", "/streams", stream)
    assert tailrace.refusal("PATCH", f"/streams/{stream['name']}", change)["detail"].startswith(advice)


def test_a_misspelt_parameter_is_refused_and_changes_nothing(tailrace, source):
    assert "Did you mean dry_run?" in tailrace.refusal("POST", "/apply", {"connections": [source]}, dryrun=1)["detail"]
    assert tailrace.request("GET", f"/connections/{source['name']}").status_code == 404
    tailrace.call("POST", "/connections", source)
    assert "no body" in tailrace.refusal("DELETE", f"/connections/{source['name']}", {"dry_run": True})["detail"]
    assert tailrace.refusal("GET", "/connections/a%00b")["code"] == "invalid_request"


def test_a_body_past_the_limits_is_refused_before_the_rest_of_it_is_sent(tailrace):
    head = "POST /api/v1/session HTTP/1.1\r\nHost: tailrace\r\nContent-Type: application/json\r\n"
    piece = b"100001\r\n" + b" " * 0x100001 + b"\r\n"
    for start in (
        f"{head}Content-Length: {1 << 30}\r\n\r\n".encode(),
        f"{head}Transfer-Encoding: chunked\r\n\r\n".encode() + piece,
    ):
        with socket.create_connection(("127.0.0.1", tailrace.port), timeout=30) as connection:
            connection.sendall(start)
            assert connection.recv(12) == b"HTTP/1.1 413"


def test_nesting_is_counted_outside_strings_only(tailrace, source):
    def nested(depth):
        return {"a": nested(depth - 1)} if depth else 1

    path = f"/connections/{source['name']}"
    tailrace.call("POST", "/connections", source | {"username": "\\", "password": '\\"' + "[{" * 100})
    assert [tailrace.request("PATCH", path, nested(depth)).status_code for depth in (32, 33)] == [422, 400]
