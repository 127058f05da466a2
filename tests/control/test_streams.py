import pytest

from tests.support.waiting import eventually

TABLE = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1);"


def test_a_stream_is_created_patched_and_deleted(tailrace, stream):
    path = f"/streams/{stream['name']}"
    created = tailrace.call("POST", "/streams", stream)
    assert (created["state"], created["include"], created["checkpoint"]) == ("not_started", ["*.*"], None)
    assert created in tailrace.call("GET", "/streams")["items"]
    assert tailrace.call("GET", f"{path}/objects") == {"items": [], "next": None, "total": 0}

    changed = tailrace.call("PATCH", path, {"backfill": {"chunk_rows": 1}, "target": {"table": "{table}"}})
    assert changed["backfill"] == created["backfill"] | {"chunk_rows": 1}
    assert changed["target"] == created["target"] | {"table": "{table}"}
    assert tailrace.refusal("PATCH", path, {"backfill": {"chunk_rows": 0}})["code"] == "invalid_request"
    assert tailrace.call("GET", path) == changed

    for action in ("pause", "resume", "wait"):
        assert tailrace.refusal("POST", f"{path}/{action}")["code"] == "stream_not_started"
    assert tailrace.request("DELETE", path).status_code == 204
    assert tailrace.request("GET", path).status_code == 404


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"source": "absent"}, "source"),
        ({"include": ["orders"]}, "include.0"),
        ({"exclude": ["public.cards,public.tmp"]}, "exclude.0"),
        ({"exclude": ["public.tmp - public.cards"]}, "exclude.0"),
        ({"include": []}, "include"),
        ({"target": {}}, "target.dataset"),
        ({"target": {"dataset": "a`b"}}, "target.dataset"),
        ({"target": {"dataset": "d", "table": "{name}"}}, "target.table"),
        ({"backfill": {"method": "fast"}}, "backfill.method"),
        ({"source_options": {"slot": "mine"}}, "source_options"),
    ],
)
def test_a_wrong_field_is_named(tailrace, stream, change, named):
    assert tailrace.refusal("POST", "/streams", stream | change)["detail"].startswith(f"{named}:")


def test_ends_cannot_be_swapped(tailrace, stream):
    swapped = stream | {"source": stream["destination"], "destination": stream["source"]}
    assert tailrace.refusal("POST", "/streams", swapped)["code"] == "wrong_connection_type"


def test_a_stream_runs_pauses_and_resumes(rig):
    rig.sql(TABLE)
    assert rig.start()["state"] == rig.post("start")["state"] == "running"
    rig.wait()
    assert rig.post("pause")["state"] == "draining"
    rig.until_state("paused")
    rig.sql("UPDATE t SET n = 2")
    assert rig.wait_refusal()["code"] == "stream_paused"
    assert rig.query("SELECT n FROM {dataset}.t") == [(1,)]
    assert rig.post("resume")["state"] == "running"
    rig.assert_equal()
    assert rig.stream()["checkpoint"]["lag_seconds"] >= 0


def test_what_the_checkpoint_depends_on_is_fixed_once_started(rig):
    rig.sql(TABLE)
    rig.run()
    for path, patch in (
        (rig.path, {"target": {"dataset": "other"}}),
        (rig.path, {"source_options": {"publication": "other"}}),
        (rig.source_path, {"database": "other"}),
    ):
        assert rig.tailrace.refusal("PATCH", path, patch)["code"] == "field_is_fixed"


def test_wait_says_what_is_behind(rig):
    rig.sql(TABLE)
    rig.run()
    rig.faults(throttle=10_000)
    rig.sql("UPDATE t SET n = 2")
    eventually(lambda: rig.stream()["holdup"])
    refusal = rig.wait_refusal(timeout=0.2)
    assert (refusal["code"], "RESOURCE_EXHAUSTED" in refusal["detail"]) == ("wait_timed_out", True)


def test_a_new_password_brings_a_locked_out_stream_back(rig):
    rig.sql(TABLE)
    rig.run()
    with rig.paused():
        rig.sql(f"ALTER ROLE {rig.name} PASSWORD 'changed'; UPDATE t SET n = 2")
    assert rig.trouble() == {None: "source_refused"}
    rig.tailrace.call("PATCH", rig.source_path, {"password": "changed"})
    rig.post("resume")
    rig.assert_equal()


def test_deletion_goes_on_until_the_source_can_be_cleaned_up(rig):
    rig.sql(TABLE)
    rig.run()
    rig.admin.execute(f"ALTER ROLE {rig.name} NOLOGIN")
    response = rig.tailrace.request("DELETE", rig.path)
    assert (response.status_code, response.json()["deleting"]) == (202, True)
    rig.admin.execute(f"ALTER ROLE {rig.name} LOGIN")
    eventually(lambda: rig.tailrace.request("GET", rig.path).status_code == 404)
    assert rig.slot("slot_name") is None
