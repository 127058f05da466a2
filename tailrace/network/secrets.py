"""Fetches the secrets that a connection names instead of storing."""

import base64
import os
import re
from typing import TypeVar

import google.auth
from google.auth.exceptions import GoogleAuthError, TransportError
from google.auth.transport.requests import AuthorizedSession
from pydantic import SecretStr

from tailrace.core.config import Config
from tailrace.core.errors import NeedsPersonError, Problem, TransientError
from tailrace.network.config import SecretReference

Settings = TypeVar("Settings", bound=Config)

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_LONGEST_BYTES = 65_536
_TIMEOUT_SECONDS = 20


def with_secrets_fetched(config: Settings, secret_manager_url: str | None) -> Settings:
    """Fills each field `x` whose `x_from` is set."""
    fetched = {
        name.removesuffix("_from"): _as_text(name, _fetch(name, reference, secret_manager_url))
        for name, reference in config
        if isinstance(reference, SecretReference)
    }
    return config.model_copy(update=fetched)


def _unreadable(field: str, cause: str, fix: str) -> NeedsPersonError:
    return NeedsPersonError(Problem(code="secret_unreadable", message=f"{field}: {cause}.", fix=fix))


def _as_text(field: str, secret: bytes) -> SecretStr:
    try:
        if len(secret) <= _LONGEST_BYTES and b"\0" not in secret:
            # `echo` and editors end a file with a line break.
            return SecretStr(secret.decode().rstrip("\r\n"))
    except UnicodeDecodeError:
        pass
    raise _unreadable(field, "the secret is not UTF-8 text of up to 64 KiB", "Store the password alone in it.")


def _fetch(field: str, reference: SecretReference, secret_manager_url: str | None) -> bytes:
    if reference.secret_manager:
        return _from_secret_manager(field, reference.secret_manager, secret_manager_url)
    if reference.file:
        try:
            with open(reference.file, "rb") as file:
                return file.read(_LONGEST_BYTES + 1)
        except OSError as error:
            cause = f"the worker cannot read {reference.file}: {error.strerror}"
            raise _unreadable(field, cause, "Put the file on every worker of the connection's pool.") from None
    if reference.env is None or reference.env not in os.environ:
        raise _unreadable(field, f"{reference.env} is not set on the worker", "Set it, and restart the workers.")
    return os.fsencode(os.environ[reference.env])


def _from_secret_manager(field: str, name: str, url: str | None) -> bytes:
    version = name if re.search(r"/secrets/[^/]+/versions/", name) else f"{name}/versions/latest"
    region = re.match(r"projects/[^/]+/locations/([^/]+)/", name)
    url = url or f"https://secretmanager.{f'{region[1]}.rep.' if region else ''}googleapis.com"
    try:
        with AuthorizedSession(google.auth.default(scopes=_SCOPES)[0]) as session:
            response = session.get(f"{url.rstrip('/')}/v1/{version}:access", timeout=_TIMEOUT_SECONDS)
    except (TransportError, OSError) as error:
        raise _unavailable(field, f"cannot be reached ({type(error).__name__})") from None
    except GoogleAuthError as error:
        if error.retryable:
            raise _unavailable(field, "cannot be signed in to just now") from None
        fix = "Give the workers application default credentials."
        raise _unreadable(field, "the worker has no usable Google identity", fix) from None
    if response.status_code == 429 or response.status_code >= 500:
        raise _unavailable(field, f"answered {response.status_code}")
    if not response.ok:
        fix = "Check that the version exists and is enabled, and that the workers have Secret Manager Secret Accessor."
        raise _unreadable(field, f"Secret Manager answered {response.status_code} for {version}", fix)
    return base64.b64decode(response.json()["payload"].get("data", ""))


def _unavailable(field: str, cause: str) -> TransientError:
    message = f"{field}: Secret Manager {cause}."
    return TransientError(Problem(code="secret_unavailable", message=message, fix="This is retried."))
