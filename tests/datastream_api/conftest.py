"""One server for this folder, whose empty profiles lead to the emulators and so never to Google."""

import secrets

import pytest

pytest.register_assert_rewrite("tests.datastream_api.support")

from tailrace.sandbox.ports import free_port  # noqa: E402
from tests.cli.conftest import cli  # noqa: E402, F401
from tests.datastream_api import samples  # noqa: E402
from tests.datastream_api.support import Rest, into_dataset, official_client, stream_between  # noqa: E402
from tests.support.server import Server  # noqa: E402


@pytest.fixture(scope="package")
def emulators(bigquery, storage):
    return {"bigquery_emulator": ",".join(bigquery.emulator.values()), "storage_emulator": storage.address}


@pytest.fixture(scope="package")
def tailrace(tmp_path_factory, emulators):
    addresses = "203.0.113.7,198.51.100.0/28"
    with Server(tmp_path_factory.mktemp("tailrace"), egress_addresses=addresses, **emulators) as server:
        yield server


@pytest.fixture(scope="package")
def made_samples(tailrace):
    rest = Rest(tailrace)
    rest.create("privateConnections", "samples", {})
    return {
        key: rest.create("connectionProfiles", f"sample-{key}", profile) for key, profile in samples.PROFILES.items()
    }


@pytest.fixture
def rest(tailrace):
    return Rest(tailrace)


@pytest.fixture
def client(tailrace):
    with official_client(tailrace) as made:
        yield made


@pytest.fixture
def name():
    return f"n{secrets.token_hex(5)}"


@pytest.fixture
def profile(name):
    """A source's. Nothing listens on its port."""
    server = {"hostname": "127.0.0.1", "port": free_port(), "username": "u", "password": f"secret-{name}"}
    return {"displayName": "Shop", "postgresqlProfile": server | {"database": "shop"}}


@pytest.fixture
def ends(rest, name, profile):
    source = rest.create("connectionProfiles", f"{name}-source", profile)
    return source, rest.create("connectionProfiles", f"{name}-destination", {"bigqueryProfile": {}})


@pytest.fixture
def stream(ends):
    """A stream's body, whose profiles exist."""
    return stream_between(*ends, {"postgresqlSourceConfig": {}}, into_dataset("shop"))


@pytest.fixture
def bucket_profile(rest, name):
    return rest.create("connectionProfiles", f"{name}-bucket", {"gcsProfile": {"bucket": "lake", "rootPath": "/cdc"}})
