"""Documents, by backfill and by log."""

import json
import uuid
from datetime import datetime

import bson
import pytest
from bson import Binary, DatetimeMS, Decimal128, MaxKey, MinKey, ObjectId, Timestamp
from bson.raw_bson import RawBSONDocument

from tests.mongodb.test_decoding import raw, text

slow = pytest.mark.slow
MIXED_IDS = [MinKey(), None, -1, 2.5, 2**40, "", "7", "B", "a", "c", {"a": 1}, b"x", Binary.from_uuid(uuid.UUID(int=1))]
MIXED_IDS += [ObjectId(b"x" * 12), ObjectId(), True, datetime(2020, 1, 1), Timestamp(5, 5), MaxKey()]


def test_chunks_cover_ids_of_every_type(rig):
    kinds = {
        "plain": {},
        "caseless": {"collation": {"locale": "en", "strength": 2}},
        "clustered": {"clusteredIndex": {"key": {"_id": 1}, "unique": True}},
    }
    for name, options in kinds.items():
        rig.collection(name, ({"_id": key, "n": 1} for key in MIXED_IDS), **options)
    rig.run(backfill={"chunk_rows": 5})
    rig.assert_equal()
    assert [sum(chunk["rows"] for chunk in rig.chunks(name)) for name in kinds] == [len(MIXED_IDS)] * 3
    assert len(rig.chunks("plain")) == 4
    for name in kinds:
        rig.db[name].update_many({}, {"$inc": {"n": 1}})
        rig.db[name].delete_many({"_id": {"$in": MIXED_IDS[::3]}})
    rig.assert_equal()


@slow
def test_large_chunks_are_cut_by_a_sample_and_cover_each_document_once(rig):
    keys = [*MIXED_IDS, *range(10, 4000), *(f"{'Kk'[key % 2]}{key}" for key in range(4000))]
    rig.collection("t", ({"_id": key} for key in keys), collation={"locale": "en", "strength": 2})
    rig.run(backfill={"chunk_rows": 2000})
    rig.assert_equal()
    sizes = [chunk["rows"] for chunk in rig.chunks("t")]
    assert (len(sizes), sum(sizes)) == (4, len(keys))
    assert sizes[:3] != [2000] * 3


@slow
def test_an_id_that_is_stored_anew_as_an_equal_number_stays_one_row(rig):
    collection = rig.collection("t", [{"_id": 1}, {"_id": {"a": 2}}])
    rig.run()
    collection.replace_one({"_id": 1}, {"_id": 1.0})
    collection.replace_one({"_id": {"a": 2}}, {"_id": {"a": Decimal128("2.0")}})
    rig.wait()
    assert rig.rows("_id") == [("1",), ('{"a":2}',)]
    collection.delete_many({})
    rig.assert_equal()


@slow
def test_far_dates_stray_bytes_and_uuids_do_not_stop_a_cursor(rig):
    def write(first):
        rig.db.t.insert_one({"_id": first, "at": DatetimeMS(8_640 * 10**12), "u": Binary.from_uuid(known)})
        rig.db.t.insert_one(
            RawBSONDocument(raw(b"\x10_id\0" + bytes([first + 1, 0, 0, 0]), b"\x02u\0" + text(b"\xe9")))
        )

    known = uuid.uuid4()
    rig.add_column("t", "at", "timestamp")
    rig.add_column("t", "u", "string")
    write(1)
    rig.run()
    write(3)
    rig.wait()
    rows = rig.query("SELECT data, `at`, u, _tailrace.unconverted FROM {dataset}.t ORDER BY id")
    far = {"$date": {"$numberLong": "8640000000000000"}}
    for (data, at, u, unconverted), (no_data, _, no_text, kept) in (rows[:2], rows[2:]):
        assert (data["at"], at, u, json.loads(unconverted["at"])) == (far, None, str(known), far)
        assert (no_data, no_text, json.loads(kept["data"])["u"], kept["u"]) == (None, None, "\udce9", '"\\udce9"')


