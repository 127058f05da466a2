"""Keys, names, types, masks and filters. What is expected is worked out by PostgreSQL, or by OpenSSL."""

import hashlib
import re
from datetime import UTC, date, datetime

from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.cmac import CMAC

MASK_KEY = "a key for the tests alone"


def hashed(text):
    mac = CMAC(AES(hashlib.sha256(MASK_KEY.encode()).digest()))
    mac.update(text.encode())
    return mac.finalize().hex()


def test_a_chosen_key_goes_by_the_new_names_and_follows_its_changes(rig):
    rig.sql("""
        CREATE TABLE t (id int PRIMARY KEY, code text, tenant int NOT NULL, big text);
        ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
        INSERT INTO t SELECT n, 'c' || n, 1, repeat('x', 5000) FROM generate_series(1, 30) n
    """)
    entry = {"key": ["tenant", "sku"], "columns": {"code": {"name": "sku"}}, "exclude_columns": ["id"]}
    rig.create(tables={"public.t": entry}, backfill={"chunk_rows": 7})
    for cause in ("can be NULL", "No unique index", "replica identity"):
        problem = rig.problems()["key_unfit"]
        assert (cause in problem["message"], problem["severity"]) == (True, "error")
        rig.sql(problem["sql"])
    rig.post("start")
    rig.wait()
    rig.sql("UPDATE t SET code = 'moved' WHERE id = 1; UPDATE t SET id = -id; DELETE FROM t WHERE id = -2")
    rig.assert_equal()
    assert rig.client.get_table(rig.table_id("t")).table_constraints.primary_key.columns == ["tenant", "sku"]
    assert len(rig.chunks("t")) == 5


def test_columns_take_other_types_and_what_would_change_is_set_aside(rig):
    rig.sql(
        "CREATE TABLE t (id int PRIMARY KEY, at timestamp, amount numeric, text text, ok bool, day date, list text[])"
    )
    fill = """INSERT INTO t VALUES ({0} + 1, '2024-01-02 03:04:05', 2.0, '2024-02-29', true, '2024-01-02', '{{a,b}}'),
        ({0} + 2, 'infinity', 2.5, '2023-02-29', NULL, 'infinity', '{{}}')"""
    rig.sql(fill.format(0))
    types = {"id": "STRING", "at": "TIMESTAMP", "amount": "INT64", "text": "DATE", "ok": "int64", "day": "STRING"}
    types["list"] = "ARRAY<STRING>"
    rig.run(tables={"public.t": {"columns": {name: {"type": kind} for name, kind in types.items()}}})
    rig.sql(fill.format(2))
    rig.wait()
    good = (datetime(2024, 1, 2, 3, 4, 5, tzinfo=UTC), 2, date(2024, 2, 29), 1, "2024-01-02", ["a", "b"], None)
    odd = (None, None, None, None, "infinity", [], {"at": "infinity", "amount": "2.5", "text": "2023-02-29"})
    found = rig.rows("id, `at`, amount, text, ok, day, list, _tailrace.unconverted")
    assert found == [("1", *good), ("2", *odd), ("3", *good), ("4", *odd)]


def test_json_is_never_rounded_and_can_be_had_as_its_exact_text(rig):
    texts = ['{"x":67.174118}', '{"x": 0.12345678901234567891, "a" :1}']
    rig.sql("CREATE TABLE t (id int PRIMARY KEY, parsed json, exact json)")
    rig.sql("INSERT INTO t VALUES (1, %(0)s, %(0)s), (2, %(1)s, %(1)s)", dict(zip("01", texts, strict=True)))
    rig.run(tables={"public.t": {"columns": {"exact": {"type": "STRING"}}}})
    rig.sql("INSERT INTO t SELECT id + 2, parsed, exact FROM t")
    rig.wait()
    expected = [({"x": 67.174118}, texts[0], None), (None, texts[1], {"parsed": texts[1]})]
    assert [row[1:] for row in rig.rows("id, parsed, exact, _tailrace.unconverted")] == expected * 2


