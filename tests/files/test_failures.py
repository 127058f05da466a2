"""Kills, outages and places that cannot be written."""

from collections import defaultdict

import pytest

from tests.support import history
from tests.support.server import MERGING_FAILPOINTS
from tests.support.storage import StorageEmulator
from tests.support.waiting import eventually


def assert_replays_keep_their_uuid(events):
    """Returns how many came again."""
    uuids, copies = defaultdict(set), defaultdict(list)
    for event in events:
        uuids[repr([event["sort_keys"], event["payload"]["id"]])].add(event["uuid"])
        copies[event["uuid"]].append(event["payload"]["id"])
    assert {len(each) for each in uuids.values()} == {len(set(each)) for each in copies.values()} == {1}
    return len(events) - len(copies)


@pytest.mark.slow
@pytest.mark.parametrize(("place", "format"), [("folder", "avro"), ("bucket", "json"), ("folder", "parquet")])
def test_a_replay_of_the_files_is_the_source_after_a_kill_at_every_failpoint(
    request, files_rig, own_tailrace, place, format, pause
):
    storage = request.getfixturevalue("storage") if place == "bucket" else None
    rig = files_rig(tailrace=own_tailrace(lease_seconds=3), storage=storage, format=format, rotation_seconds=0.3)
    rig.sql(history.TABLES)
    with rig.traffic(*history.TRAFFIC, pause=pause):
        with rig.tailrace.killing_at_every_failpoint([*MERGING_FAILPOINTS, "after_upload"]):
            rig.start(include=["public.t"], backfill={"chunk_rows": 100})
        rig.wait()
    rig.assert_equal()
    assert assert_replays_keep_their_uuid(rig.destination.events()) > 0


def test_events_that_were_stored_and_not_checkpointed_come_again_with_their_uuids(files_rig, storage):
    rig = files_rig(storage=storage)
    app = rig.application()
    app.create("t", key=None)
    app.insert("t", 1, 1, 1)
    app.create("keyed")
    rig.tailrace.kill_at("chunk_before_finish")
    rig.run()
    rig.tailrace.kill_at("after_upload")
    app.insert("keyed", 1, 2)
    rig.assert_equal()
    assert assert_replays_keep_their_uuid(rig.destination.events("keyed")) == 2
    uuids = [event["uuid"] for event in rig.destination.events()]
    assert (len(uuids), len(set(uuids))) == (6, 3)


def test_a_file_that_is_cut_short_by_a_kill_never_appears(rig, files):
    app = rig.application()
    app.create("t", 3)
    with rig.tailrace.holding("during_upload"):
        rig.start()
        pid = rig.tailrace.reached("during_upload")
        assert not files.files()
        rig.tailrace.kill(pid)
    rig.assert_equal()
    assert len(files.files()) == 1


def test_the_checkpoint_waits_for_the_upload_and_an_outage_loses_nothing(files_rig, cleanup, tmp_path_factory):
    storage = cleanup.enter_context(StorageEmulator(tmp_path_factory.mktemp("storage")))
    rig = files_rig(storage=storage, rotation_seconds=0)
    app = rig.application()
    app.create("t", 3)
    rig.run()
    storage.stop()
    app.insert("t", 4)
    committed = rig.value("SELECT pg_current_wal_lsn()::text")
    eventually(rig.stream, lambda stream: "Cloud Storage cannot be reached" in (stream["holdup"] or ""))
    assert rig.wait_refusal(timeout=1)["code"] == "wait_timed_out"
    assert rig.slot(f"confirmed_flush_lsn < '{committed}'")
    storage.start()
    rig.assert_equal()


def test_a_folder_that_has_gone_is_not_made_again_and_the_stream_holds_its_place(rig, files):
    app = rig.application()
    app.create("t", 3)
    rig.run()
    moved = files.folder.rename(files.folder.with_name("unmounted"))
    app.insert("t", 4)
    assert rig.trouble() == {None: "destination_missing"}
    assert not files.folder.exists()
    moved.rename(files.folder)
    rig.post("resume")
    rig.assert_equal()


def test_a_files_connection_says_what_is_wrong_with_it(tailrace, storage, tmp_path):
    def problems(**fields):
        report = tailrace.call("POST", "/drafts/test-connection", {"name": "draft", "type": "files", **fields})
        return [problem["code"] for problem in report["problems"]]

    def refusal(token=None, **fields):
        return tailrace.client(token or tailrace.token).post(
            "/connections", json={"name": "f", "type": "files", **fields}
        )

    assert problems(folder=str(tmp_path)) == problems(bucket=storage.new_bucket(), emulator=storage.address) == []
    assert problems(folder=str(tmp_path / "none")) == ["destination_missing"]
    assert problems(bucket="none", emulator=storage.address) == ["destination_missing"]
    for fields, words in [
        ({}, "either bucket or folder"),
        ({"bucket": "gs://lake"}, "no gs://"),
        ({"folder": "lake"}, "absolute"),
        ({"folder": "/srv", "root_path": "a/../../etc"}, "no . or .."),
        ({"folder": "/srv", "defaults": {"path": "../etc"}}, "no . or .."),
    ]:
        assert words in refusal(**fields).json()["detail"]
    assert refusal(tailrace.token_for("operator"), folder=str(tmp_path)).json()["code"] == "admin_only"
