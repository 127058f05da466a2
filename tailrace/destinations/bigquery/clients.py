"""Google's clients, made on first use: a gRPC channel does not survive a fork."""

import json
from functools import cached_property
from typing import Any

import google.auth
import grpc
from google.auth.credentials import AnonymousCredentials, Credentials
from google.auth.exceptions import GoogleAuthError
from google.cloud import bigquery
from google.cloud.bigquery_storage_v1 import types
from google.cloud.bigquery_storage_v1.services.big_query_write.transports import BigQueryWriteGrpcTransport
from google.oauth2 import service_account

from tailrace.core.errors import NeedsPersonError, Problem
from tailrace.destinations.bigquery.config import BigQueryConfig, split_address
from tailrace.network.addresses import AddressPolicy

_SCOPES = ["https://www.googleapis.com/auth/bigquery"]
_APPEND_ROWS = "/google.cloud.bigquery.storage.v1.BigQueryWrite/AppendRows"
_CHANNEL_OPTIONS = [
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 3000),
    # The writer resends by itself; gRPC's own retries would keep a second copy of each request.
    ("grpc.enable_retries", 0),
]


def load_credentials(config: BigQueryConfig) -> Credentials:
    if config.emulator:
        return AnonymousCredentials()
    credentials: Credentials
    try:
        if config.credentials_json:
            key = json.loads(config.credentials_json.get_secret_value())
            credentials = service_account.Credentials.from_service_account_info(key, scopes=_SCOPES)
        elif config.credentials_file:
            credentials = service_account.Credentials.from_service_account_file(config.credentials_file, scopes=_SCOPES)
        else:
            credentials, _ = google.auth.default(scopes=_SCOPES)
    except (GoogleAuthError, OSError, ValueError, TypeError, AttributeError) as error:
        # Only the reason is passed on: a parser's message can quote the key.
        if isinstance(error, OSError):
            message = f"credentials_file cannot be read: {error.strerror}."
        elif config.credentials_json or config.credentials_file:
            message = "The credentials are not a usable service account key."
        else:
            message = "The worker has no application default credentials."
        fix = "Give the connection a service account's key, as credentials_json or credentials_file."
        raise NeedsPersonError(Problem(code="destination_credentials", message=message, fix=fix)) from None
    return credentials


class Clients:
    def __init__(self, config: BigQueryConfig, policy: AddressPolicy) -> None:
        self._config = config
        self._policy = policy

    @cached_property
    def rest(self) -> bigquery.Client:
        emulator = self._config.emulator
        options = {"api_endpoint": f"http://{self._resolved(emulator.rest)}"} if emulator else None
        client = bigquery.Client(self._config.project_id, self._credentials, client_options=options)
        # A redirect could lead to an address that is denied.
        client._http.max_redirects = 0
        return client

    @cached_property
    def channel(self) -> grpc.Channel:
        if emulator := self._config.emulator:
            return grpc.insecure_channel(
                self._resolved(emulator.grpc), [*_CHANNEL_OPTIONS, ("grpc.enable_http_proxy", 0)]
            )
        return BigQueryWriteGrpcTransport.create_channel(
            "bigquerystorage.googleapis.com:443", credentials=self._credentials, options=_CHANNEL_OPTIONS
        )

    @cached_property
    def append_rows(self) -> Any:
        """AppendRows, for requests that are bytes already; the client's own method would parse them again."""
        return self.channel.stream_stream(_APPEND_ROWS, response_deserializer=types.AppendRowsResponse.pb().FromString)

    @cached_property
    def _credentials(self) -> Credentials:
        return load_credentials(self._config)

    def _resolved(self, address: str) -> str:
        host, port = split_address(address)
        first = min(self._policy.resolve(host), key=lambda found: ":" in found)
        return f"[{first}]:{port}" if ":" in first else f"{first}:{port}"

    def close(self) -> None:
        for name in ("rest", "channel"):
            if name in vars(self):
                getattr(self, name).close()
