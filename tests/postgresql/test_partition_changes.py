"""Partition DDL logs no rows. It is followed if it moved none, and otherwise parks the table."""

import pytest

TABLES = """
CREATE TABLE t (id serial PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10); INSERT INTO t VALUES (1);
CREATE TABLE filled (id int PRIMARY KEY); INSERT INTO filled VALUES (15); CREATE TABLE empty (id int PRIMARY KEY);
"""
ATTACH = "ALTER TABLE t ATTACH PARTITION {} DEFAULT"
CREATE = "CREATE TABLE new PARTITION OF t DEFAULT"
INSERT = "INSERT INTO t VALUES (20)"
INSERTS = "; ".join(f"INSERT INTO t VALUES ({key})" for key in range(20, 30))
HARMLESS = {
    "created": [CREATE, INSERT],
    "created and filled at once": [f"{CREATE}; {INSERT}"],
    "attached empty": [ATTACH.format("empty"), INSERT],
    "created and attached at once": [f"CREATE TABLE new (LIKE t); {ATTACH.format('new')}", INSERTS],
    "created, attached and filled at once": [f"CREATE TABLE new (LIKE t); {ATTACH.format('new')}; {INSERTS}"],
}
HARMFUL = {
    "truncated": ["TRUNCATE low"],
    "detached": ["ALTER TABLE t DETACH PARTITION low"],
    "attached with rows": [ATTACH.format("filled")],
    "changed while detached": ["ALTER TABLE t DETACH PARTITION low", "DELETE FROM low", ATTACH.format("low")],
    "come and gone": [CREATE, INSERT, "DROP TABLE new"],
    "new and truncated": [CREATE, INSERT, "TRUNCATE new"],
    "filled under a savepoint": [
        f"BEGIN; SAVEPOINT s; INSERT INTO empty VALUES (20); RELEASE s; {ATTACH.format('empty')}; COMMIT"
    ],
    "made with rows and attached at once": [
        f"CREATE TABLE new (LIKE t); INSERT INTO new VALUES (20); {ATTACH.format('new')}"
    ],
    "made and filled under a savepoint": [
        "BEGIN; CREATE TABLE new (LIKE t); SAVEPOINT s; INSERT INTO new VALUES (20); RELEASE s",
        f"{ATTACH.format('new')}; COMMIT",
    ],
    "attached with partitions of its own": [
        "CREATE TABLE mid (LIKE t) PARTITION BY RANGE (id); CREATE TABLE new PARTITION OF mid DEFAULT",
        "INSERT INTO mid VALUES (20)",
        ATTACH.format("mid"),
    ],
}


def run_between_catalogue_reads(rig, cases):
    """Each case has a schema of its own, so one stream tries them all."""
    for number in range(len(cases)):
        rig.sql(f"CREATE SCHEMA s{number}; SET search_path = s{number}; {TABLES}")
    rig.run(include=["*.t"], target={"dataset": rig.name, "table": "{schema}_{table}"})
    with rig.paused():
        for number, statements in enumerate(cases.values()):
            rig.sql(f"SET search_path = s{number}")
            for statement in statements:
                rig.sql(statement)


def test_a_partition_that_begins_empty_is_followed(rig):
    run_between_catalogue_reads(rig, HARMLESS)
    rig.assert_equal()


def test_partition_ddl_that_moves_rows_parks_the_table(rig):
    run_between_catalogue_reads(rig, HARMFUL)
    trouble = rig.trouble()
    outcomes = {case: trouble.get(f"s{number}.t") for number, case in enumerate(HARMFUL)}
    assert outcomes == dict.fromkeys(HARMFUL, "partitions_changed")


def test_rows_loaded_after_the_attaching_transaction_began_are_not_missed(rig):
    rig.sql(TABLES)
    rig.run(include=["public.t"])
    migration = rig.connect()
    migration.execute("BEGIN; DELETE FROM filled")
    rig.sql("INSERT INTO empty VALUES (20)")
    migration.execute(f"{ATTACH.format('empty')}; COMMIT")
    assert rig.trouble() == {"public.t": "partitions_changed"}


@pytest.mark.parametrize(("partition", "state"), [("empty", "flowing"), ("filled", "parked")])
def test_a_partition_that_the_role_cannot_read_is_judged_by_its_size(rig, partition, state):
    rig.sql(TABLES)
    rig.run(include=["public.t"])
    rig.sql(f"REVOKE SELECT ON {partition} FROM CURRENT_USER; {ATTACH.format(partition)}")
    rig.tailrace.request("POST", f"{rig.path}/wait")
    assert rig.object("t")["state"] == state
