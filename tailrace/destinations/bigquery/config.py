import json
import re
from typing import Annotated, Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from tailrace.core.config import Config, Secret, Text

Address = Annotated[str, Field(pattern=r"^[A-Za-z0-9._\-\[\]:]+:\d{1,5}$", max_length=300, description="host:port")]


class Emulator(Config):
    """Reached without TLS or credentials."""

    rest: Address
    grpc: Address


class BigQueryConfig(Config):
    """With neither kind of key, the worker's application default credentials are used."""

    fixed_once_started = ("project_id",)

    project_id: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}$")
    credentials_json: Secret | None = Field(None, description="A service account's key.")
    credentials_file: Text | None = Field(None, description="The path of a key file on the workers.")
    emulator: Emulator | None = None

    @field_validator("credentials_json", mode="before")
    @classmethod
    def _accept_object(cls, value: object) -> object:
        return json.dumps(value) if isinstance(value, dict) else value

    @field_validator("credentials_json")
    @classmethod
    def _service_account_only(cls, value: SecretStr | None) -> SecretStr | None:
        # Google's other kinds of credential file can name programs to run and addresses to call.
        try:
            if value is None or json.loads(value.get_secret_value())["type"] == "service_account":
                return value
        except (ValueError, KeyError, TypeError, RecursionError):
            pass
        raise ValueError("must be the whole JSON of a service account's key")

    @model_validator(mode="after")
    def _one_way_in(self) -> Self:
        if sum(way is not None for way in (self.credentials_json, self.credentials_file, self.emulator)) > 1:
            raise ValueError("give only one of credentials_json, credentials_file and emulator")
        return self


class BigQueryTarget(Config):
    """A stream's `target`."""

    fixed_once_started = ("dataset", "table", "write_mode")

    dataset: str = Field(pattern=r"^[A-Za-z0-9_]{1,1024}$")
    table: Text = Field("{schema}_{table}", description="Each table's name, from {schema} and {table}.")
    write_mode: Literal["merge"] = "merge"
    location: str | None = Field(None, pattern=r"^[A-Za-z0-9-]{1,64}$", description="For a new dataset.")

    @field_validator("table")
    @classmethod
    def _known_placeholders(cls, template: str) -> str:
        if re.search(r"[{}]", re.sub(r"\{(schema|table)\}", "", template)):
            raise ValueError("may hold only the placeholders {schema} and {table}")
        return template
