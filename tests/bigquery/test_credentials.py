"""Each way of giving credentials is loaded by Google's library. None is used: no Google address is called."""

import json

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.cloud.bigquery_storage_v1.services.big_query_write.transports import BigQueryWriteGrpcTransport
from pydantic import ValidationError

from tailrace.core.errors import NeedsPersonError
from tailrace.destinations.bigquery.clients import Clients
from tailrace.destinations.bigquery.config import BigQueryConfig
from tailrace.network.addresses import AddressPolicy
from tailrace.network.google import load_credentials


@pytest.fixture(scope="module")
def key():
    private_key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return {
        "type": "service_account",
        "project_id": "p",
        "client_email": "writer@p.example",
        "private_key": private_key.decode(),
        "token_uri": "https://oauth2.googleapis.com/token",
    }


def test_a_key_can_be_inline_in_a_file_or_the_application_default(key, tmp_path, monkeypatch):
    path = tmp_path / "key.json"
    path.write_text(json.dumps(key))
    for fields in ({"credentials_json": key}, {"credentials_json": json.dumps(key)}, {"credentials_file": str(path)}):
        assert load_credentials(BigQueryConfig(project_id="p", **fields)).service_account_email == key["client_email"]
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(path))
    assert load_credentials(BigQueryConfig(project_id="p")).service_account_email == key["client_email"]


def test_an_unusable_key_is_refused_without_being_quoted(key, tmp_path):
    (tmp_path / "other").write_text("top-secret")
    for fields in (
        {"credentials_json": {**key, "private_key": "top-secret"}},
        {"credentials_file": str(tmp_path / "other")},
        {"credentials_file": str(tmp_path / "absent")},
    ):
        with pytest.raises(NeedsPersonError) as raised:
            load_credentials(BigQueryConfig(project_id="p", **fields))
        assert raised.value.problem.code == "destination_credentials"
        assert "top-secret" not in raised.value.problem.model_dump_json()


def test_a_universe_has_its_own_addresses_and_takes_only_its_own_keys(key, tmp_path, monkeypatch):
    universe = "sovereign.test"
    own = key | {"universe_domain": universe, "token_uri": f"https://oauth2.{universe}/token"}
    config = BigQueryConfig(project_id="p", universe_domain=universe, credentials_json=own)
    clients = Clients(config, AddressPolicy())
    monkeypatch.setattr(BigQueryWriteGrpcTransport, "create_channel", lambda address, *_, **__: address)
    assert f"https://bigquery.{universe}" == clients.rest._connection.API_BASE_URL
    assert clients.channel == f"bigquerystorage.{universe}:443"
    assert config.borrowed_from_host()

    for fields in ({"credentials_json": own}, {"credentials_json": key, "universe_domain": universe}):
        with pytest.raises(ValidationError, match="a key whose universe_domain is the connection's"):
            BigQueryConfig(project_id="p", **fields)
    (path := tmp_path / "key.json").write_text(json.dumps(own))
    with pytest.raises(NeedsPersonError, match=f"are for {universe}"):
        load_credentials(BigQueryConfig(project_id="p", credentials_file=str(path)))
