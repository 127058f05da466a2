"""`tailrace serve` and its data folder."""

import re
import socket
import sqlite3
import stat
from contextlib import closing

import pytest

from tailrace.sandbox.errors import StartError
from tailrace.sandbox.ports import free_port
from tests.support.command import run_tailrace
from tests.support.served_console import assert_serves_console
from tests.support.server import variables

SOURCE = {"name": "shop", "type": "postgresql", "host": "127.0.0.1", "database": "d", "username": "u", "password": "p"}
CLUSTER = {"database_url": "postgres://u:top-secret@127.0.0.1:1/d", "broker_url": "redis://127.0.0.1:1"}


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
    result = run_tailrace("serve", *options)
    assert (result.returncode, advice in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({}, "A cluster needs TAILRACE_DATABASE_URL"),
        (CLUSTER, "Cannot use the control database"),
        (CLUSTER | {"database_url": "mysql://u:top-secret@127.0.0.1/d"}, "TAILRACE_DATABASE_URL: must begin with"),
        (CLUSTER | {"broker_url": "redis://:a@top-secret@127.0.0.1"}, "write @ as %40"),
        (CLUSTER | {"denied_networks": "10.0.0.0/8,intranet"}, "TAILRACE_DENIED_NETWORKS"),
    ],
    ids=["none", "away", "scheme", "unescaped", "network"],
)
def test_a_wrong_cluster_setting_is_named_without_being_quoted(settings, advice):
    result = run_tailrace("scheduler", **variables(**settings))
    assert (result.returncode, advice in result.stderr, "top-secret" in result.stderr) == (1, True, False)


def test_the_console_is_served_but_never_in_place_of_an_error_that_a_program_expects(tailrace):
    assert_serves_console(tailrace.url)

    def answer(path, accept="*/*"):
        response = tailrace.http.get(path, headers={"Accept": accept})
        return response.status_code, response.headers["Content-Type"].partition(";")[0]

    assert (answer("/"), answer("/nowhere", "text/html")) == ((200, "text/html"), (404, "text/html"))
    for path in ("/healthzz", "/api/v1/nowhere", "/assets/gone.js", "/assets/%2e%2e/%2e%2e/app.py", "/assets/%00"):
        assert answer(path) == (404, "application/problem+json"), path


def test_an_idle_connection_outlasts_the_five_seconds_for_which_clients_reuse_one(tailrace):
    with socket.create_connection(("127.0.0.1", tailrace.port), timeout=6) as client, pytest.raises(TimeoutError):
        client.sendall(b"GET /healthz HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
        while client.recv(4096):
            pass


def test_the_first_start_prints_a_link_that_makes_one_admin(own_tailrace, tmp_path):
    server = own_tailrace()
    [link] = re.findall(r"http\S+/setup#\S+", server.log_path.read_text())

    def set_up(link, name):
        return run_tailrace("setup", link, "--name", name, stdin="a long password\n", XDG_CONFIG_HOME=tmp_path)

    assert (set_up(f"{link}x", "mallory").returncode, server.call("GET", "/setup")["needed"]) == (4, True)
    assert "as ada (admin)" in set_up(link, "Ada").stdout
    assert (set_up(link, "mallory").returncode, server.call("GET", "/setup")["needed"]) == (4, False)
    assert run_tailrace("whoami", XDG_CONFIG_HOME=tmp_path).stdout == f"ada (admin) at {server.url}\n"
    for method, body in (("DELETE", None), ("PATCH", {"role": "viewer"}), ("PATCH", {"disabled": True})):
        assert server.refusal(method, "/users/ada", body)["code"] == "last_admin"
    server.stop()
    server.start()
    assert server.log_path.read_text().count("/setup#") == 1


def test_a_token_and_a_key_are_made_once_and_kept_private(own_tailrace):
    server = own_tailrace(admin_token="")
    token = (server.data_dir / "admin.token").read_text().strip()
    server.http.headers["Authorization"] = f"Bearer {token}"
    server.call("POST", "/connections", SOURCE)
    for name in ("admin.token", "secret.key", "control.db"):
        assert stat.S_IMODE((server.data_dir / name).stat().st_mode) == 0o600
    server.stop()

    key = (server.data_dir / "secret.key").rename(server.data_dir / "elsewhere")
    with pytest.raises(StartError, match="encrypted with another key"):
        server.start()
    server.environment["TAILRACE_SECRET_KEY"] = key.read_text().strip()
    server.start()
    assert server.call("PATCH", "/connections/shop", {"username": "v"})["has_secrets"]
    assert token not in server.log_path.read_text()
    server.stop()

    with closing(sqlite3.connect(server.data_dir / "control.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StartError, match="newer"):
        server.start()


def test_a_control_database_that_the_role_does_not_own_is_refused_in_whole_sentences(rig):
    rig.sql("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    rig.server.connect().execute(f"CREATE ROLE {rig.name}_guest LOGIN PASSWORD 'guest'").connection.close()
    url = f"postgresql://{rig.name}_guest:guest@127.0.0.1:{rig.server.port}/{rig.name}"
    result = run_tailrace("migrate", **variables(**CLUSTER | {"database_url": url}))
    assert "permission denied for schema public. Check TAILRACE_DATABASE_URL" in result.stderr
