"""Signing in with a password, for browsers."""

import secrets
from dataclasses import replace

from pydantic import SecretStr
from sqlalchemy import delete
from sqlalchemy.orm import Session

from tailrace.core.refusals import UnauthenticatedError
from tailrace.models.database import Database, now
from tailrace.models.tables import LoginSession, Outcome, User
from tailrace.services import named
from tailrace.services.access import audit, passwords, throttle
from tailrace.services.access.actors import Actor, digest_of

SESSION_SECONDS = 12 * 3600


def actor_of(user: User, session_digest: str | None = None) -> Actor:
    return Actor(user.name, user.role, user.id, session_digest=session_digest)


def check_password(database: Database, name: str, password: SecretStr, deed: audit.Deed) -> User:
    """Throttled. It does not say whether the name or the password was wrong."""
    address = deed.address or ""
    # Looked at first with no lock, so that a flood of guesses holds up no writer.
    with database.read() as session:
        throttle.require_allowed(session, name, address)
    with database.write() as session:
        throttle.count(session, name, address)
        user = named.find(session, User, name)
    if passwords.matches(password, user.password_hash if user else None) and user and not user.disabled:
        with database.write() as session:
            throttle.forgive(session, name, address)
        return user
    with database.write() as session:
        audit.record(session, replace(deed, actor=actor_of(user) if user else None), Outcome.DENIED)
    raise _wrong_password()


def begin(session: Session, checked: User) -> tuple[str, Actor]:
    """Returns the cookie's value."""
    user = session.get(User, checked.id)
    if user is None or user.disabled or user.password_hash != checked.password_hash:
        raise _wrong_password()
    secret = secrets.token_urlsafe(32)
    session.execute(delete(LoginSession).where(LoginSession.expires_at < now(session)))
    session.add(LoginSession(digest=digest_of(secret), user_id=user.id, expires_at=now(session) + SESSION_SECONDS))
    user.last_login_at = now(session)
    return secret, actor_of(user, digest_of(secret))


def actor_for(session: Session, secret: str) -> Actor | None:
    found = session.get(LoginSession, digest_of(secret))
    if found is None or found.expires_at <= now(session) or found.user.disabled:
        return None
    return actor_of(found.user, found.digest)


def csrf_token_for(secret: str) -> str:
    """Another site can have a browser send the cookie, but cannot read it, and so cannot work this out."""
    return digest_of(f"csrf {secret}")


def end(session: Session, actor: Actor) -> None:
    session.execute(delete(LoginSession).where(LoginSession.digest == actor.session_digest))


def _wrong_password() -> UnauthenticatedError:
    return UnauthenticatedError("wrong_password", "The name or the password is wrong.", "Try again, or ask an admin.")
