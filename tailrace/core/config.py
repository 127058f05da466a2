"""Building blocks of the settings that users type."""

from typing import Annotated, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr


class Config(BaseModel):
    # Input is hidden because errors are logged and returned, and it may be a secret.
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    fixed_once_started: ClassVar[tuple[str, ...]] = ()
    """Fields that a stream's checkpoint or tables depend on."""


def _storable(text: str) -> str:
    if "\0" in text or any("\ud800" <= character <= "\udfff" for character in text):
        raise ValueError("must be valid Unicode with no NUL character")
    return text


def _storable_secret(secret: SecretStr) -> SecretStr:
    _storable(secret.get_secret_value())
    return secret


Text = Annotated[str, Field(min_length=1, max_length=1024), AfterValidator(_storable)]
Secret = Annotated[SecretStr, Field(max_length=65_536), AfterValidator(_storable_secret)]
