"""Encrypts stored secrets: a Fernet token of their JSON, under a key derived from the secret key."""

import base64
import json
from collections.abc import Sequence

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from tailrace.core.errors import NeedsPersonError, Problem
from tailrace.core.schema import Json

WRONG_KEY = Problem(
    code="wrong_secret_key",
    message="The stored secrets were encrypted with another key.",
    fix="Restore secret.key in the data folder, or give every process the key that was used before, in "
    "TAILRACE_SECRET_KEY or TAILRACE_FALLBACK_SECRET_KEYS.",
)


class Vault:
    def __init__(self, secret_keys: Sequence[str]) -> None:
        """The first key seals, and any of them opens."""
        self._fernet = MultiFernet([_fernet(key) for key in secret_keys])

    def seal(self, secrets: Json) -> str:
        return self._fernet.encrypt(json.dumps(secrets).encode()).decode()

    def open(self, sealed: str | None) -> Json:
        try:
            return {} if sealed is None else dict(json.loads(self._fernet.decrypt(sealed)))
        except InvalidToken:
            raise NeedsPersonError(WRONG_KEY) from None


def _fernet(secret_key: str) -> Fernet:
    derived = HKDF(SHA256(), length=32, salt=None, info=b"tailrace connection secrets").derive(secret_key.encode())
    return Fernet(base64.urlsafe_b64encode(derived))
