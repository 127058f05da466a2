"""What Google's servers and clients do, in their own words, and what Tailrace makes of it."""

import queue
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest
import requests
from google.api_core import exceptions
from google.cloud.bigquery import SchemaField, Table
from google.cloud.bigquery.job.base import _error_result_to_exception
from google.cloud.bigquery_storage_v1 import types
from google.protobuf.descriptor_pb2 import DescriptorProto
from google.rpc.status_pb2 import Status
from grpc import StatusCode

from tailrace.core.errors import TailraceError
from tailrace.core.identity import StreamIdentity
from tailrace.core.outcome import Buffer
from tailrace.core.schema import Column, Kind, TableSchema
from tailrace.destinations.bigquery.clients import Clients, routing
from tailrace.destinations.bigquery.config import BigQueryConfig
from tailrace.destinations.bigquery.errors import WriteFailure, classified, judge_write
from tailrace.destinations.bigquery.layout import Layout
from tailrace.destinations.bigquery.queries import Queries
from tailrace.destinations.bigquery.target import TableTarget
from tailrace.destinations.bigquery.write.buffers import Buffers
from tailrace.network.addresses import AddressPolicy

RETRIED, DENIED, REFUSED = "destination_unavailable", "destination_permission_denied", "destination_error"
SCHEMA = {"proto_descriptor": DescriptorProto(name="Row", field=[{"name": "id", "number": 1, "type": "TYPE_INT64"}])}


@pytest.fixture
def clients(bigquery):
    with closing(Clients(BigQueryConfig(project_id="local", emulator=bigquery.emulator), AddressPolicy())) as made:
        yield made


@pytest.fixture
def table_path(clients):
    dataset = clients.rest.create_dataset(f"t{secrets.token_hex(5)}")
    return clients.rest.create_table(Table(dataset.table("t"), [SchemaField("id", "INT64")])).path.lstrip("/")


@pytest.fixture
def queries(clients):
    return Queries(clients, StreamIdentity(secrets.token_hex(8), "s"), 1 << 30)


def append_one_row(clients, stream):
    """The call stays open."""
    outbox = queue.SimpleQueue()
    rows = {"writer_schema": SCHEMA, "rows": {"serialized_rows": [b"\x08\x01"]}}
    outbox.put(types.AppendRowsRequest.serialize(types.AppendRowsRequest(write_stream=stream, proto_rows=rows)))
    return outbox, clients.append_rows(iter(outbox.get, None), metadata=routing("write_stream", stream))


def code_of(error):
    with pytest.raises(TailraceError) as raised, classified():
        raise error
    return raised.value.problem.code


@pytest.mark.parametrize(
    ("status", "reason", "message", "code"),
    [
        (403, "quotaExceeded", "Quota exceeded: Your table exceeded quota for imports or query appends", RETRIED),
        (403, "rateLimitExceeded", "Exceeded rate limits: too many table update operations for this table", RETRIED),
        (400, "jobBackendError", "The job encountered an error during execution.", RETRIED),
        (400, "jobInternalError", "The job encountered an internal error during execution.", RETRIED),
        (400, "jobRateLimitExceeded", "Job exceeded rate limits", RETRIED),
        (400, "tableUnavailable", "The table is unavailable.", RETRIED),
        (502, None, "Bad Gateway", RETRIED),
        (403, "accessDenied", "Access Denied: Table p:sales.quotations", DENIED),
        (400, "invalid", "Field quota has changed type from STRING to INTEGER", REFUSED),
        (403, "billingNotEnabled", "Billing has not been enabled for this project.", REFUSED),
        (403, "policyViolation", "VPC Service Controls: Request is prohibited by organization's policy.", REFUSED),
        (501, "notImplemented", "Not implemented", REFUSED),
    ],
)
def test_an_error_is_judged_by_its_reason_and_not_by_the_names_in_it(status, reason, message, code):
    details = [{"reason": reason, "message": message}] if reason else []
    assert code_of(exceptions.from_http_status(status, message, errors=details, response=requests.Response())) == code
    if reason:
        assert code_of(_error_result_to_exception(details[0])) == code


def test_a_refusal_has_bigquerys_words_on_one_line_without_the_request(clients):
    with pytest.raises(TailraceError) as raised, classified():
        clients.rest.query("SELECT 1; SELECT 2", job_id=(job := secrets.token_hex(8)), job_retry=None).result()
    said = "The local BigQuery does not implement multi-statement queries"
    assert raised.value.problem.message == f"BigQuery: {said} (job {job})"


