import os
import pty
import subprocess
import sys

from tailrace.sandbox.ports import free_port
from tests.support.command import run_tailrace
from tests.support.listener import Listener
from tests.support.waiting import eventually

ODD = "[red]\x1b[2J/x"


def test_a_stream_from_a_pasted_url_to_its_deletion(rig, cli):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT n, 0 FROM generate_series(1, 1500) n")
    rig.sql(
        f'CREATE TABLE "{ODD}" (id int PRIMARY KEY); INSERT INTO "{ODD}" VALUES (1); CREATE UNLOGGED TABLE out (n int)'
    )
    name, source = rig.name, f"{rig.name}-pasted"
    url = f"postgres://{name}:wrong@127.0.0.1:{rig.server.port}/{name}?application_name=shop"
    assert "password." in cli("connections", "create", source, url, "--dry-run", exits=6).stdout
    assert "bigquery://project" in cli("connections", "types").stdout
    assert "application_name" in cli("connections", "create", source, "-", stdin=f'DATABASE_URL="{url}"\n').stderr
    assert "Fix: Correct the connection's username or password." in cli("connections", "test", source, exits=6).stdout
    assert "Give the name first" in cli("connections", "test", url, exits=2).stderr
    assert cli("connections", "update", source, "--set", "password=null", "--json").json()["secrets"] == []
    cli("connections", "update", source, "--ask-password", stdin=f"{rig.password}\n")
    assert "ALTER SYSTEM SET max_slot_wal_keep_size" in cli("connections", "test", source).stdout
    assert f"127.0.0.1:{rig.server.port}/{name}" in cli("connections", "list", "--search", source).stdout
    assert "public.[red]\\x1b[2J/x" in cli("connections", "discover", source).stdout

    ends = ("--source", source, "--destination", f"{name}-destination", "--dataset", name, "--table", "{table}")
    assert f"local.{name}.t" in cli("streams", "create", name, *ends, "--dry-run").stdout
    cli("streams", "create", name, *ends, "--include", "absent.*", "--set", "backfill.chunk_rows=500")
    assert "no table that it can copy" in cli("streams", "start", name, exits=6).stderr
    assert cli("wait", name, "--json", exits=8).json()["code"] == "stream_not_started"
    cli("streams", "update", name, "--include", "public.*", "--set", 'tables."public.t".exclude_columns=["n"]')
    assert f"local.{name}.t" in cli("streams", "validate", name).stdout
    assert cli("--json", "streams", "start", name, "--no-backfill").json()["state"] == "running"
    assert "Started backfills: 2." in cli("objects", "start-backfill", name).stdout
    waited = cli("wait", name)
    assert (waited.stdout, "public.out" in waited.stderr) == (f"Stream {name} has caught up.\n", True)
    rig.assert_equal()

    table = cli("objects", "list", name, "--sort", "-rows_done").stdout.splitlines()
    assert table[1].split()[:5] == ["public.t", "flowing", "completed", "100%", "1,500"]
    assert cli("objects", "show", name, f"public.{ODD}", "--json").json()["backfill"]["rows_done"] == 1
    assert len(cli("objects", "chunks", name, "public.t", "--json").json()["items"]) == 3
    columns = cli("objects", "columns", name, "public.t").stdout.splitlines()
    assert [line.split() for line in columns[1:]] == [["id", "integer", "yes", "id", "INT64"], ["n", "left_out"]]
    assert cli("objects", "preview", name, f"public.{ODD}").stdout.splitlines()[1].split()[0] == "1"
    assert "100%" in cli("streams", "overview", "--search", name).stdout
    assert "is paused" in cli("streams", "pause", name).stdout
    assert cli("streams", "list", "--search", name).stdout.splitlines()[1].split()[:2] == [name, "paused"]
    cli("streams", "resume", name)
    cli("streams", "update", name, "--set", "policies.on_schema_change=park")
    rig.sql("ALTER TABLE t ADD added int")
    assert "public.t: Column added was added" in cli("wait", name, exits=8).stderr
    troubled = cli("objects", "list", name, "--problems", "--json").json()["items"]
    assert [each["name"] for each in troubled] == ["public.out", "public.t"]
    assert "object_parked" in cli("streams", "events", name, "--object", "public.t").stdout

    assert "is used by" in cli("connections", "delete", source, "--yes", exits=1).stderr
    assert "Add --yes" in cli("streams", "delete", name, exits=2).stderr
    cli("streams", "delete", name, "--yes")
    assert rig.slot("slot_name") is None
    assert "No stream is named" in cli("streams", "show", name, exits=5).stderr


def test_wait_draws_progress_on_a_terminal_and_times_out_with_what_is_behind(rig, cli):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 10000); ANALYZE t")
    rig.start(backfill={"max_rows_per_second": 100})
    assert "public.t: Its backfill is" in cli("wait", rig.name, "--timeout", "0.5", exits=7).stderr
    ours, theirs = pty.openpty()
    variables = {"TAILRACE_TOKEN": rig.tailrace.token, "TERM": "xterm", "COLUMNS": "100", "LANG": "C.UTF-8"}
    command = [sys.executable, "-m", "tailrace", "wait", rig.name, "--url", rig.tailrace.url]
    with subprocess.Popen(command, stdout=theirs, env=variables) as waiting, open(ours, "rb", buffering=0) as screen:
        os.close(theirs)
        seen = b""
        while "\u2501".encode() not in seen or b"Backfills to go: 1" not in seen:
            seen += screen.read(4096)
        rig.patch(backfill={"max_rows_per_second": None})
        while b"has caught up" not in seen:
            seen += screen.read(4096)
    assert waiting.returncode == 0