@slow
def test_an_event_of_over_sixteen_megabytes_arrives_whole(new_rig, mongodb_images):
    rig = new_rig(server=mongodb_images)
    collection = rig.collection("t", ({"_id": key, "big": "a" * 9_000_000} for key in (1, 2)))
    rig.run(source_options=rig.source_options(deleted_documents=True))
    with rig.paused():
        collection.insert_one({"_id": 3})
        collection.update_many({"_id": {"$lt": 3}}, {"$set": {"big": "b" * 9_000_000}})
        collection.insert_one({"_id": 4})
    rig.assert_equal()
    assert rig.object("t")["changes"] == 4


@slow
def test_an_update_of_a_document_that_is_gone_writes_no_empty_row(rig):
    for name in ("t", "events"):
        rig.collection(name, ({"_id": key, "n": key} for key in (1, 2)))
    rig.run(tables={rig.full_name("events"): {"target": {"write_mode": "append"}}})
    with rig.paused():
        for name in ("t", "events"):
            rig.db[name].insert_one({"_id": 3, "n": 3})
            rig.db[name].update_many({}, {"$inc": {"n": 10}})
        # So many that the delete is in another batch than the update.
        rig.db.t.insert_many({"_id": key} for key in range(10, 6000))
        for name in ("t", "events"):
            rig.db[name].delete_one({"_id": 1})
    rig.assert_equal("t")
    assert rig.object("t")["changes"] == 5990 + 3
    updates = rig.query("SELECT id, n, _tailrace.unsent FROM {dataset}.events WHERE _tailrace.op = 'update' ORDER BY 1")
    assert [(key, n, unsent["data"]) for key, n, unsent in updates] == [
        (1, None, "missing"),
        (2, 12, "looked_up"),
        (3, 13, "looked_up"),
    ]


@slow
def test_deletes_carry_their_documents_if_asked_to(new_rig, mongodb_images):
    rig = new_rig(server=mongodb_images)
    rig.collection("t", [{"_id": 1, "n": 5}])
    rig.run(target=rig.target(write_mode="append"), source_options=rig.source_options(deleted_documents=True))
    rig.db.t.delete_one({})
    rig.wait()
    assert rig.rows("_tailrace.op, id, n") == [("delete", 1, 5), ("read", 1, 5)]


@slow
def test_a_delete_carries_its_document_from_the_moment_that_images_are_turned_on(rig):
    rig.collection("t", [{"_id": 1, "n": 5}])
    rig.run(target=rig.target(write_mode="append"), source_options=rig.source_options(deleted_documents=True))
    rig.db.command("collMod", "t", changeStreamPreAndPostImages={"enabled": True})
    rig.db.t.delete_one({})
    rig.wait()
    assert rig.rows("_tailrace.op, id, n") == [("delete", 1, 5), ("read", 1, 5)]


@slow
def test_the_largest_document_that_there_can_be_does_not_stop_the_stream(new_rig, mongodb_images):
    rig = new_rig(server=mongodb_images)
    collection = rig.collection("t")
    rig.run(tables={rig.full_name("t"): {"exclude_columns": ["big"]}})
    room = (16 << 20) - len(bson.encode({"_id": 1, "n": 1, "big": ""}))
    collection.insert_one({"_id": 1, "n": 1, "big": "a" * room})
    collection.update_one({}, {"$set": {"n": 2}})
    rig.assert_equal()


@slow
def test_what_a_capped_collection_pushes_out_is_deleted(rig):
    collection = rig.collection("t", ({"_id": key} for key in range(3)), capped=True, size=4096, max=3)
    rig.run()
    for key in (3, 4):
        collection.insert_one({"_id": key})
    rig.assert_equal()
    assert rig.rows("id") == [(2,), (3,), (4,)]
