"""`tailrace serve` and its data folder."""

import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tailrace.migrations.runner import migrate
from tailrace.models.database import Database
from tailrace.models.tables import Base
from tailrace.sandbox.errors import StartError
from tailrace.sandbox.ports import free_port


def test_the_migrations_build_what_the_models_describe(tmp_path):
    with closing(Database(tmp_path / "control.db")) as database:
        for _ in range(2):
            migrate(database)
        with database.engine.connect() as connection:
            assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


@pytest.mark.parametrize(
    ("option", "advice"),
    [
        ("--port={server.port}", "the port is in use. Choose another --port"),
        ("--data-dir={server.data_dir}", "Another Tailrace is using"),
        ("--data-dir={server.log_path}", "Choose another --data-dir"),
        ("--max-streams=0", "--max-streams: Input should be greater"),
    ],
)
def test_what_keeps_the_server_from_starting_is_named(tailrace, tmp_path, option, advice):
    options = [f"--port={free_port()}", f"--data-dir={tmp_path}", option.format(server=tailrace)]
    result = subprocess.run([sys.executable, "-m", "tailrace", "serve", *options], capture_output=True, text=True)
    assert (result.returncode, advice in result.stderr, "Traceback" in result.stderr) == (1, True, False)


def test_a_token_and_a_key_are_made_once_and_kept_private(own_tailrace, source):
    server = own_tailrace(admin_token="")
    token = (server.data_dir / "admin.token").read_text().strip()
    server.http.headers["Authorization"] = f"Bearer {token}"
    server.call("POST", "/connections", source)
    for name in ("admin.token", "secret.key", "control.db"):
        assert stat.S_IMODE((server.data_dir / name).stat().st_mode) == 0o600
    server.stop()

    key = (server.data_dir / "secret.key").rename(server.data_dir / "elsewhere")
    with pytest.raises(StartError, match="encrypted with another key"):
        server.start()
    server.environment["TAILRACE_SECRET_KEY"] = key.read_text().strip()
    server.start()
    assert server.call("PATCH", f"/connections/{source['name']}", {"username": "v"})["has_secrets"]
    assert token not in server.log_path.read_text()
    server.stop()

    with closing(sqlite3.connect(server.data_dir / "control.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StartError, match="newer"):
        server.start()
