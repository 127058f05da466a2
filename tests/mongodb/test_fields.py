"""Choosing, typing, masking and filtering fields."""

from datetime import datetime

import pytest
from bson import Decimal128, ObjectId

pytestmark = pytest.mark.slow
MASK_KEY = {"mask_key": "0123456789abcdef"}


def person(key):
    address, cards = {"city": "Oslo", "zip": "SECRET"}, [{"number": "SECRET", "kind": "visa"}]
    return {"_id": key, "n": key, "email": "SECRET@example.com", "card": "SECRET", "address": address, "cards": cards}


def everything(rig, table="t"):
    return repr(rig.query(f"SELECT * FROM {{dataset}}.{table}"))


def test_what_is_excluded_or_masked_is_in_no_column(rig):
    rig.tailrace.call("PATCH", rig.destination_path, MASK_KEY)
    for field, kind in (("email", "string"), ("address", "json"), ("cards", "int64"), ("address.zip", "string")):
        rig.add_column("t", field, kind)
    rig.collection("t", map(person, (1, 2)))
    hidden = {"exclude_columns": ["card", "address.zip", "cards.number"], "columns": {"email": {"mask": "hash"}}}
    rig.run(tables={rig.full_name("t"): hidden}, source_options=rig.source_options(json_mode="relaxed"))
    rig.db.t.insert_one(person(3))
    rig.db.t.update_one({"_id": 2}, {"$set": {"card": "SECRET too"}})
    rig.wait()
    assert "SECRET" not in everything(rig)
    shown = {"address": {"city": "Oslo"}, "cards": [{"kind": "visa"}]}
    assert rig.rows("id, data") == [(key, {"_id": key, "n": key, **shown}) for key in (1, 2, 3)]
    assert rig.verify()["t"]["state"] == "equal"


def test_a_part_of_an_id_is_masked_only_together_with_the_key(rig):
    rig.tailrace.call("PATCH", rig.destination_path, MASK_KEY)
    rig.columns = [("t", "email", "_id.email", "string")]
    rig.collection("t", [{"_id": {"email": "SECRET"}, "n": 1}])
    rig.create(tables={rig.full_name("t"): {"columns": {"email": {"mask": "hash"}}}})
    assert "_id.email" in rig.problems()["key_column_excluded"]["message"]
    rig.patch(tables={rig.full_name("t"): {"columns": {name: {"mask": "hash"} for name in ("email", "_id")}}})
    rig.post("start")
    rig.wait()
    assert len(rig.rows("_id")) == 1
    assert "SECRET" not in everything(rig)


def test_changed_settings_reach_the_documents_that_were_copied_before(rig):
    rig.collection("t", map(person, (1, 2)))
    rig.run()
    rig.add_column("t", "address.city", "string")
    rig.patch(source_options=rig.source_options())
    rig.assert_equal()
    assert rig.rows("address_city") == [("Oslo",)] * 2
    rig.json_mode = "relaxed"
    rig.patch(source_options=rig.source_options())
    rig.assert_equal()
    rig.patch(tables={rig.full_name("t"): {"exclude_columns": ["card", "email", "address.zip", "cards"]}})
    rig.assert_equal()
    assert "SECRET" not in everything(rig)


def test_a_slip_in_a_collections_settings_is_named(rig):
    entries = {
        "misspelt": {"exclude_columns": ["crad"]},
        "unmasked": {"columns": {"email": {"mask": "nullify"}}},
        "rekeyed": {"key": ["n"]},
        "keyless": {"exclude_columns": ["_id"]},
        "indexed": {"exclude_columns": ["cards.0.number"]},
        "positional": {"exclude_columns": ["cards.$.number"]},
        "unfinished": {"exclude_columns": ["address."]},
        "in_key": {"exclude_columns": ["_id.email"]},
        "key_as_field": {"exclude_columns": ["$._id"]},
    }
    for name in entries:
        rig.collection(name, [person(1)])
    rig.db.create_collection("series", timeseries={"timeField": "at"})
    rig.db.create_collection("view", viewOn="misspelt", pipeline=[])
    rig.create(tables={rig.full_name(name): entry for name, entry in entries.items()})
    report = rig.post("validate")
    assert {each["object"].partition(".")[2]: (each["code"], each["severity"]) for each in report["problems"]} == {
        "misspelt": ("field_not_seen", "warning"),
        "unmasked": ("unknown_column", "error"),
        "rekeyed": ("key_unfit", "error"),
        "keyless": ("key_column_excluded", "error"),
        "indexed": ("field_not_seen", "warning"),
        "positional": ("field_not_seen", "warning"),
        "unfinished": ("field_not_seen", "warning"),
        "in_key": ("key_column_excluded", "error"),
        "key_as_field": ("key_column_excluded", "error"),
        "series": ("time_series", "warning"),
    }


