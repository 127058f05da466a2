import json
import re
from typing import Annotated, Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from tailrace.core.config import Config, Secret, Text, in_words
from tailrace.core.connection import ROUTE, ConnectionConfig
from tailrace.core.forms import FROM_FILE, Option, Section, explained

Address = Annotated[str, Field(pattern=r"^[A-Za-z0-9._\-\[\]:]+:\d{1,5}$", max_length=300), in_words("host:port")]
ProjectId = Annotated[
    str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}$"), in_words("a project's ID, not its name")
]
Location = Annotated[str, Field(pattern=r"^[A-Za-z0-9-]{1,64}$"), in_words("a location, such as EU or us-east1")]
_GOOGLES = {
    "token_uri": ("https://oauth2.googleapis.com/token", "https://accounts.google.com/o/oauth2/token"),
    "universe_domain": ("googleapis.com",),
}
_CREDENTIALS = [
    Option(
        title="Service account key",
        description="It needs the roles BigQuery Data Editor and BigQuery Job User.",
        fields=["credentials_json"],
    ),
    Option(title="The workers' identity", description="Their application default credentials.", admin_only=True),
    Option(
        title="Key on the workers",
        description="A file that each of them has.",
        fields=["credentials_file"],
        admin_only=True,
    ),
    Option(title="Local BigQuery", description="For trying things out, with no Google account.", fields=["emulator"]),
]


class Emulator(Config):
    """Reached without TLS or credentials."""

    rest: Address = Field(title="REST address", examples=["127.0.0.1:9050"])
    grpc: Address = Field(title="gRPC address", examples=["127.0.0.1:9060"])


class BigQueryConfig(ConnectionConfig):
    """With neither kind of key, the worker's application default credentials are used."""

    fixed_once_started = ("project_id",)
    sections = (Section(title="Credentials", options=_CREDENTIALS), ROUTE)

    project_id: ProjectId = Field(title="Project ID", examples=["my-project"])
    credentials_json: Annotated[Secret, FROM_FILE] | None = Field(
        None, title="Key", description="A service account's key, as the JSON that Google issued."
    )
    credentials_file: Text | None = Field(None, title="Key file", description="The path of a key file on the workers.")
    emulator: Emulator | None = None

    @field_validator("credentials_json", mode="before")
    @classmethod
    def _accept_object(cls, value: object) -> object:
        return json.dumps(value) if isinstance(value, dict) else value

    @field_validator("credentials_json")
    @classmethod
    def _service_account_only(cls, value: SecretStr | None) -> SecretStr | None:
        # Google's other kinds of credential file can name programs to run and addresses to call.
        if value is None:
            return None
        try:
            key = json.loads(value.get_secret_value())
        except (ValueError, RecursionError):
            key = None
        if not isinstance(key, dict) or key.get("type") != "service_account":
            raise ValueError("must be the whole JSON of a service account's key")
        for name, allowed in _GOOGLES.items():
            if key.get(name, allowed[0]) not in allowed:
                raise ValueError(f"must be a key as Google issued it, whose {name} is {allowed[0]}")
        return value

    @model_validator(mode="after")
    def _one_way_in(self) -> Self:
        if sum(way is not None for way in (self.credentials_json, self.credentials_file, self.emulator)) > 1:
            raise ValueError("give only one of credentials_json, credentials_file and emulator")
        return self

    def hosts(self) -> dict[str, str]:
        return {f"emulator.{name}": split_address(address)[0] for name, address in self.emulator or ()}

    def borrowed_from_host(self) -> list[str]:
        if self.credentials_json or self.emulator:
            return []
        return ["credentials_file" if self.credentials_file else "the workers' own Google identity"]


def split_address(address: str) -> tuple[str, str]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), port


class BigQueryTarget(Config):
    """A stream's `target`."""

    fixed_once_started = ("dataset", "table", "write_mode")

    dataset: Annotated[str, Field(pattern=r"^[A-Za-z0-9_]{1,1024}$"), in_words("letters, digits and _ only")] = Field(
        description="It is created if it does not exist."
    )
    location: Location | None = Field(
        None, description="For a new dataset, such as EU. By default BigQuery chooses US."
    )
    table: Text = Field(
        "{schema}_{table}", title="Table names", description="Each table's name, from {schema} and {table}."
    )
    write_mode: Literal["merge"] = Field(
        "merge",
        json_schema_extra=explained(
            merge="Each table mirrors its source: an update replaces its row, and a delete removes it. "
            "A table with no key is appended to."
        ),
    )

    @field_validator("table")
    @classmethod
    def _known_placeholders(cls, template: str) -> str:
        if re.search(r"[{}]", re.sub(r"\{(schema|table)\}", "", template)):
            raise ValueError("may hold only the placeholders {schema} and {table}")
        return template
