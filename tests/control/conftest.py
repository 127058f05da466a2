import secrets

import pytest

from tailrace.sandbox.ports import free_port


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
