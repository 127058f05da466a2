"""Permissions, and the record that jobs leave."""

import re

import pytest
from google.api_core import exceptions
from google.api_core.iam import Policy
from google.cloud import bigquery

EVERYTHING = {
    *("jobs.create", "tables.getIamPolicy", "tables.setIamPolicy"),
    *(f"rowAccessPolicies.{verb}" for verb in ("list", "create", "setIamPolicy")),
    *(f"datasets.{verb}" for verb in ("create", "get", "update", "delete")),
    *(f"tables.{verb}" for verb in ("create", "get", "list", "update", "delete", "getData", "updateData")),
}


def grant(server, scratch, permissions):
    server.set_faults(dataset=scratch.name, permissions=[f"bigquery.{name}" for name in permissions])


def test_each_call_needs_its_permissions_and_no_others(server, local, fired):
    rest, table, other = local.rest, local.table_id("t"), f"{local.name}_other"
    calls = [
        ({"datasets.create"}, lambda: rest.create_dataset(other)),
        ({"datasets.get"}, lambda: rest.get_dataset(other)),
        ({"datasets.update"}, lambda: rest.update_dataset(bigquery.Dataset(f"local.{other}"), ["labels"])),
        ({"datasets.delete"}, lambda: rest.delete_dataset(other)),
        ({"tables.create"}, lambda: local.create_table("t", [{"name": "id", "type": "INT64"}])),
        ({"tables.get"}, lambda: rest.get_table(table)),
        ({"tables.get"}, lambda: local.write.get_write_stream(name=local.stream("t"))),
        ({"tables.list"}, lambda: list(rest.list_tables(local.name))),
        ({"tables.update"}, lambda: rest.update_table(bigquery.Table(table), ["labels"])),
        ({"tables.getData"}, lambda: list(rest.list_rows(table, [bigquery.SchemaField("id", "INT64")]))),
        ({"tables.updateData"}, lambda: local.create_stream("t")),
        ({"jobs.create", "tables.getData"}, lambda: local.query("SELECT * FROM t")),
        ({"jobs.create", "tables.updateData"}, lambda: local.query("INSERT t VALUES (1)")),
        ({"jobs.create", "tables.get", "tables.update"}, lambda: local.query("ALTER TABLE t ADD COLUMN a INT64")),
        ({"tables.getIamPolicy"}, lambda: rest.get_iam_policy(table)),
        ({"tables.setIamPolicy"}, lambda: rest.set_iam_policy(table, Policy())),
        ({"rowAccessPolicies.list"}, lambda: local.row_policies("t")),
        (
            {"rowAccessPolicies.create", "rowAccessPolicies.setIamPolicy", "tables.getData"},
            lambda: local.add_row_policy("t", "p", "id > 0"),
        ),
        ({"tables.delete"}, lambda: rest.delete_table(table)),
    ]
    for needed, call in calls:
        for withheld in needed:
            grant(server, local, EVERYTHING - {withheld})
            with pytest.raises(exceptions.Forbidden, match=re.escape(f"bigquery.{withheld} denied")):
                call()
        grant(server, local, needed)
        call()
    assert fired("permissions") == sum(len(needed) for needed, _ in calls)


def test_an_open_connection_loses_its_permission_and_other_datasets_keep_theirs(server, local):
    local.query("CREATE TABLE t (id INT64)")
    connection = local.connect("t", {"id": "int64"})
    grant(server, local, {"tables.updateData"})
    connection.append({"id": 1})
    grant(server, local, ())
    assert connection.refuse({"id": 2})[0] == "PERMISSION_DENIED"
    with local.sibling("x") as other:
        other.query("CREATE TABLE t (id INT64)")


def test_a_job_id_is_used_once_even_by_a_job_that_failed(bq):
    def insert():
        job = bigquery.QueryJob(bq.name, "SELECT * FROM missing", bq.rest, bq.config())
        return bq.rest._connection.api_request("POST", f"/projects/{bq.rest.project}/jobs", data=job.to_api_repr())

    insert()
    with pytest.raises(exceptions.Conflict):
        insert()
    assert bq.rest.get_job(bq.name).error_result["reason"] == "notFound"


def test_recent_queries_are_listed_with_their_labels_and_cap(server, local):
    config = bigquery.QueryJobConfig(labels={"a": "b"}, maximum_bytes_billed=10**8)
    local.rest.query("SELECT 1", config).result()
    local.rest.query_and_wait("SELECT 2", job_config=config)
    local.query("SELECT 3")
    assert server.http.get("/sandbox/queries").json()["items"][-3:] == [
        {"query": "SELECT 1", "labels": {"a": "b"}, "maximum_bytes_billed": 10**8},
        {"query": "SELECT 2", "labels": {"a": "b"}, "maximum_bytes_billed": 10**8},
        {"query": "SELECT 3", "labels": {}, "maximum_bytes_billed": None},
    ]


def test_policy_tags_are_kept_and_not_enforced(local):
    tags = {"names": ["projects/p/locations/us/taxonomies/1/policyTags/2"]}
    local.create_table("t", [{"name": "a", "type": "INT64", "policyTags": tags}])
    local.query("ALTER TABLE t RENAME COLUMN a TO b")
    table = local.rest.get_table(local.table_id("t"))
    assert (table.schema[0].policy_tags.to_api_repr(), local.query("SELECT b FROM t")) == (tags, [])
    table.schema = [bigquery.SchemaField("b", "INT64", policy_tags=bigquery.PolicyTagList())]
    assert local.rest.update_table(table, ["schema"]).schema[0].policy_tags is None
    with pytest.raises(exceptions.BadRequest, match="one policy tag"):
        local.create_table("u", [{"name": "a", "type": "INT64", "policyTags": {"names": tags["names"] * 2}}])


def test_policies_go_with_their_table(local):
    local.query("CREATE TABLE t (id INT64)")
    table = local.table_id("t")
    policy = local.rest.get_iam_policy(table)
    policy.bindings = [{"role": "roles/bigquery.dataViewer", "members": {"user:a@example.com"}}]
    local.rest.set_iam_policy(table, policy)
    assert local.rest.get_iam_policy(table)["roles/bigquery.dataViewer"] == {"user:a@example.com"}
    with pytest.raises(exceptions.Conflict, match="concurrent"):
        local.rest.set_iam_policy(table, policy)
    added = local.add_row_policy("t", "positive", "id > 0")
    assert (local.row_policies("t"), added["filterPredicate"]) == ([added], "id > 0")
    with pytest.raises(exceptions.Conflict):
        local.add_row_policy("t", "positive", "id > 1")
    local.query("CREATE OR REPLACE TABLE t (id INT64)")
    assert (local.rest.get_iam_policy(table).bindings, local.row_policies("t")) == ([], [])