def test_a_failed_job_is_not_retried_merely_because_the_client_does_not_know_its_reason():
    assert code_of(_error_result_to_exception({"reason": "timeout", "message": "The job timed out."})) == REFUSED


@pytest.mark.parametrize(
    ("storage_code", "code", "fix"),
    [
        ("SCHEMA_MISMATCH_EXTRA_FIELDS", RETRIED, "retried"),
        ("KMS_SERVICE_ERROR", RETRIED, "retried"),
        ("KMS_PERMISSION_DENIED", DENIED, "Encrypter/Decrypter"),
        ("INVALID_STREAM_TYPE", REFUSED, "Correct"),
    ],
)
def test_a_storage_error_counts_in_a_response_and_at_the_end_of_a_call(storage_code, code, fix):
    status = Status(code=StatusCode.INVALID_ARGUMENT.value[0], message="No.")
    status.details.add().Pack(types.StorageError.pb()(code=storage_code))
    ended = SimpleNamespace(
        code=lambda: StatusCode.INVALID_ARGUMENT,
        details=lambda: "No.",
        trailing_metadata=lambda: [("grpc-status-details-bin", status.SerializeToString())],
    )
    for failure in (WriteFailure.of_status(status), WriteFailure.of(ended)):
        problem = judge_write(failure, "t").problem
        assert (problem.code, fix in problem.fix) == (code, True)


def test_more_connections_can_be_open_than_one_channel_carries(clients, table_path):
    calls = [append_one_row(clients, f"{table_path}/streams/_default") for _ in range(101)]
    with ThreadPoolExecutor(1) as reader:
        try:
            errors = reader.submit(lambda: {next(call).error.code for _, call in calls}).result(20)
            assert (errors, table_path in Buffers(clients, 20).create(table_path)) == ({0}, True)
        finally:
            for outbox, call in calls:
                outbox.put(None)
                call.cancel()


def test_rows_that_no_flush_can_reach_any_more_are_reported_as_lost(clients, table_path):
    buffers = Buffers(clients, 20)
    outbox, call = append_one_row(clients, name := buffers.create(table_path))
    outbox.put(None)
    assert [response.error.code for response in call] == [0]
    failures = buffers.flush([Buffer("t", name, 2)])
    buffers.finalize([Buffer("t", name, 1)])
    failures |= buffers.flush([Buffer("t", name, 1)])
    assert [error.problem.code for error in failures.values()] == ["appended_rows_lost"] * 2


@pytest.mark.parametrize("lost", ["POST", "GET"])
@pytest.mark.parametrize("how", ["read", "keep_result", "run_once"])
def test_a_query_runs_once_though_an_answer_is_lost_and_no_wait_is_endless(
    bigquery, clients, queries, monkeypatch, how, lost
):
    request, timeouts, losses = clients.rest._http.request, [], [lost]

    def lossy(method, url, **options):
        timeouts.append(options["timeout"])
        response = request(method, url, **options)
        if method in losses and response.ok:
            losses.clear()
            raise requests.ConnectionError
        return response

    monkeypatch.setattr(clients.rest._http, "request", lossy)
    query = f"SELECT '{secrets.token_hex(8)}'"
    getattr(queries, how)("test", query, *{"read": [], "keep_result": [[]], "run_once": ["US", "token", ""]}[how])
    runs = [each for each in bigquery.http.get("/sandbox/queries").json()["items"] if each["query"] == query]
    assert (len(runs), None in timeouts) == (1, False)


@pytest.mark.parametrize(
    ("count", "appends", "fits"), [(1999, False, True), (2000, False, False), (9000, True, True), (10_000, True, False)]
)
def test_a_table_with_more_columns_than_bigquery_takes_is_found_before_its_first_write(count, appends, fits):
    columns = tuple(Column(name=f"c{number}", kind=Kind.INT64) for number in range(count))
    table = TableSchema(namespace="s", table="t", columns=columns, key=("c0",), appends=appends)
    placement = {"columns": {column.name: column.name for column in columns}}
    layout = Layout(table, placement, TableTarget(dataset="d"), SimpleNamespace(ordering_fields=()))
    assert (layout.mistake(is_new=False) is None) == fits
