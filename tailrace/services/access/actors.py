"""Who is asking."""

import hashlib
from dataclasses import dataclass

from tailrace.core.roles import Role


@dataclass(frozen=True)
class Actor:
    name: str
    role: Role
    user_id: str | None = None
    token_id: str | None = None
    token_name: str | None = None
    expires_at: float | None = None
    """Of the token, if one was used."""
    session_digest: str | None = None


# No user's name can have a colon.
SERVER_TOKEN = Actor("token:admin", Role.ADMIN)


def digest_of(secret: str) -> str:
    """For random secrets, which need neither salt nor stretching."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