def test_masked_and_excluded_values_reach_nothing(rig):
    rig.tailrace.call("PATCH", rig.destination_path, {"mask_key": MASK_KEY})
    rig.sql("""
        CREATE TABLE t (email text PRIMARY KEY, born date, pin int, phone text, card text, note text, amount numeric);
        INSERT INTO t SELECT 'private' || n, 'infinity', 987654, 'private', 'private', 'fine', 1.50
        FROM generate_series(1, 9) n;
        UPDATE t SET note = 'poison' WHERE email = 'private1'
    """)
    rig.admin.execute(f"ALTER ROLE {rig.name} SET log_statement = 'all'")
    log_offset = rig.server.log_path.stat().st_size
    masks = {name: {"mask": "hash"} for name in ("email", "born", "amount")}
    masks |= {"pin": {"mask": "constant", "value": 0}, "phone": {"mask": "nullify"}}
    rig.faults(reject_rows_containing="poison")
    rig.start(tables={"public.t": {"columns": masks, "exclude_columns": ["card"]}}, backfill={"chunk_rows": 4})
    assert rig.trouble() == {"public.t": "dead_letters"}
    rig.sql("UPDATE t SET note = 'poison' WHERE email = 'private2'; DELETE FROM t WHERE email = 'private3'")
    rig.sql("UPDATE t SET email = 'private0', born = NULL, amount = 1.5 WHERE email = 'private4'")
    assert rig.trouble() == {"public.t": "dead_letters"}

    expected = [
        (hashed(f"private{n}"), hashed("infinity") if n else None, 0, None, hashed("1.5"))
        for n in (0, 2, *range(5, 10))
    ]
    assert rig.rows("email, born, pin, phone, amount") == sorted(expected)
    letters = [rig.tailrace.call("GET", f"{rig.path}/dead-letters/{each['id']}") for each in rig.dead_letters()]
    assert [letter["key"] for letter in letters] == [{"email": hashed("private1")}, {"email": hashed("private2")}]
    seen = [letters, rig.chunks("t"), rig.events(), rig.object("t"), rig.log(), rig.query("SELECT * FROM {dataset}.t")]
    stored = b"".join(path.read_bytes() for path in rig.tailrace.data_dir.glob("*.db*"))
    assert stored and not re.search(rb"private\d|987654", str(seen).encode() + stored)
    assert b'"card"' not in rig.server.log_path.read_bytes()[log_offset:]

    refused = rig.tailrace.call("POST", f"{rig.path}/dead-letters/retry")["refused"]
    assert "key is masked" in refused[0]["message"]
    rig.sql("UPDATE t SET note = 'fine'")
    rig.wait()
    assert rig.tailrace.refusal("PATCH", rig.destination_path, {"mask_key": "x" * 20})["code"] == "field_is_fixed"


def test_a_sequence_column_decides_which_change_wins(rig):
    for name, kind, first in (("t", "int", "10"), ("hex", "text", "A/1")):
        rig.sql(f"""
            CREATE TABLE {name} (id int PRIMARY KEY, version {kind}, note text);
            ALTER TABLE {name} REPLICA IDENTITY FULL;
            INSERT INTO {name} SELECT n, '{first}', 'first' FROM generate_series(1, 5) n
        """)
    entry = {"sequence_column": "v", "columns": {"version": {"name": "v"}}}
    rig.run(tables={"public.t": entry, "public.hex": entry})
    for name, lower, higher, bad in (("t", 9, 16, -1), ("hex", "9/FF", "a/10", "g")):
        for key, version in enumerate((lower, higher, bad), 1):
            rig.sql(f"UPDATE {name} SET version = '{version}', note = 'second' WHERE id = {key}")
        rig.sql(f"DELETE FROM {name} WHERE id = 4; UPDATE {name} SET note = 'tied' WHERE id = 5")
    assert set(rig.trouble().values()) == {"dead_letters"}
    for name in ("t", "hex"):
        assert rig.rows("id, note", name) == [(1, "first"), (2, "second"), (3, "first"), (5, "tied")]
    assert [letter["code"] for letter in rig.dead_letters()] == ["bad_sequence"] * 2
    result = rig.tailrace.call("POST", f"{rig.path}/dead-letters/retry")
    assert (result["count"], [each["code"] for each in result["refused"]]) == (0, ["cannot_repair"] * 2)


def test_a_mask_whose_table_was_renamed_still_keeps_the_column_in(rig):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY, email text); CREATE TABLE other (id int PRIMARY KEY)")
    rig.run(tables={"public.t": {"columns": {"email": {"mask": "nullify"}}}})
    rig.sql("INSERT INTO t VALUES (1, 'private'); ALTER TABLE t RENAME TO renamed")
    rig.wait()
    assert (rig.object("renamed")["state"], rig.object("renamed")["error"]["code"]) == ("left_out", "unknown_table")


def test_the_fix_for_a_renamed_private_column_says_to_keep_it_private(rig):
    for name in ("masked", "excluded"):
        rig.sql(f"CREATE TABLE {name} (id int PRIMARY KEY, card text)")
    masked = {"columns": {"card": {"mask": "nullify"}}}
    rig.run(tables={"public.masked": masked, "public.excluded": {"exclude_columns": ["card"]}})
    rig.sql("ALTER TABLE masked RENAME card TO old; ALTER TABLE masked ADD card text")
    rig.sql("ALTER TABLE excluded RENAME card TO pan")
    assert set(rig.trouble().values()) == {"mapping_outdated"}
    for name in ("masked", "excluded"):
        assert rig.object(name)["error"]["fix"].startswith("card was masked or excluded: give its new name")
