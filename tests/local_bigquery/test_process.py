"""Starting, stopping, and what survives a restart."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import typer
from google.api_core.exceptions import AlreadyExists, BadRequest
from typer.testing import CliRunner

from tailrace.cli.local_bigquery import local_bigquery
from tests.local_bigquery.support import CDC_FIELDS, Scratch, Server, delete, upsert

FIELDS = {"id": "int64", "v": "double", **CDC_FIELDS}


@pytest.fixture
def start(tmp_path):
    servers = []

    def start():
        servers.append(Server(tmp_path / "data"))
        return servers[-1], Scratch(*servers[-1].clients(), "d")

    yield start
    for server in servers:
        server.stop(signal.SIGKILL)


@pytest.mark.parametrize(("stop_signal", "exit_code"), [(signal.SIGTERM, 0), (signal.SIGKILL, -signal.SIGKILL)])
def test_everything_acknowledged_survives_a_restart(start, stop_signal, exit_code):
    server, scratch = start()
    scratch.rest.create_dataset("d")
    scratch.query("CREATE TABLE t (id INT64, v FLOAT64, s STRUCT<a JSON>, PRIMARY KEY (id) NOT ENFORCED)")
    scratch.query("INSERT t (id) VALUES (7)")
    connection = scratch.connect("t", FIELDS)
    connection.append(upsert("5", id=1, v=1.0), upsert("5", id=2, v=0.0), delete("5", id=3))
    assert len(scratch.query("SELECT * FROM t")) == 3
    table = scratch.rest.get_table("d.t").to_api_repr()
    table["schema"]["fields"][2]["fields"].append({"name": "b", "type": "DATE"})
    table["schema"]["fields"].append({"name": "added", "type": "BIGNUMERIC"})
    server.http.put("/bigquery/v2/projects/local/datasets/d/tables/t", json=table).raise_for_status()
    connection.append(upsert("6", id=1, v=-0.0))
    before = scratch.rest.get_table("d.t")
    policy = scratch.rest.get_iam_policy("d.t")
    policy["roles/bigquery.dataViewer"] = {"user:a@example.com"}
    policies = scratch.rest.set_iam_policy("d.t", policy).to_api_repr(), [scratch.add_row_policy("t", "p", "id > 0")]
    connection.append(upsert("5", id=4, v=0.0))
    assert server.stop(stop_signal) == exit_code
    scratch.close_connections()

    server, scratch = start()
    after = scratch.rest.get_table("d.t")
    assert (after.schema, after.etag) == (before.schema, before.etag)
    assert (scratch.rest.get_iam_policy("d.t").to_api_repr(), scratch.row_policies("t")) == policies
    with pytest.raises(BadRequest, match="CDC"):
        scratch.query("DELETE t WHERE TRUE")
    scratch.connect("t", FIELDS).append(upsert("5", id=1, v=9.0), upsert("4", id=3), upsert("5", id=4, v=4.0))
    scratch.close_connections()
    rows = scratch.query("SELECT id, v, s.b, added FROM t ORDER BY id")
    assert repr([row[:2] for row in rows]) == "[(1, -0.0), (2, 0.0), (4, 4.0), (7, None)]"


def test_every_type_kind_of_statement_and_stream_survives_a_kill(start):
    values = {
        "BOOL": "TRUE",
        "NUMERIC": "NUMERIC '1.5'",
        "BIGNUMERIC": "BIGNUMERIC '1e38'",
        "BYTES": "b'a'",
        "JSON": "JSON '[1]'",
        "DATE": "DATE '2024-01-02'",
        "TIME": "TIME '03:04:05'",
        "DATETIME": "DATETIME '2024-01-02 03:04:05'",
        "TIMESTAMP": "TIMESTAMP '2024-01-02 03:04:05+01'",
        "INTERVAL": "INTERVAL 1 DAY",
        "GEOGRAPHY": "NULL",
        "RANGE<TIMESTAMP>": "NULL",
        "ARRAY<JSON>": "[JSON '{}']",
    }
    columns = ", ".join(f"c{position} {kind}" for position, kind in enumerate(values))
    server, scratch = start()
    scratch.rest.create_dataset("d")
    for statement in (
        "CREATE TABLE t (replaced JSON)",
        f"CREATE OR REPLACE TABLE t (id INT64, gone JSON, {columns})",
        "ALTER TABLE t DROP COLUMN gone",
        *(f"INSERT t VALUES ({key}, {', '.join(values.values())})" for key in (1, 2)),
        "ALTER TABLE t ADD COLUMN added JSON, ADD COLUMN moment TIMESTAMP",
        "ALTER TABLE t RENAME COLUMN added TO renamed",
        "UPDATE t SET renamed = JSON '1' WHERE id = 1",
        "DELETE t WHERE id = 2",
    ):
        scratch.query(statement)
    before = scratch.query("SELECT * FROM t")
    scratch.query("CREATE TABLE log (id INT64, gone JSON, day DATE DEFAULT CURRENT_DATE())")
    stream, finalized = scratch.create_stream("log"), scratch.create_stream("log")
    scratch.connect_stream(stream, {"id": "int64"}).append({"id": 0}, {"id": 1}, offset=0)
    scratch.flush(stream, 0)
    scratch.write.finalize_write_stream(name=finalized)
    scratch.query("ALTER TABLE log DROP COLUMN gone")
    scratch.create_table("v", view={"query": "SELECT id FROM d.log WHERE day IS NOT NULL", "useLegacySql": False})
    server.stop(signal.SIGKILL)
    scratch.close_connections()

    server, scratch = start()
    assert scratch.query("SELECT id FROM log") == [(0,)]
    assert "finalized" in scratch.connect_stream(finalized, {"id": "int64"}).refuse({"id": 9})[1]
    scratch.connect_stream(stream, {"id": "int64"}).append({"id": 2}, offset=2)
    scratch.close_connections()
    with pytest.raises(AlreadyExists):
        scratch.flush(stream, 0)
    scratch.flush(stream, 2)
    assert scratch.query("SELECT id FROM v ORDER BY id") == [(0,), (1,), (2,)]
    assert (len(before), scratch.query("SELECT * FROM t")) == (1, before)
    assert server.stop(signal.SIGINT) == 0


def test_readers_see_whole_requests_while_writers_run(local):
    local.query("CREATE TABLE t (id INT64, v FLOAT64, PRIMARY KEY (id) NOT ENFORCED)")

    def write(writer):
        connection = local.connect("t", FIELDS)
        for version in range(writer, 60, 3):
            connection.append(*(upsert(f"{version:x}", id=key, v=version) for key in range(50)))

    local.connect("t", FIELDS).append(*(upsert("0", id=key, v=0) for key in range(50)))
    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, writer) for writer in range(3)]
        while not all(writer.done() for writer in writers):
            assert local.query("SELECT COUNT(*), COUNT(DISTINCT v) FROM t") == [(50, 1)]
        for writer in writers:
            writer.result()
    assert local.query("SELECT DISTINCT v FROM t") == [(59,)]


def run_command(**options):
    app = typer.Typer()
    app.command()(local_bigquery)
    return CliRunner().invoke(app, [f"--{name.replace('_', '-')}={value}" for name, value in options.items()])


@pytest.mark.parametrize(
    ("taken", "advice"),
    [("port", "in use. Choose another with --port"), ("grpc_port", "with --grpc-port"), ("data_dir", "another")],
)
def test_what_is_in_use_gives_a_clear_error(server, tmp_path, taken, advice):
    result = run_command(**{"port": 0, "grpc_port": 0, "data_dir": tmp_path, taken: getattr(server, taken)})
    assert (result.exit_code, advice in result.output) == (1, True)


def test_the_command_says_which_extra_to_install(monkeypatch, tmp_path):
    monkeypatch.delitem(sys.modules, "tailrace.sandbox.bigquery.server", raising=False)
    monkeypatch.setitem(sys.modules, "duckdb", None)
    result = run_command(data_dir=tmp_path)
    assert (result.exit_code, "[sandbox]" in result.output) == (1, True)
