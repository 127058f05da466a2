"""`tailrace apply` and `tailrace export`."""

import json

import pytest

from tests.support.certificates import Authority

FILE = """
connections:
  - name: {name}-source
    url: ${{SHOP_URL}}
  - name: {name}-destination
    type: bigquery
    project_id: local
    emulator: {{rest: "{rest}", grpc: "{grpc}"}}
streams:
  - name: {name}
    source: {name}-source
    destination: {name}-destination
    include: [public.t]
    target:
      dataset: {name}
      table: "{{table}}"
"""


@pytest.fixture
def file(rig, tmp_path):
    for end in ("source", "destination"):
        rig.tailrace.call("DELETE", f"/connections/{rig.name}-{end}")
    rig.sql("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u VALUES (1)")
    (path := tmp_path / "tailrace.yaml").write_text(FILE.format(name=rig.name, **rig.bigquery.emulator))
    return path


def test_a_file_is_previewed_applied_and_edited(rig, cli, file):
    url = {"SHOP_URL": f"postgresql://{rig.name}:{rig.password}@127.0.0.1:{rig.server.port}/{rig.name}"}
    assert "line 4: the variable SHOP_URL is not set" in cli("apply", "-f", file, exits=2).stderr
    preview = cli("apply", "-f", file, "--dry-run", "--start", "--exit-code", exits=9, **url).stdout
    assert f"+ stream {rig.name}\n" in preview and "    password: (a new secret)\n" in preview
    assert rig.password not in preview + cli("apply", "-f", file, "--dry-run", "--json", **url).stdout
    assert rig.tailrace.items("/connections", q=rig.name) == []

    assert "is running" in cli("apply", "-f", file, "--start", **url).stdout
    rig.assert_equal()
    reader = rig.reader_pid()
    assert (
        cli("apply", "-f", "-", "--start", "--exit-code", stdin=file.read_text(), **url).stdout
        == "No changes: 3 unchanged.\n"
    )
    assert rig.reader_pid() == reader

    file.write_text(file.read_text().replace("[public.t]", "[public.t, public.u]"))
    assert cli("apply", "-f", file, "--dry-run", **url).stdout.splitlines() == [
        f"~ stream {rig.name}",
        '    include: ["public.t"] -> ["public.t", "public.u"]',
        "Dry run: 0 to create, 1 to update, 2 unchanged.",
    ]
    cli("apply", "-f", file, **url)
    rig.assert_equal("u")


def test_a_mistake_is_named_by_its_line_and_nothing_is_applied(rig, cli, file):
    text, url = file.read_text(), {"SHOP_URL": "postgresql://u:p@127.0.0.1/d"}
    for right, wrong, advice in (
        ("project_id", "projectid", "line 7: connections.1.projectid: Unknown name. Did you mean project_id?"),
        ("      table", "      tabel", "line 16: target.tabel: Unknown name. Did you mean table?"),
        (f"source: {rig.name}-", "source: absent-", f"In stream {rig.name}: source: no connection is named"),
    ):
        file.write_text(text.replace(right, wrong))
        assert advice in cli("apply", "-f", file, exits=2, **url).stderr
    assert rig.tailrace.items("/connections", q=rig.name) == []


@pytest.mark.parametrize("flags", [[], ["--json"]], ids=["yaml", "json"])
def test_export_then_apply_changes_nothing(rig, cli, tmp_path, flags):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY, no text)")
    awkward = {
        "exclude": ["*.${not_a_variable}", 'no."0123: #\u00e9\U0001f600"'],
        "tables": {"public.t": {"exclude_columns": ["no"]}},
    }
    rig.run(**awkward, alerts={"retained_log_bytes": "1.5 GB"}, backfill={"max_rows_per_second": 1000})
    certificate, key = (authority := Authority()).issue("client")
    tunnel = {
        "host": "localhost",
        "username": "007",
        "private_key": "top-secret",
        "host_key": "ssh-rsa AAAAB3NzaC1yc2E=",
    }
    tls = {
        "ssl_mode": "verify-ca",
        "ssl_ca": authority.certificate,
        "ssl_client_certificate": certificate,
        "ssl_client_key": key,
    }
    login = {
        "host": "127.0.0.1",
        "database": "null",
        "username": "1e3",
        "password_from": {"env": "ON"},
        "worker_pool": "true",
    }
    rig.tailrace.call(
        "POST", "/connections", {"name": rig.name, "type": "postgresql", "tunnel": tunnel, **tls, **login}
    )

    def everything():
        return [
            (each["name"], each["etag"])
            for kind in ("connections", "streams")
            for each in rig.tailrace.items(f"/{kind}")
        ]

    before, reader = everything(), rig.reader_pid()
    cli("export", "-o", "exported", *flags)
    text = (tmp_path / "exported").read_text()
    assert not [secret for secret in (rig.password, "top-secret", key.splitlines()[1]) if secret in text]
    assert cli("apply", "-f", "exported", "--exit-code").stdout == f"No changes: {len(before)} unchanged.\n"
    assert (everything(), rig.reader_pid(), cli("export", *flags).stdout) == (before, reader, text)
    rig.assert_equal()


def test_a_stream_that_cannot_start_does_not_keep_the_next_from_starting(rig, cli):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY)")
    streams = [rig.definition(name=f"{rig.name}-empty", include=["absent.*"]), rig.definition()]
    result = cli("apply", "-f", "-", "--start", stdin=json.dumps({"streams": streams}), exits=6)
    assert f"{rig.name}-empty was applied, but not started" in result.stderr
    assert rig.stream()["state"] == "running"
