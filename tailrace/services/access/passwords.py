"""Argon2id. It takes time and memory on purpose, so it runs outside any transaction, and only a few at once."""

import threading
import unicodedata
from functools import cache
from typing import Annotated

from pwdlib import PasswordHash
from pydantic import Field, SecretStr

from tailrace.core.config import Secret, in_words

Password = Annotated[Secret, Field(max_length=1024)]
NewPassword = Annotated[Secret, Field(min_length=12, max_length=1024), in_words("text of 12 to 1,024 characters")]

_HASHER = PasswordHash.recommended()
_AT_ONCE = threading.Semaphore(2)


def hashed(password: SecretStr) -> str:
    with _AT_ONCE:
        return _HASHER.hash(_as_typed_anywhere(password))


def matches(password: SecretStr, stored: str | None) -> bool:
    """Takes as long for a user who does not exist."""
    against = stored or _decoy()
    with _AT_ONCE:
        return _HASHER.verify(_as_typed_anywhere(password), against) and stored is not None


@cache
def _decoy() -> str:
    return hashed(SecretStr(""))


def _as_typed_anywhere(password: SecretStr) -> str:
    return unicodedata.normalize("NFKC", password.get_secret_value())
