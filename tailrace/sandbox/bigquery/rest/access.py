"""A table's IAM policy and row access policies, which are kept and never enforced."""

import base64
import re
from dataclasses import replace
from datetime import UTC, datetime

from fastapi import APIRouter, Request

from tailrace.sandbox.bigquery.catalog import Table, new_token
from tailrace.sandbox.bigquery.definitions import Resource
from tailrace.sandbox.bigquery.errors import Aborted, Duplicate, Invalid, refuse_unknown
from tailrace.sandbox.bigquery.names import TableId
from tailrace.sandbox.bigquery.rest.paging import resource_page
from tailrace.sandbox.bigquery.warehouse import Warehouse

_ROW_POLICY_KEYS = {
    *("rowAccessPolicyReference", "filterPredicate", "grantees"),
    *("etag", "creationTime", "lastModifiedTime"),
}


def access_routes(warehouse: Warehouse) -> APIRouter:
    router = APIRouter(prefix="/projects/{project}/datasets/{dataset}/tables")

    def permitted_table(table_id: TableId, *permissions: str) -> Table:
        for permission in permissions:
            warehouse.faults.require(f"bigquery.{permission}", table_id)
        return warehouse.table(table_id)

    @router.post("/{name}:getIamPolicy")
    def get_iam_policy(project: str, dataset: str, name: str) -> Resource:
        return permitted_table(TableId(project, dataset, name), "tables.getIamPolicy").access.iam_policy

    @router.post("/{name}:setIamPolicy")
    def set_iam_policy(project: str, dataset: str, name: str, body: Resource) -> Resource:
        refuse_unknown(body, {"policy"}, "setIamPolicy")
        with warehouse.lock:
            table = permitted_table(TableId(project, dataset, name), "tables.setIamPolicy")
            if body["policy"].get("etag") not in (None, "", table.access.iam_policy["etag"]):
                raise Aborted("There were concurrent policy changes. Please retry the whole read-modify-write.")
            warehouse.set_access(table, replace(table.access, iam_policy=_iam_policy(body["policy"])))
            return table.access.iam_policy

    @router.get("/{name}/rowAccessPolicies")
    def list_row_policies(project: str, dataset: str, name: str, request: Request) -> Resource:
        table = permitted_table(TableId(project, dataset, name), "rowAccessPolicies.list")
        options = {**request.query_params, "maxResults": request.query_params.get("pageSize", "")}
        return resource_page("rowAccessPolicies", list(table.access.row_policies.values()), options)

    @router.post("/{name}/rowAccessPolicies")
    def insert_row_policy(project: str, dataset: str, name: str, body: Resource) -> Resource:
        needed = ("rowAccessPolicies.create", "rowAccessPolicies.setIamPolicy", "tables.getData")
        with warehouse.lock:
            table = permitted_table(TableId(project, dataset, name), *needed)
            policy = _row_policy(table, body, warehouse.clock.now())
            policy_id = policy["rowAccessPolicyReference"]["policyId"]
            if policy_id in table.access.row_policies:
                raise Duplicate(f"Row access policy {policy_id} on table {table.id}")
            policies = {**table.access.row_policies, policy_id: policy}
            warehouse.set_access(table, replace(table.access, row_policies=policies))
            return policy

    return router


def _new_etag() -> str:
    return base64.b64encode(bytes.fromhex(new_token())).decode()


def _iam_policy(asked: Resource) -> Resource:
    refuse_unknown(asked, {"version", "etag", "bindings"}, "an IAM policy")
    bindings = [binding for binding in asked.get("bindings") or () if binding.get("members")]
    for binding in bindings:
        refuse_unknown(binding, {"role", "members"}, "an IAM binding")
        if not binding.get("role"):
            raise Invalid("An IAM binding needs a role")
    return {"version": 1, "etag": _new_etag()} | ({"bindings": bindings} if bindings else {})


def _row_policy(table: Table, asked: Resource, now: float) -> Resource:
    """`grantees` is input only, so it is left out."""
    refuse_unknown(asked, _ROW_POLICY_KEYS, "a row access policy")
    reference = asked["rowAccessPolicyReference"]
    if reference != {**table.id.reference(), "policyId": reference["policyId"]}:
        raise Invalid("The row access policy's reference does not match the table of the request")
    if not re.fullmatch(r"[A-Za-z0-9_]{1,256}", reference["policyId"]):
        raise Invalid("A row access policy's ID holds at most 256 letters, digits and underscores")
    if table.definition.view_query or not asked.get("filterPredicate"):
        raise Invalid("A row access policy needs a filterPredicate, and a table that is not a view")
    time = datetime.fromtimestamp(now, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return {
        "etag": _new_etag(),
        "rowAccessPolicyReference": reference,
        "filterPredicate": asked["filterPredicate"],
        "creationTime": time,
        "lastModifiedTime": time,
    }
