"""Migrations, backups and keys."""

import re
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from tailrace.core.errors import NeedsPersonError
from tailrace.migrations.runner import latest_schema, migrate, schema_of
from tailrace.models.tables import Base
from tailrace.sandbox.errors import StartError
from tailrace.services.settings import Settings
from tailrace.services.vault import Vault
from tests.support.cluster import url_of
from tests.support.command import run_tailrace
from tests.support.server import Server, is_alive, variables
from tests.support.waiting import eventually

SOURCE = {"name": "shop", "type": "postgresql", "host": "127.0.0.1", "database": "d", "username": "u", "password": "p"}
FIRST_SCHEMAS_ROWS = """
INSERT INTO connections VALUES
('a', 'shop', 'postgresql', '{"host": "127.0.0.1", "database": "d", "username": "u"}', NULL, 1, 1),
('b', 'wh', 'bigquery', '{"project_id": "p", "emulator": {"rest": "localhost:1", "grpc": "localhost:1"}}', NULL, 1, 1);
INSERT INTO streams (id, name, source_id, destination_id, state, deleting, settings,
                     run, failures, requests, requests_served, created_at, updated_at)
VALUES ('s', 'old', 'a', 'b', 'paused', false,
        '{"target": {"dataset": "d"}, "source_options": {}, "backfill": {"max_tasks": 4}, "tables": {}}',
        1, 0, 0, 0, 1, 1);
INSERT INTO checkpoints (stream_id, position, saved_at) VALUES ('s', '{"text": "0/AB"}', 1e10)
"""


def fill_first_schema(settings):
    with closing(settings.open_database()) as database:
        migrate(database, "0001")
        with database.write() as session:
            for statement in FIRST_SCHEMAS_ROWS.split(";"):
                session.connection().exec_driver_sql(statement)


def test_no_migration_is_drafted_under_a_number_that_is_taken():
    command = [sys.executable, "-m", "tailrace.migrations", "0001", "Again"]
    refused = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (refused.returncode, "has that number" in refused.stderr) == (1, True)


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_the_migrations_build_what_the_models_describe_and_keep_the_rows(kind, tmp_path, own_postgres):
    settings = Settings(data_dir=tmp_path, database_url=url_of(own_postgres()) if kind == "postgresql" else None)
    fill_first_schema(settings)
    with closing(settings.open_database()) as database:
        for _ in range(2):
            migrate(database)
        with database.read() as session:
            assert compare_metadata(MigrationContext.configure(session.connection()), Base.metadata) == []
            assert session.scalar(text("SELECT count(*) FROM checkpoints JOIN streams ON id = stream_id")) == 1


def test_the_embedded_database_is_backed_up_before_it_is_migrated(tmp_path, cleanup):
    cleanup.push(server := Server(tmp_path))
    server.data_dir.mkdir()
    fill_first_schema(Settings(data_dir=server.data_dir))
    (server.data_dir / "backups").write_text("in the way")
    with pytest.raises(StartError, match="Cannot copy"):
        server.start()
    with closing(Settings(data_dir=server.data_dir).open_database()) as database:
        assert schema_of(database) == "0001"

    (server.data_dir / "backups").unlink()
    server.start()
    stream = server.call("GET", "/streams/old")
    assert (stream["state"], stream["checkpoint"]["position"], stream["alerts"]["lag_seconds"]) == (
        "paused",
        "0/AB",
        300,
    )
    assert server.call("PATCH", "/streams/old", {"exclude": ["a.b"]})["exclude"] == ["a.b"]
    server.stop()
    server.start()
    [backup] = (server.data_dir / "backups").iterdir()
    assert backup.stat().st_mode & 0o777 == 0o600
    with closing(sqlite3.connect(backup)) as database:
        assert database.execute("SELECT version_num, name FROM alembic_version, streams").fetchall() == [
            ("0001", "old")
        ]


