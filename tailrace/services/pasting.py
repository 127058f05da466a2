"""Connection URLs, as people paste them."""

import re

from pydantic import BaseModel, Field

from tailrace.core.config import is_secret
from tailrace.core.connector import PastedConnection
from tailrace.core.refusals import InvalidError
from tailrace.core.schema import Json
from tailrace.registry import CONNECTORS

SECRETS_FIELD = "secrets_from_url"
LONGEST_URL = 4096
# What is copied along with a URL from a .env file or a hosting console.
_WRAPPING = re.compile(
    r"""(?:export\s+)?(?:[A-Z][A-Z0-9_]*\s*=\s*|psql\s+)?(["']?)(.*?)\1;?(?:\s+#[^"']*)?""", re.DOTALL
)


class ParsedUrl(BaseModel):
    type: str
    fields: dict[str, str] = Field(description="Less the secret ones.")
    secrets: list[str] = Field(description=f"The secret fields that it has. To use them, send it as `{SECRETS_FIELD}`.")
    files: dict[str, str] = Field(description="By field, the path of a file that it names. The server reads none.")
    ignored: list[str] = Field(description="Options that only concern other clients.")


def read_url(pasted: str, asked_type: str | None = None) -> tuple[str, PastedConnection]:
    """Returns the connector's type too: a source's, unless another that reads it is asked for.

    An error never quotes the text.
    """
    if len(pasted) > LONGEST_URL:
        raise InvalidError("invalid_url", f"The URL has over {LONGEST_URL:,} characters.", "Give its fields instead.")
    unwrapped = _WRAPPING.fullmatch(pasted.strip())
    for type_name, connector in sorted(CONNECTORS.items(), key=lambda each: each[0] != asked_type):
        try:
            if found := connector.parse_url(unwrapped[2] if unwrapped else pasted):
                return type_name, found
        except ValueError as error:
            fix = "Correct it. In a password, write @ as %40, / as %2F and ? as %3F."
            raise InvalidError("invalid_url", f"The connection's URL cannot be read: {error}.", fix) from None
    types: dict[str, str] = {}
    for type_name, connector in CONNECTORS.items():
        types.setdefault(connector.url_example, type_name)
    fix = f"Write it as {' or '.join(types)}."
    raise InvalidError("invalid_url", f"The URL is not one of {' or '.join(types.values())}.", fix)


def without_secrets(pasted: str, asked_type: str | None = None) -> ParsedUrl:
    type_name, found = read_url(pasted, asked_type)
    secrets = _secrets_in(type_name, found)
    fields = {name: value for name, value in found.fields.items() if name not in secrets}
    return ParsedUrl(type=type_name, fields=fields, secrets=list(secrets), files=found.files, ignored=[*found.ignored])


def with_secrets_from_url(type_name: str, document: Json) -> Json:
    """A field that the document has itself comes before the URL's."""
    rest = {name: value for name, value in document.items() if name != SECRETS_FIELD}
    if (pasted := document.get(SECRETS_FIELD)) is None:
        return rest
    its_type, found = read_url(str(pasted), type_name)
    if its_type != type_name:
        raise InvalidError("invalid_url", f"{SECRETS_FIELD} is a URL of {its_type}.", f"Give one of {type_name}.")
    return _secrets_in(type_name, found) | rest


def _secrets_in(type_name: str, found: PastedConnection) -> Json:
    secret = {name for name, field in CONNECTORS[type_name].config.model_fields.items() if is_secret(field.annotation)}
    return {name: value for name, value in found.fields.items() if name in secret}
