import pytest

from tailrace.sandbox.ports import free_port
from tests.support.bastion import Bastion
from tests.support.waiting import eventually


@pytest.fixture
def bastion(postgres, cleanup):
    return cleanup.enter_context(Bastion(postgres.port))


@pytest.fixture
def rig(bastion, new_rig):
    return new_rig()


def tunnel(rig, bastion, port=None, **changes):
    fields = {"password": rig.password, "port": port or rig.server.port, "tunnel": bastion.tunnel | changes}
    return rig.tailrace.call("PATCH", rig.source_path, fields)


def problem(rig):
    [found] = rig.tailrace.call("POST", f"{rig.source_path}/test")["problems"]
    return found


def test_a_stream_goes_on_through_a_bastion_that_is_restarted_midway(rig, bastion):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT n, 0 FROM generate_series(1, 20000) n")
    assert tunnel(rig, bastion)["secrets"] == ["password", "tunnel.passphrase", "tunnel.private_key"]
    with rig.traffic("UPDATE t SET n = n + 1 WHERE id = (SELECT (random() * 20000)::int)"):
        with rig.tailrace.holding("chunk_before_write", passes=3):
            rig.start(backfill={"chunk_rows": 1000, "max_tasks": 2})
            rig.tailrace.reached("chunk_before_write")
            client_port = rig.value("SELECT client_port FROM pg_stat_activity WHERE pid = %s", [rig.slot("active_pid")])
            assert client_port in {
                each.laddr.port for session in bastion.sessions() for each in session.net_connections()
            }
            bastion.kill()
        eventually(lambda: (rig.stream()["error"] or {}).get("code") == "tunnel_unavailable")
        assert rig.object("t")["backfill"]["state"] == "active"
        bastion.start()
        rig.wait()
    rig.assert_equal()
    assert rig.tailrace.request("DELETE", rig.path).status_code == 204
    assert rig.slot("slot_name") is None


def test_no_credential_goes_to_a_bastion_whose_key_is_not_the_pinned_one(rig, bastion):
    real_key = bastion.file("host.pub").split()[1]
    for host_key in (bastion.file("stranger.pub"), None):
        tunnel(rig, bastion, host_key=host_key)
        found = problem(rig)
        assert (found["code"], real_key in found["message"]) == ("tunnel_host_key", True)
    assert "publickey" not in bastion.log_path.read_text()
    tunnel(rig, bastion, host_key=f"# ssh-keyscan\n[127.0.0.1]:{bastion.port} ssh-ed25519 {real_key}\n")
    assert rig.tailrace.call("POST", f"{rig.source_path}/test")["valid"]
    assert "Accepted publickey" in bastion.log_path.read_text()


def test_each_way_in_which_a_tunnel_fails_is_named(rig, bastion):
    for changes, code in (
        ({"private_key": bastion.file("stranger")}, "tunnel_refused"),
        ({"private_key": None, "password": "wrong"}, "tunnel_refused"),
        ({"passphrase": "wrong"}, "tunnel_key_unusable"),
        ({"password": None, "port": free_port()}, "tunnel_forwarding_denied"),
    ):
        tunnel(rig, bastion, **changes)
        assert problem(rig)["code"] == code
    tunnel(rig, bastion)
    bastion.kill()
    assert problem(rig)["code"] == "tunnel_unavailable"
    refusal = rig.tailrace.refusal("PATCH", rig.source_path, {"tunnel": {"host_key": "SHA256:abc"}})
    assert "not its fingerprint" in refusal["detail"]
