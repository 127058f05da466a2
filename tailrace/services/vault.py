"""Encrypts connections' secrets: a Fernet token of their JSON, under a key derived from the secret key."""

import base64
import json

from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from tailrace.core.errors import NeedsPersonError, Problem

WRONG_KEY = Problem(
    code="wrong_secret_key",
    message="The stored secrets were encrypted with another key.",
    fix="Restore secret.key in the data folder, or set TAILRACE_SECRET_KEY to the key that was used before.",
)


class Vault:
    def __init__(self, secret_key: str) -> None:
        derived = HKDF(SHA256(), length=32, salt=None, info=b"tailrace connection secrets").derive(secret_key.encode())
        self._fernet = Fernet(base64.urlsafe_b64encode(derived))

    def seal(self, secrets: dict[str, str]) -> str | None:
        return self._fernet.encrypt(json.dumps(secrets).encode()).decode() if secrets else None

    def open(self, sealed: str | None) -> dict[str, str]:
        try:
            return {} if sealed is None else dict(json.loads(self._fernet.decrypt(sealed)))
        except InvalidToken:
            raise NeedsPersonError(WRONG_KEY) from None
