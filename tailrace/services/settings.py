"""The server's settings, from TAILRACE_* variables and flags, and the files in its data folder."""

import os
import secrets
from pathlib import Path

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from tailrace.models.leases import Queue

_JOBS_AT_ONCE = 8


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TAILRACE_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Path("tailrace-data")
    host: str = "127.0.0.1"
    port: int = Field(8080, ge=1, le=65535)
    admin_token: SecretStr | None = None
    secret_key: SecretStr | None = Field(None, min_length=16)
    max_streams: int = Field(32, ge=1)
    max_backfill_tasks: int = Field(8, ge=1)
    lease_seconds: float = Field(10, ge=1, le=3600)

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


def given_or_kept(given: SecretStr | None, path: Path) -> str:
    """The secret that was given, or else the one in the file, which is made on first use."""
    if given is not None:
        return given.get_secret_value()
    if not path.exists() or not path.read_text().strip():
        with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(secrets.token_urlsafe(32) + "\n")
            file.flush()
            os.fsync(file.fileno())
    return path.read_text().strip()
