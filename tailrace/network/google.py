"""The way to Google's services, or to their emulators."""

import json

import google.auth
from google.auth.credentials import AnonymousCredentials, Credentials
from google.auth.exceptions import GoogleAuthError
from google.oauth2 import service_account

from tailrace.core.errors import NeedsPersonError, Problem
from tailrace.network.addresses import AddressPolicy
from tailrace.network.google_config import GoogleConfig, split_address


def load_credentials(config: GoogleConfig, scopes: list[str] | None = None) -> Credentials:
    if config.is_emulated:
        return AnonymousCredentials()
    credentials: Credentials
    try:
        if config.credentials_json:
            key = json.loads(config.credentials_json.get_secret_value())
            credentials = service_account.Credentials.from_service_account_info(key, scopes=scopes)
        elif config.credentials_file:
            credentials = service_account.Credentials.from_service_account_file(config.credentials_file, scopes=scopes)
        else:
            credentials, _ = google.auth.default(scopes=scopes)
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
    if config.credentials_file and credentials.universe_domain != config.universe_domain:
        message = f"The credentials are for {credentials.universe_domain}, not {config.universe_domain}."
        raise NeedsPersonError(Problem(code="destination_credentials", message=message, fix="Correct universe_domain."))
    return credentials


def credentials_refused() -> NeedsPersonError:
    problem = Problem(
        code="destination_credentials",
        message="Google refused the connection's credentials.",
        fix="Give the connection a current key of an enabled service account.",
    )
    return NeedsPersonError(problem)


def resolved(address: str, policy: AddressPolicy) -> str:
    host, port = split_address(address)
    first = min(policy.resolve(host), key=lambda found: ":" in found)
    return f"[{first}]:{port}" if ":" in first else f"{first}:{port}"
