"""The rule on addresses. Nothing here connects to one that is denied, or looks a name up outside this machine."""

import socket
from ipaddress import ip_network

import pytest

from tailrace.core.errors import NeedsPersonError
from tailrace.network.addresses import AddressPolicy
from tests.support.listener import Listener


@pytest.mark.parametrize(
    "host",
    [
        "169.254.169.254",
        "169.254.0.1",
        "2852039166",
        "0xA9FEA9FE",
        "0251.0376.43518",
        "fe80::1",
        "[fe80::1%eth0]",
        "::ffff:169.254.169.254",
        "64:ff9b::a9fe:a9fe",
        "fd00:ec2::254",
        "Metadata.Google.Internal.",
    ],
)
def test_a_link_local_address_is_refused_however_it_is_written(host):
    assert AddressPolicy().problem(host).code == "address_denied"


@pytest.mark.parametrize("host", ["10.1.2.3", "127.0.0.1", "169.253.255.255", "2001:db8::1", "db.internal"])
def test_other_addresses_are_allowed(host):
    assert AddressPolicy().problem(host) is None


@pytest.mark.parametrize("host", ["127.0.0.1", "127.1", "0.0.0.0", "::ffff:127.0.0.1", "::ffff:0.0.0.0"])
def test_a_denied_network_is_refused_however_it_is_written(host):
    assert "TAILRACE_DENIED_NETWORKS" in AddressPolicy([ip_network("127.0.0.0/8")]).problem(host).fix


def test_a_name_is_refused_if_any_of_its_addresses_is(monkeypatch):
    answers = [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, 0)) for address in ("10.0.0.1", "169.254.1.1")]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: answers)
    with pytest.raises(NeedsPersonError, match=r"db\.example leads to 169\.254\.1\.1"):
        AddressPolicy().resolve("db.example")


@pytest.mark.slow
def test_the_deny_list_holds_for_what_is_typed_and_for_what_a_name_leads_to(own_tailrace, cleanup):
    tailrace = own_tailrace(denied_networks="127.0.0.0/8, ::1")
    listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    listener.setblocking(False)
    port = listener.getsockname()[1]
    source = {"type": "postgresql", "host": "localhost", "port": port, "database": "d", "username": "u"}
    bodies = {
        "direct": source,
        "tunnel": source | {"tunnel": {"host": "localhost", "port": port, "username": "u"}},
        "emulator": {
            "type": "bigquery",
            "project_id": "p",
            "emulator": dict.fromkeys(("rest", "grpc"), f"localhost:{port}"),
        },
    }
    for name, body in bodies.items():
        tailrace.call("POST", "/connections", {"name": name, **body})
        assert [p["code"] for p in tailrace.call("POST", f"/connections/{name}/test")["problems"]] == ["address_denied"]
    for name, patch in (
        ("direct", {"host": "127.0.0.1"}),
        ("tunnel", {"tunnel": {"host": "127.0.0.1"}}),
        ("emulator", {"emulator": {"grpc": f"[::1]:{port}"}}),
    ):
        assert tailrace.refusal("PATCH", f"/connections/{name}", patch)["code"] == "address_denied"
    channel = {"name": "hook", "url": f"json://127.0.0.1:{port}/"}
    assert tailrace.refusal("POST", "/alert-channels", channel)["code"] == "address_denied"
    with pytest.raises(BlockingIOError):
        listener.accept()


def test_an_emulator_cannot_redirect_a_worker_elsewhere(rig):
    with Listener() as elsewhere, Listener(lambda _: (302, {}, ("Location", f"http://{elsewhere.address}/"))) as decoy:
        path = f"/connections/{rig.name}-destination"
        rig.tailrace.call("PATCH", path, {"emulator": {"rest": decoy.address}})
        assert not rig.tailrace.call("POST", f"{path}/test")["valid"]
    assert (bool(decoy.requests), elsewhere.requests) == (True, [])