def test_a_cluster_runs_only_on_the_schema_that_it_knows(own_cluster):
    cluster = own_cluster().start_all()
    settings = variables(**cluster.settings)
    running = {server: psutil.Process(server.pid) for server in (cluster.api, *cluster.workers, *cluster.schedulers)}
    with cluster.database.connect() as control:
        control.execute("UPDATE alembic_version SET version_num = '9999'")
        for server, process in running.items():
            eventually(lambda process=process: not is_alive(process))
            assert server.stop() == 1
        assert cluster.api.log_path.read_text().count("upgraded by a newer Tailrace") == 3
        for command in ("worker", "migrate"):
            result = run_tailrace(command, **settings)
            assert (result.returncode, "newer Tailrace" in result.stderr) == (1, True)
        control.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    assert "Run `tailrace migrate`" in run_tailrace("scheduler", **settings).stderr
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: run_tailrace("migrate", **settings), range(2)))
    assert {result.stdout for result in results} == {f"The control database has schema {latest_schema()}.\n"}


def test_a_backup_of_a_running_server_opens_elsewhere(own_tailrace):
    server, other = own_tailrace(secret_key="k" * 16), own_tailrace(secret_key="k" * 16)
    created = server.call("POST", "/connections", SOURCE)
    other.stop()
    target = other.data_dir / "control.db"
    assert "exists" in run_tailrace("backup", target, "--data-dir", server.data_dir).stderr
    for file in other.data_dir.glob("control.db*"):
        file.unlink()
    assert run_tailrace("backup", target, "--data-dir", server.data_dir).returncode == 0
    other.start()
    assert other.call("GET", "/connections/shop") == created


@pytest.mark.slow
def test_the_key_in_the_data_folder_is_rotated_and_streams_go_on(new_rig, own_tailrace):
    rig = new_rig(tailrace=(server := own_tailrace()))
    rig.sql("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE odd (day date PRIMARY KEY)")
    rig.run()
    rig.sql("INSERT INTO odd VALUES ('infinity')")
    assert rig.trouble() == {"public.odd": "dead_letters"}
    server.request("POST", "/alert-channels", {"name": "c", "url": "json://127.0.0.1:1"}, {"Idempotency-Key": "k"})
    assert "Another Tailrace is using" in run_tailrace("rotate-key", "--data-dir", server.data_dir).stderr
    server.stop()
    old = (server.data_dir / "secret.key").read_text().strip()
    assert "Encrypted 4 stored values" in run_tailrace("rotate-key", "--data-dir", server.data_dir).stdout
    assert [path.read_text().strip() for path in (server.data_dir / "backups").iterdir()] == [old]
    [new] = (server.data_dir / "secret.key").read_text().split()
    with closing(sqlite3.connect(server.data_dir / "control.db")) as database:
        tokens = re.findall(r"gAAAAA[\w=-]+", "".join(database.iterdump()))
    assert len(tokens) == 4 and all(map(Vault([new]).open, tokens))
    with pytest.raises(NeedsPersonError):
        Vault([old]).open(tokens[0])
    server.start()
    assert server.call("GET", f"{rig.path}/dead-letters/1")["row"] == {"day": "infinity"}
    rig.sql("INSERT INTO t VALUES (1); DELETE FROM odd")
    rig.assert_equal()


def test_a_clusters_key_is_rotated_while_it_runs(own_cluster):
    old, new = "the old secret key", "the new secret key"
    cluster = own_cluster(secret_key=old, fallback_secret_keys=new)
    [api] = cluster.start(cluster.api)
    api.call("POST", "/connections", SOURCE)
    only_new = variables(**cluster.settings | {"secret_key": new, "fallback_secret_keys": ""})
    assert "encrypted with another key" in run_tailrace("scheduler", **only_new).stderr
    assert run_tailrace("rotate-key", **only_new | variables(fallback_secret_keys=old)).returncode == 0
    assert api.call("GET", "/connections/shop")["secrets"] == ["password"]
    [later] = cluster.start(cluster.new_api(secret_key=new, fallback_secret_keys=""))
    assert later.call("GET", "/connections/shop")["secrets"] == ["password"]
    assert [entry["action"] for entry in later.items("/audit-log")] == ["rotate_key", "create_connection"]
