import tempfile
from pathlib import Path

import pytest

from tailrace.sandbox.postgresql import PostgresServer
from tailrace.sandbox.unprivileged import Unprivileged
from tests.support.bastion import Bastion
from tests.support.certificates import Authority

AUTHORITY = Authority()
# Over TLS a role needs a certificate as well as its password. The tests' own sessions fall back to the clear.
ACCESS = "hostssl all all all scram-sha-256 clientcert=verify-full\nhostnossl all all all scram-sha-256\n"


@pytest.fixture(scope="module")
def tls_postgres():
    with tempfile.TemporaryDirectory() as folder:
        texts = (*AUTHORITY.issue("localhost"), AUTHORITY.certificate, ACCESS)
        files = {name: Path(folder, name) for name in ("ssl_cert_file", "ssl_key_file", "ssl_ca_file", "hba_file")}
        for path, text in zip(files.values(), texts, strict=True):
            path.touch(mode=0o600)
            path.write_text(text)
        Unprivileged().hand_over(Path(folder), *files.values())
        with PostgresServer(settings={"ssl": "on", **files}) as server:
            yield server


@pytest.fixture
def rig(new_rig, tls_postgres):
    return new_rig(server=tls_postgres)


def secure(rig, **changes):
    certificate, key = AUTHORITY.issue(rig.name)
    tls = {"ssl_mode": "verify-full", "ssl_ca": AUTHORITY.certificate, "ssl_client_certificate": certificate}
    fields = {"host": "localhost", "password": rig.password, "ssl_client_key": key, **tls}
    rig.tailrace.call("PATCH", rig.source_path, fields | changes)


def errors(rig):
    report = rig.tailrace.call("POST", f"{rig.source_path}/test")
    return [problem for problem in report["problems"] if problem["severity"] == "error"]


def test_a_stream_runs_over_verified_tls_with_a_client_certificate(rig):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT n, 0 FROM generate_series(1, 20000) n")
    secure(rig)
    with rig.traffic("UPDATE t SET n = n + 1 WHERE id < 50"):
        rig.run(backfill={"chunk_rows": 5000})
    rig.assert_equal()
    sessions = "SELECT DISTINCT ssl, client_dn FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) "
    sessions += "WHERE datname = current_database() AND application_name LIKE 'tailrace%'"
    assert rig.admin.execute(sessions).fetchall() == [(True, f"/CN={rig.name}")]


def test_a_backlog_of_small_changes_is_not_read_one_tls_record_at_a_time(rig):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY)")
    secure(rig)
    rig.run()
    with rig.paused():
        rig.sql("DO $$ BEGIN FOR n IN 1..20000 LOOP INSERT INTO t VALUES (n); COMMIT; END LOOP; END $$")
    rig.assert_equal()


def test_a_server_or_a_client_that_cannot_be_verified_is_refused_with_the_fix(rig):
    stranger = Authority("Another authority")
    its_certificate, its_key = stranger.issue(rig.name)
    for changes, fix in (
        ({"ssl_ca": stranger.certificate}, "Set ssl_ca"),
        ({"ssl_ca": None}, "Set ssl_ca"),
        ({"host": "127.0.0.1"}, "a host that the certificate names"),
        ({"ssl_client_certificate": None, "ssl_client_key": None}, "ssl_client_certificate"),
        ({"ssl_client_key": its_key}, "ssl_client_key"),
        ({"ssl_client_certificate": its_certificate, "ssl_client_key": its_key}, "ssl_client_certificate"),
    ):
        secure(rig, **changes)
        [problem] = errors(rig)
        assert (problem["code"], fix in problem["fix"]) == ("source_refused", True), problem
    secure(rig, host="127.0.0.1", ssl_mode="verify-ca")
    assert errors(rig) == []


def test_the_workers_own_certificate_and_password_are_not_lent(new_rig, own_tailrace, tls_postgres, tmp_path):
    rig = new_rig(server=tls_postgres, tailrace=own_tailrace())
    rig.tailrace.stop()
    for variable, text in zip(("PGSSLCERT", "PGSSLKEY"), AUTHORITY.issue(rig.name), strict=True):
        (path := tmp_path / variable).touch(mode=0o600)
        path.write_text(text)
        rig.tailrace.environment[variable] = str(path)
    rig.tailrace.environment["PGPASSWORD"] = rig.password
    rig.tailrace.start()
    secure(rig, ssl_client_certificate=None, ssl_client_key=None)
    assert ["client certificate" in problem["message"] for problem in errors(rig)] == [True]
    secure(rig, password=None)
    assert ["no password" in problem["message"] for problem in errors(rig)] == [True]


def test_the_servers_name_is_verified_through_a_tunnel_too(rig):
    with Bastion(rig.server.port) as bastion:
        secure(rig, host="127.0.0.1", tunnel=bastion.tunnel)
        assert ["does not match" in problem["message"] for problem in errors(rig)] == [True]
        secure(rig, tunnel=bastion.tunnel)
        assert errors(rig) == []
