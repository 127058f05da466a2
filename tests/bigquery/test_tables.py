"""Destination tables: how they are made, named, claimed and widened."""

import pytest
from google.cloud import bigquery

TABLE = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1);"


def columns(count, name="c"):
    return ", ".join(f"{name}{number} int" for number in range(count))


def test_a_table_is_keyed_clustered_and_labelled(rig):
    rig.sql(TABLE)
    rig.run(target={"dataset": rig.name, "location": "EU"})
    rig.assert_equal()
    table = rig.client.get_table(rig.table_id("public_t"))
    assert table.table_constraints.primary_key.columns == table.clustering_fields == ["id"]
    assert table.labels["tailrace_stream"] == rig.name
    assert rig.client.get_dataset(rig.name).location == "EU"


def test_a_wide_key_clusters_on_its_first_four_fit_columns_and_one_too_wide_is_left_out(rig):
    rig.sql(f"CREATE TABLE six (b bytea, {columns(5)}, PRIMARY KEY (b, c0, c1, c2, c3, c4))")
    rig.sql(f"CREATE TABLE wide ({columns(17)}, PRIMARY KEY ({columns(17).replace(' int', '')}))")
    rig.sql("INSERT INTO six VALUES ('x', 0, 1, 2, 3, 4), ('x', 0, 1, 2, 3, 5)")
    rig.run()
    rig.assert_equal()
    assert rig.client.get_table(rig.table_id("six")).clustering_fields == ["c0", "c1", "c2", "c3"]
    assert rig.object("wide")["error"]["code"] == "key_too_wide"


@pytest.mark.parametrize(
    ("definition", "cause"),
    [
        ("id INT64, n INT64", "no primary key"),
        ("id INT64, n INT64, PRIMARY KEY (n) NOT ENFORCED", "the primary key (n)"),
        ("id INT64, n STRING, PRIMARY KEY (id) NOT ENFORCED", "column n as STRING"),
        ("id INT64, n INT64 NOT NULL, PRIMARY KEY (id) NOT ENFORCED", "requires column n"),
    ],
)
def test_an_existing_table_that_cannot_take_the_rows_is_found_before_the_start(rig, definition, cause):
    rig.sql(TABLE)
    rig.client.create_dataset(rig.name)
    rig.query(f"CREATE TABLE {{dataset}}.t ({definition})")
    rig.create()
    assert cause in rig.problems()["destination_table_unfit"]["message"]


def test_an_existing_table_is_used_if_it_fits_and_is_empty(rig):
    rig.sql(TABLE)
    rig.client.create_dataset(rig.name)
    rig.query("CREATE TABLE {dataset}.t (ID INT64, theirs STRING, PRIMARY KEY (ID) NOT ENFORCED)")
    rig.query("INSERT INTO {dataset}.t VALUES (7, 'x')")
    rig.create()
    assert rig.tailrace.refusal("POST", f"{rig.path}/start")["problems"][0]["code"] == "destination_not_empty"
    rig.query("DELETE FROM {dataset}.t WHERE true")
    rig.post("start")
    rig.wait()
    assert rig.query("SELECT id, n, theirs FROM {dataset}.t") == [(1, 1, None)]


def test_a_table_has_one_writer_at_a_time(rig, new_rig):
    rival = new_rig()
    for each in (rig, rival):
        each.sql("CREATE TABLE t (id int PRIMARY KEY)")
    rig.run()
    generation = rig.object("t")["generation"]
    rival.create(target=rig.definition()["target"])
    assert rig.name in rival.problems()["destination_table_taken"]["message"]
    rival.post("start", force=True)
    assert rival.trouble() == {"public.t": "destination_table_taken"}

    rig.tailrace.call("DELETE", rig.path)
    # As if the first writer's clock had been a year ahead.
    table = rig.client.get_table(rig.table_id("t"))
    table.labels = {"tailrace_generation": str(ahead := generation + 365 * 86_400_000)}
    rig.client.update_table(table, ["labels"])
    rival.sql("INSERT INTO t VALUES (1)")
    rival.backfill("t")
    rival.assert_equal()
    assert rival.object("t")["generation"] > ahead


def test_two_source_tables_are_refused_one_destination_table(rig):
    rig.sql(TABLE + "CREATE SCHEMA other; CREATE TABLE other.t (id int PRIMARY KEY)")
    rig.create()
    assert rig.problems()["destination_table_shared"]["severity"] == "error"


def test_names_that_would_collide_get_names_of_their_own_for_good(rig):
    rig.sql("""
        CREATE TABLE "a.b" (id int PRIMARY KEY); CREATE TABLE a_b (id int PRIMARY KEY); INSERT INTO a_b VALUES (1);
        CREATE TABLE t (
            id int PRIMARY KEY, "Foo" int, foo int, "x.y" int, _tailrace int, "_CHANGE_TYPE" int, "1 st" int
        );
        INSERT INTO t VALUES (1, 2, 3, 4, 5, 6, 7)
    """)
    rig.run()
    with rig.paused():
        rig.sql("ALTER TABLE t ADD x_y int; UPDATE t SET x_y = 8")
    rig.assert_equal()
    assert rig.object('public."a.b"')["destination_table"] == rig.table_id("a_b_2")
    assert rig.object("t")["columns"] == {
        "id": "id",
        "Foo": "Foo",
        "foo": "foo_2",
        "x.y": "x_y",
        "_tailrace": "_tailrace_2",
        "_CHANGE_TYPE": "c_CHANGE_TYPE",
        "1 st": "1 st",
        "x_y": "x_y_2",
    }


def test_many_new_columns_take_one_update_of_the_table(rig):
    rig.sql(TABLE)
    rig.run()
    updates = rig.table_stats("t")["metadata_updates"]
    rig.sql("".join(f"ALTER TABLE t ADD c{number} int; UPDATE t SET c{number} = 1;" for number in range(8)))
    rig.assert_equal()
    assert rig.table_stats("t")["metadata_updates"] == updates + 1


@pytest.mark.slow
def test_the_limit_on_table_updates_is_outwaited(rig):
    rig.sql(TABLE)
    rig.run()
    refusals = rig.fired("rate_limit")
    for number in range(7):
        rig.sql(f"ALTER TABLE t ADD c{number} int; UPDATE t SET c{number} = 1")
        rig.wait()
    rig.assert_equal()
    assert rig.fired("rate_limit") > refusals
    assert "failed" not in rig.log()


def test_a_destination_table_that_is_replaced_parks_its_object(rig):
    rig.sql(TABLE)
    rig.run()
    rig.sql("INSERT INTO t VALUES (2, 2)")
    rig.wait()
    old = rig.client.get_table(rig.table_id("t"))
    rig.client.delete_table(old)
    new = bigquery.Table(old.reference, old.schema)
    new.table_constraints = old.table_constraints
    rig.client.create_table(new)
    rig.sql("INSERT INTO t VALUES (3, 3)")
    assert rig.trouble() == {"public.t": "destination_table_replaced"}
    rig.backfill("t")
    rig.assert_equal()
