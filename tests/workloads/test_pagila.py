"""The Pagila sample database: partitions, enums, domains, arrays and tsvector."""

import gzip
import subprocess

import pytest


def load(rig, public_data):
    script = gzip.decompress((public_data / "pagila" / "pagila.sql.gz").read_bytes())
    psql = [rig.server.programs / "psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1"]
    subprocess.run([*psql, rig.server.conninfo(rig.name)], input=script, check=True, stdout=subprocess.DEVNULL)
    for (table,) in rig.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall():
        rig.admin.execute(f"ALTER TABLE {table} OWNER TO {rig.name}")


def change(rig):
    rig.admin.execute("""
        UPDATE film SET rating = 'NC-17', special_features = special_features || '{NULL}', release_year = 2024
        WHERE film_id % 7 = 0;
        UPDATE staff SET picture = '\\x00ff'; DELETE FROM film_actor WHERE actor_id < 20;
        UPDATE rental SET return_date = NULL WHERE rental_id % 9 = 0;
        INSERT INTO payment (customer_id, staff_id, rental_id, amount, payment_date)
        SELECT customer_id, staff_id, rental_id, -amount, payment_date FROM payment WHERE payment_id % 50 = 0
    """)


def test_pagila_ends_equal_to_its_source(rig, public_data):
    load(rig, public_data)
    rig.run(backfill={"chunk_rows": 5000})
    objects = rig.objects()
    assert (len(objects), {item["state"] for item in objects.values()}) == (15, {"flowing"})
    rig.assert_equal()

    change(rig)
    rig.assert_equal()


def test_pagila_ends_equal_after_a_kill_at_every_failpoint(new_rig, own_tailrace, public_data, full_size):
    if not full_size:
        pytest.skip("pgbench meets the same kills, so this one is left to `make acceptance`")
    rig = new_rig(tailrace=own_tailrace(lease_seconds=3))
    load(rig, public_data)
    renting = "UPDATE rental SET return_date = now() WHERE rental_id = (SELECT (random() * 16000)::int)"
    with rig.traffic(renting), rig.tailrace.killing_at_every_failpoint():
        rig.start(backfill={"chunk_rows": 5000})
        rig.tailrace.reached("after_switch")
        change(rig)
    rig.wait()
    objects = rig.objects()
    assert len(objects) == 15
    for name, item in objects.items():
        if item["key"]:
            rig.assert_equal(name)
        else:
            rig.assert_no_row_lost(name)
