"""Every test here runs on both kinds of control database."""

import secrets
import subprocess

import pytest

from tailrace.sandbox.packages import install
from tailrace.sandbox.ports import free_port
from tailrace.sandbox.postgresql import DEFAULT_VERSION
from tests.support.cluster import Cluster


@pytest.fixture(scope="package")
def clustered(tmp_path_factory):
    """Stopped once this folder is done, since even an idle cluster polls."""
    with Cluster(tmp_path_factory.mktemp("cluster"), lease_seconds=4) as cluster:
        cluster.start_all()
        yield cluster.api


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)], autouse=True)
def tailrace(request):
    return request.getfixturevalue("embedded" if request.param == "sqlite" else "clustered")


@pytest.fixture
def name():
    return f"n{secrets.token_hex(5)}"


@pytest.fixture
def source(name):
    """A connection's body. Nothing listens on its port."""
    address = {"host": "127.0.0.1", "port": free_port(), "database": "shop"}
    return {"name": f"{name}-source", "type": "postgresql", **address, "username": "u", "password": f"secret-{name}"}


@pytest.fixture
def stream(tailrace, name, source):
    """A stream's body, whose connections exist."""
    emulator = {"rest": f"127.0.0.1:{free_port()}", "grpc": f"127.0.0.1:{free_port()}"}
    destination = {"name": f"{name}-destination", "type": "bigquery", "project_id": "p", "emulator": emulator}
    for body in (source, destination):
        tailrace.call("POST", "/connections", body)
    yield {"name": name, "source": source["name"], "destination": destination["name"], "target": {"dataset": "d"}}
    tailrace.request("DELETE", f"/streams/{name}", force=True)


@pytest.fixture
def browser(tailrace, cleanup):
    """Makes clients that each seem to come from an address of their own, as they would through a proxy."""

    def make():
        return cleanup.enter_context(tailrace.client(**{"X-Forwarded-For": f"2001:db8:{secrets.token_hex(2)}::1"}))

    return make


@pytest.fixture
def sign_in(tailrace, browser, name):
    """Makes the user `name`, whose password is `password-` and that, unless it has before. Returns a new session."""

    def sign_in(role="viewer"):
        login = {"name": name, "password": f"password-{name}"}
        tailrace.request("POST", "/users", login | {"role": role})
        client = browser()
        client.headers["X-CSRF-Token"] = client.post("/session", json=login).raise_for_status().json()["csrf_token"]
        return client

    return sign_in


@pytest.fixture
def stored_bytes(tailrace):
    """All of the control database, and the log."""

    def read():
        if url := tailrace.environment.get("TAILRACE_DATABASE_URL"):
            stored = subprocess.check_output([install("postgresql", DEFAULT_VERSION) / "pg_dump", url])
        else:
            stored = b"".join(file.read_bytes() for file in tailrace.data_dir.glob("control.db*"))
        return stored + tailrace.log_path.read_bytes()

    return read
