"""Passwords that a worker fetches. Secret Manager is stood in for by a server on loopback."""

import base64
import json
import time

import pytest

from tests.support.listener import Listener
from tests.support.waiting import eventually

SECRET = "projects/p/secrets/shop"


def problems_with(rig, **reference):
    cleared = dict.fromkeys(("env", "file", "secret_manager"))
    rig.tailrace.call("PATCH", rig.source_path, {"password": None, "password_from": cleared | reference})
    report = rig.tailrace.call("POST", f"{rig.source_path}/test")
    return [problem["code"] for problem in report["problems"] if problem["severity"] == "error"]


def test_a_password_in_a_file_is_read_anew_by_each_task(rig, tmp_path):
    path = tmp_path / "password"
    assert problems_with(rig, file=str(path)) == problems_with(rig, env="NOT_SET_ANYWHERE") == ["secret_unreadable"]
    path.write_text("an old one\n")
    assert problems_with(rig, file=str(path)) == ["source_refused"]
    path.write_text(f"{rig.password}\n")
    assert problems_with(rig, file=str(path)) == []


@pytest.mark.slow
def test_a_password_comes_from_secret_manager_by_the_workers_identity(
    new_rig, own_tailrace, cleanup, tmp_path, monkeypatch
):
    def answer(request):
        if (
            request.headers["Authorization"] == "Bearer granted"
            and request.path == f"/v1/{SECRET}/versions/latest:access"
        ):
            return 200, {"payload": {"data": base64.b64encode(rig.password.encode()).decode()}}
        return (503 if "busy" in request.path else 403), {}

    google = cleanup.enter_context(Listener(answer))
    # A token that is still good, so that Google's library asks Google for nothing.
    identity = {"type": "authorized_user", "token": "granted", "expiry": "2999-01-01T00:00:00Z"}
    (tmp_path / "key.json").write_text(
        json.dumps(identity | dict.fromkeys(("client_id", "client_secret", "refresh_token"), "x"))
    )
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "p")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "key.json"))
    rig = new_rig(tailrace=own_tailrace(secret_manager_url=f"http://{google.address}"))
    rig.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")

    assert problems_with(rig, secret_manager=f"{SECRET}/versions/2") == ["secret_unreadable"]
    assert problems_with(rig, secret_manager="projects/p/secrets/busy") == ["secret_unavailable"]
    assert problems_with(rig, secret_manager=SECRET) == []
    rig.run(backfill={"auto": False})

    google.answer = lambda _: (503, {})
    began = time.monotonic()
    rig.backfill("t")
    eventually(lambda: rig.stream()["totals"]["errors"] >= 3)
    assert (rig.object("t")["backfill"]["error"]["code"], rig.events(kind="failed")) == ("secret_unavailable", [])
    assert time.monotonic() - began >= 1.5, "two back-offs take that long"
    google.answer = answer
    rig.assert_equal()
    assert not rig.tailrace.call("GET", rig.source_path)["has_secrets"]
