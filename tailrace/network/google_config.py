"""The sign-in that Google's services share."""

import json
from typing import Annotated, Self

from pydantic import Field, SecretStr, ValidationInfo, field_validator, model_validator

from tailrace.core.config import Secret, Text, in_words
from tailrace.core.connection import DestinationConfig
from tailrace.core.forms import FROM_FILE, Option
from tailrace.core.schema import Json

Address = Annotated[str, Field(pattern=r"^[A-Za-z0-9._\-\[\]:]+:\d{1,5}$", max_length=300), in_words("host:port")]
Domain = Annotated[
    str,
    Field(pattern=r"^([a-z0-9][a-z0-9-]*\.)*[a-z][a-z0-9-]*$", max_length=200),
    in_words("a domain, in small letters"),
]
_PUBLIC_UNIVERSE = "googleapis.com"


def ways_in(roles: str) -> list[Option]:
    return [
        Option(title="Service account key", description=f"It needs {roles}.", fields=["credentials_json"]),
        Option(title="The workers' identity", description="Their application default credentials.", admin_only=True),
        Option(
            title="Key on the workers",
            description="A file that each of them has.",
            fields=["credentials_file"],
            admin_only=True,
        ),
    ]


class GoogleConfig(DestinationConfig):
    """A subclass adds `emulator`."""

    universe_domain: Domain = Field(_PUBLIC_UNIVERSE, description="For a sovereign cloud.")
    credentials_json: Annotated[Secret, FROM_FILE] | None = Field(
        None, title="Key", description="A service account's key, as the JSON that Google issued."
    )
    credentials_file: Text | None = Field(None, title="Key file", description="The path of a key file on the workers.")

    @property
    def is_emulated(self) -> bool:
        return vars(self)["emulator"] is not None

    @field_validator("credentials_json", mode="before")
    @classmethod
    def _accept_object(cls, value: object) -> object:
        return json.dumps(value) if isinstance(value, dict) else value

    @field_validator("credentials_json")
    @classmethod
    def _service_account_only(cls, value: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        # Google's other kinds of credential file can name programs to run and addresses to call.
        if value is None:
            return None
        try:
            key = json.loads(value.get_secret_value())
        except (ValueError, RecursionError):
            key = None
        if not isinstance(key, dict) or key.get("type") != "service_account":
            raise ValueError("must be the whole JSON of a service account's key")
        universe = info.data.get("universe_domain", _PUBLIC_UNIVERSE)
        if key.get("universe_domain", _PUBLIC_UNIVERSE) != universe:
            raise ValueError(f"must be a key whose universe_domain is the connection's, {universe}")
        issuers = (f"https://oauth2.{universe}/token", "https://accounts.google.com/o/oauth2/token")
        if key.get("token_uri", issuers[0]) not in issuers:
            raise ValueError(f"must be a key as Google issued it, whose token_uri is {issuers[0]}")
        return value

    @model_validator(mode="after")
    def _one_way_in(self) -> Self:
        if (self.credentials_json is not None) + (self.credentials_file is not None) + self.is_emulated > 1:
            raise ValueError("give only one of credentials_json, credentials_file and emulator")
        if self.is_emulated and self.universe_domain != _PUBLIC_UNIVERSE:
            raise ValueError("an emulator is in no universe, so give only one of emulator and universe_domain")
        return self

    def recipient(self) -> Json:
        return super().recipient() | {"universe_domain": self.universe_domain}

    def borrowed_from_host(self) -> list[str]:
        if self.credentials_json or self.is_emulated:
            return [] if self.universe_domain == _PUBLIC_UNIVERSE else ["a universe_domain of its own"]
        return ["credentials_file" if self.credentials_file else "the workers' own Google identity"]


def split_address(address: str) -> tuple[str, str]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), port
