"""Views, through the REST API."""

from datetime import UTC, datetime

import pytest
from google.api_core import exceptions
from google.cloud import bigquery


def create_view(scratch, sql, name="v"):
    return scratch.create_table(name, view={"query": sql, "useLegacySql": False})


def test_a_view_of_each_keys_latest_row(bq):
    bq.query("CREATE TABLE t (id INT64, v STRING, _tailrace STRUCT<op STRING, sequence STRING>)")
    latest = (
        f"FROM (SELECT * FROM `{bq.rest.project}`.`{bq.name}`.`t` QUALIFY ROW_NUMBER() OVER "
        "(PARTITION BY `id` ORDER BY `_tailrace`.sequence DESC) = 1) WHERE `_tailrace`.op != 'delete'"
    )
    view = create_view(bq, f"SELECT * {latest}")
    changes = [(1, "new", "update", "2"), (1, "old", "insert", "1"), (2, "a", "insert", "3"), (2, None, "delete", "4")]
    connection = bq.connect("t", {"id": "int64", "v": "string", "_tailrace": {"op": "string", "sequence": "string"}})
    connection.append(*({"id": key, "v": v, "_tailrace": {"op": op, "sequence": at}} for key, v, op, at in changes))
    assert bq.query("SELECT * FROM v") == [(1, "new", {"op": "update", "sequence": "2"})]

    view.view_query = f"SELECT * EXCEPT (`_tailrace`) {latest}"
    bq.rest.update_table(view, ["view_query"])
    stored = bq.rest.get_table(view)
    assert (stored.table_type, stored.view_query) == ("VIEW", view.view_query)
    assert [field.name for field in stored.schema] == ["id", "v"]
    bq.query("ALTER TABLE t ADD COLUMN added INT64")
    assert bq.query("SELECT * FROM v") == [(1, "new", None)]
    bq.rest.delete_table(view)
    with pytest.raises(exceptions.NotFound):
        bq.query("SELECT * FROM v")


def test_a_view_is_checked_when_it_is_saved(bq):
    bq.query("CREATE TABLE t (id INT64)")
    table = f"{bq.name}.t"
    for sql in (f"SELECT gone FROM {table}", "SELECT id FROM t", f"SELECT id, id FROM {table}", "SELECT @p AS p"):
        with pytest.raises(exceptions.BadRequest):
            create_view(bq, sql)
    with pytest.raises(exceptions.NotFound):
        create_view(bq, f"SELECT id FROM {bq.name}.missing")
    view = create_view(bq, f"SELECT id FROM {table}")
    view.view_query = f"SELECT id FROM {bq.name}.v"
    with pytest.raises(exceptions.BadRequest):
        bq.rest.update_table(view, ["view_query"])


def test_a_view_is_not_a_table(bq):
    view = create_view(bq, "SELECT 1 AS id")
    assert bq.connect("v", {"id": "int64"}).refuse({"id": 1})[0] == "INVALID_ARGUMENT"
    for sql in ("INSERT v VALUES (1)", "ALTER TABLE v ADD COLUMN a INT64", "DROP TABLE v"):
        with pytest.raises(exceptions.BadRequest, match="view"):
            bq.query(sql)
    with pytest.raises(exceptions.BadRequest, match="VIEW"):
        list(bq.rest.list_rows(view))


def test_a_view_follows_renames_and_is_listed_with_its_labels(bq):
    bq.query("CREATE TABLE t (a INT64)")
    bq.query("INSERT t VALUES (1)")
    view = create_view(bq, f"SELECT * FROM {bq.name}.t")
    bq.query("ALTER TABLE t RENAME COLUMN a TO b")
    assert bq.query("SELECT b FROM v") == [(1,)]
    view.labels = {"owner": "me"}
    bq.rest.update_table(view, ["labels"])
    table = bq.rest.get_table(bq.table_id("t"))
    table.expires = datetime(2100, 1, 1, tzinfo=UTC)
    bq.rest.update_table(table, ["expires"])
    listed = [(t.table_type, t.labels, t.expires, t.created) for t in bq.rest.list_tables(bq.name, page_size=1000)]
    assert listed == [("TABLE", {}, table.expires, table.created), ("VIEW", {"owner": "me"}, None, view.created)]


def test_the_latest_rows_since_a_truncate(bq):
    bq.query("CREATE TABLE t (k INT64, s STRUCT<op STRING, sequence STRING>)")
    table = f"{bq.name}.t"
    latest = (
        f"SELECT k, s.sequence FROM {table} WHERE s.sequence > "
        f"(SELECT IFNULL(MAX(s.sequence), '') FROM {table} WHERE s.op = 'truncate') "
        "QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY s.sequence DESC) = 1"
    )
    create_view(bq, latest)
    connection = bq.connect("t", {"k": "int64", "s": {"op": "string", "sequence": "string"}})
    for changes, expected in (
        ([(1, "insert", "1"), (1, "update", "2"), (2, "insert", "3")], [(1, "2"), (2, "3")]),
        ([(None, "truncate", "4"), (2, "insert", "5")], [(2, "5")]),
    ):
        connection.append(*({"k": k, "s": {"op": op, "sequence": at}} for k, op, at in changes))
        assert sorted(bq.query(latest)) == sorted(bq.query("SELECT * FROM v")) == expected
    connection.append({"k": 3})
    below = bigquery.ScalarQueryParameter("below", "STRING", "2")
    assert bq.query("SELECT COUNTIF(IFNULL(s.sequence, '') < @below), COUNTIF(NULL > k) FROM t", below) == [(2, 0)]
    assert bq.query("SELECT COUNTIF(k > 0) FROM t WHERE k < 0") == [(0,)]
