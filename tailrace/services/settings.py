"""A process's settings, from TAILRACE_* variables and flags."""

from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, IPvAnyNetwork, SecretStr, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from tailrace.core.config import KEY_LENGTH, Name, Port
from tailrace.core.connection import DEFAULT_POOL
from tailrace.models.database import Database, PostgresDatabase, SqliteDatabase
from tailrace.models.leases import Queue
from tailrace.network.addresses import AddressPolicy
from tailrace.network.google_config import Address

Item = TypeVar("Item")

_JOBS_AT_ONCE = 8


def _split(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _url_of(*schemes: str) -> AfterValidator:
    def check(url: SecretStr) -> SecretStr:
        if url.get_secret_value().partition("://")[0].partition("+")[0] not in schemes:
            raise ValueError(f"must begin with {schemes[0]}://")
        return url

    return AfterValidator(check)


def _parsed(url: SecretStr) -> URL:
    try:
        parsed = make_url(url.get_secret_value())
    except (ArgumentError, ValueError):
        parsed = None
    # Whatever follows a stray @ would be taken for the host, and be quoted in errors.
    if parsed is None or "@" in f"{parsed.host}{parsed.database}":
        raise ValueError("is not a URL. In a password, write @ as %40, / as %2F and % as %25")
    return parsed


def _rest_and_grpc(addresses: list[str]) -> list[str]:
    if len(addresses) not in (0, 2):
        raise ValueError("must be the REST address and then the gRPC one, as in 127.0.0.1:9050,127.0.0.1:9060")
    return addresses


Commas = Annotated[list[Item], NoDecode, BeforeValidator(_split)]
Key = Annotated[SecretStr, Field(min_length=16), KEY_LENGTH]
WellFormed = AfterValidator(lambda url: _parsed(url) and url)
WebAddress = Annotated[str, Field(pattern=r"^https?://[^\s?#]+$")]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TAILRACE_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Path("tailrace-data")
    database_url: Annotated[SecretStr, _url_of("postgresql", "postgres"), WellFormed] | None = None
    broker_url: Annotated[SecretStr, _url_of("redis", "rediss"), WellFormed] | None = None
    secret_key: Key | None = None
    fallback_secret_keys: Commas[Key] = []
    log_format: Literal["text", "json"] = "text"
    denied_networks: Commas[IPvAnyNetwork] = []

    host: str = "127.0.0.1"
    port: Port = 8080
    public_url: WebAddress | None = None
    trusted_proxies: Commas[IPvAnyNetwork] = [ip_network("127.0.0.1"), ip_network("::1")]
    admin_token: SecretStr | None = None
    bigquery_emulator: Annotated[Commas[Address], AfterValidator(_rest_and_grpc)] = []
    storage_emulator: Address | None = None

    health_port: Port | None = None
    worker_pools: Annotated[Commas[Name], Field(min_length=1)] = [DEFAULT_POOL]
    egress_addresses: Commas[IPvAnyNetwork] = []
    max_streams: int = Field(32, ge=1)
    max_backfill_tasks: int = Field(8, ge=1)
    lease_seconds: float = Field(10, ge=1, le=3600)
    secret_manager_url: WebAddress | None = None

    watch_seconds: float = Field(10, ge=0.1, le=300)
    heartbeat_url: Annotated[SecretStr, _url_of("https", "http")] | None = None
    history_days: float = Field(30, gt=0, le=3650)
    audit_days: float = Field(365, gt=0, le=3650)

    @model_validator(mode="after")
    def _cluster_is_whole(self) -> Self:
        if self.broker_url and not self.database_url:
            raise ValueError("TAILRACE_BROKER_URL needs TAILRACE_DATABASE_URL too")
        return self

    def open_database(self, patience_seconds: float = 0) -> Database:
        if self.database_url is None:
            return SqliteDatabase(self.database_path)
        return PostgresDatabase(_parsed(self.database_url), patience_seconds)

    @property
    def address_policy(self) -> AddressPolicy:
        return AddressPolicy(self.denied_networks)

    @property
    def url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return (self.public_url or f"http://{f'[{host}]' if ':' in host else host}:{self.port}").rstrip("/")

    @property
    def database_path(self) -> Path:
        return self.data_dir / "control.db"

    @property
    def broker_dir(self) -> Path:
        return self.data_dir / "broker"

    @property
    def admin_token_path(self) -> Path:
        return self.data_dir / "admin.token"

    @property
    def secret_key_path(self) -> Path:
        return self.data_dir / "secret.key"

    @property
    def slots(self) -> dict[Queue, int]:
        return {Queue.READERS: self.max_streams, Queue.BACKFILLS: self.max_backfill_tasks, Queue.JOBS: _JOBS_AT_ONCE}