def test_a_typed_column_that_would_stay_empty_or_never_be_made_is_named(rig):
    rig.collection("t", [person(1)])
    entries = [("t", "address.city"), ("t", "adress.zip"), ("T", "n"), ("*", "only_in_some")]
    columns = [{"collection": rig.full_name(name), "field": field} for name, field in entries]
    rig.create(source_options={"columns": columns})
    problems = rig.post("validate")["problems"]
    assert {each["severity"] for each in problems} == {"warning"}
    unmatched, unseen = problems
    assert unmatched["code"] == "pattern_matches_nothing" and rig.full_name("T") in unmatched["message"]
    assert unseen["code"] == "field_not_seen" and "adress.zip" in unseen["message"]


def test_a_field_that_is_named_like_an_operator_can_be_partitioned_by(rig):
    rig.add_column("t", "$at", "timestamp", "at")
    rig.collection("t", [{"_id": 1, "$at": datetime(2020, 1, 1)}])
    rig.start(tables={rig.full_name("t"): {"target": {"partition": {"by": "day", "column": "at"}}}})
    rig.assert_equal()


def test_filters_and_partial_backfills_go_by_typed_columns(rig):
    owner = ObjectId()
    for field, kind in (("owner", "string"), ("total", "decimal"), ("at", "timestamp")):
        rig.add_column("*", field, kind)
    documents = [
        {"_id": key, "n": key, "owner": f"o{key}", "total": Decimal128(f"{key}.50"), "at": datetime(2020, 1, key)}
        for key in range(1, 7)
    ]
    documents += [{"_id": 7, "owner": owner}]
    conditions = {
        "n > 4 OR n IS NULL": [5, 6, 7],
        "NOT (n IN (1, 2) OR total >= 5)": [3, 4],
        f"owner = '{owner}' OR owner LIKE '_2'": [2, 7],
        "\"at\" < '2020-01-03' AND _id <> '1'": [2],
    }
    for name in ("t", *(f"t{place}" for place in range(len(conditions)))):
        rig.collection(name, documents)
    rig.run(tables={rig.full_name("t"): {"filter": "n <= 2"}}, backfill={"exclude": [rig.full_name("t*")]})
    rig.backfill("t")
    for place, condition in enumerate(conditions):
        rig.act(f"t{place}", "backfill/start", where=condition)
    rig.db.t.update_many({"_id": {"$in": [2, 3]}}, [{"$set": {"n": {"$subtract": [5, "$n"]}}}])
    rig.wait()
    assert rig.rows("id") == [(1,), (3,)]
    assert [[key for (key,) in rig.rows("id", f"t{place}")] for place in range(4)] == list(conditions.values())


def test_a_decimal_zero_verifies_and_hashes_alike_whatever_its_sign(rig):
    rig.tailrace.call("PATCH", rig.destination_path, MASK_KEY)
    rig.add_column("t", "total", "decimal")
    rig.add_column("t", "price", "decimal")
    zeros = [0, -0.0, Decimal128("-0"), Decimal128("-0E-10"), Decimal128("-0E+3")]
    rig.collection("t", [{"_id": key, "total": zero, "price": zero} for key, zero in enumerate(zeros)])
    rig.run(tables={rig.full_name("t"): {"columns": {"price": {"mask": "hash"}}}})
    assert rig.differences(rig.verify()["t"]) == []
    [(total, hashed)] = set(rig.rows("total, price"))
    assert total == 0 and hashed