def test_users_log_in_and_tokens_and_channels_are_managed(tailrace, cli, tmp_path):
    name, password = f"u{free_port()}@example.com", "a long password\n"
    cli("users", "create", name, "--role", "operator", stdin=password)
    as_user = {"TAILRACE_TOKEN": "", "TAILRACE_URL": ""}
    cli("login", tailrace.url, "--name", name, stdin="wrong\n", exits=4, **as_user)
    cli("login", tailrace.url, "--name", name, stdin=password, **as_user)
    assert (tmp_path / "tailrace/logins.json").stat().st_mode & 0o777 == 0o600
    assert "needs the role admin" in cli("users", "list", exits=4, **as_user).stderr
    token = cli("tokens", "create", "ci", "--role", "viewer", **as_user).stdout
    cli("logout", **as_user)
    me = cli("whoami", "--json", TAILRACE_TOKEN=token).json()
    assert (me["name"], me["role"]) == (name, "viewer")
    assert [each["name"] for each in tailrace.items("/tokens") if each["user"] == name] == ["ci"]
    cli("tokens", "revoke", me["token_id"])
    cli("workers", "list", TAILRACE_TOKEN=token, exits=4)
    assert "Revoked token cli-" in cli("audit", "--actor", name).stdout

    with Listener() as hook:
        cli("channels", "create", "cli", "-", "--stream", "none", stdin=f"json://{hook.address}\n")
        cli("channels", "test", "cli")
    assert len(hook.requests) == 1
    cli("channels", "test", "cli", exits=6)
    cli("channels", "delete", "cli", "-y")


def test_the_token_in_the_data_folder_is_found_and_an_absent_server_is_named(own_tailrace, tmp_path):
    server = own_tailrace(admin_token="")
    local = {"TAILRACE_DATA_DIR": server.data_dir, "XDG_CONFIG_HOME": tmp_path}
    assert " ready " in run_tailrace("workers", "list", "--url", f"127.0.0.1:{server.port}", **local).stdout
    server.stop()
    result = run_tailrace("--url", server.url, "alerts", "list", "--json", **local)
    assert (result.returncode, result.json()["code"]) == (3, "server_unreachable")


def test_a_refused_start_says_how_to_go_on_and_no_cost_is_given_for_unknown_sizes(rig, cli):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY) WITH (autovacuum_enabled = false)")
    name = rig.name
    ends = ("--source", f"{name}-source", "--destination", f"{name}-destination", "--dataset", name)
    assert "$" not in cli("streams", "create", name, *ends, "--dry-run").stdout
    rig.sql("CREATE TABLE sized AS SELECT generate_series(1, 99) id; ALTER TABLE sized ADD PRIMARY KEY (id)")
    rig.sql("ANALYZE sized")
    assert "leaves out 1 table of unknown size" in cli("streams", "create", name, *ends, "--dry-run").stdout

    refused = cli("streams", "create", name, *ends, "--include", "absent.*", "--start", exits=6)
    assert refused.stderr.endswith(f"has not started. Once the errors are fixed: tailrace streams start {name}\n")
    assert cli("streams", "start", name, "--no-backfill", exits=6).stderr.endswith(f"{name} --no-backfill\n")
    assert cli("streams", "start", name, "--json", exits=6).json()["code"] == "validation_failed"


def test_a_start_shows_what_its_validation_warned_of(rig, cli):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE keyless (id int)")
    name = rig.name
    ends = ("--source", f"{name}-source", "--destination", f"{name}-destination", "--dataset", name)
    started = cli("streams", "create", name, *ends, "--start")
    assert "max_slot_wal_keep_size is unlimited" in started.stderr
    assert "public.keyless: " in started.stderr
    assert cli("streams", "start", name, "--json").json()["warnings"] == []


def test_no_advice_is_given_that_an_appended_table_cannot_take(rig, cli):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    name = rig.name
    ends = ("--source", f"{name}-source", "--destination", f"{name}-destination", "--dataset", name)
    cli("streams", "create", name, *ends, "--write-mode", "append")
    cli("streams", "start", name, "--no-backfill")
    waited = cli("wait", name)
    assert "appends every row" in waited.stdout + waited.stderr
    verified = cli("verify", name, exits=9)
    assert "verifications repair" not in verified.stdout
    assert "A backfill appends the rows" in verified.stdout + verified.stderr


def test_refusals_speak_of_commands_and_not_of_http(cli):
    assert "You are not signed in" in cli("whoami", exits=4, TAILRACE_TOKEN=None).stderr
    wrong = cli("whoami", exits=4, TAILRACE_TOKEN="wrong").stderr
    assert "does not accept the token" in wrong
    assert "Bearer" not in wrong
    assert cli("streams", "list", "--state", "busy", exits=2).stderr.startswith("state: Input should be")


def test_the_list_says_that_a_paused_stream_has_a_gap(rig, cli):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY)")
    rig.run()
    rig.pause()
    rig.sql("SELECT pg_logical_emit_message(false, 'filler', repeat('x', 3000000))")
    rig.patch(recovery={"max_retained_log_bytes": "2MB"})
    eventually(lambda: rig.stream()["checkpoint"]["gap"])
    assert "max_retained_log_bytes" in cli("streams", "list", "--connection", rig.stream()["source"]).stdout


def test_an_address_with_no_database_ends_at_its_port(cli):
    assert "127.0.0.1:1 (" in cli("connections", "create", "no-database", "mysql://me@127.0.0.1:1").output
    cli("connections", "delete", "no-database", "--yes")
