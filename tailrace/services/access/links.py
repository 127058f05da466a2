"""Links that sign a user in with no password. Each works once, within a day."""

import secrets

from sqlalchemy import delete
from sqlalchemy.orm import Session

from tailrace.core.refusals import ConflictError, UnauthenticatedError
from tailrace.models.database import now
from tailrace.models.tables import SignInLink, User
from tailrace.services.access import audit
from tailrace.services.access.actors import digest_of
from tailrace.services.access.users import LINK_SECONDS


def create(session: Session, user: User) -> tuple[SignInLink, str]:
    """It replaces the user's last one. Returns its secret too, which is not stored."""
    if user.disabled:
        raise ConflictError("user_disabled", f"{user.name} is disabled.", "Enable them first.")
    secret = secrets.token_urlsafe(32)
    session.execute(delete(SignInLink).where(SignInLink.user_id == user.id))
    session.add(link := SignInLink(digest=digest_of(secret), user_id=user.id, expires_at=now(session) + LINK_SECONDS))
    audit.note(session, f"Made a sign-in link for {user.name}.")
    return link, secret


def require(session: Session, secret: str) -> SignInLink:
    link = session.get(SignInLink, digest_of(secret))
    if link is None or link.expires_at < now(session):
        message = "The sign-in link is wrong, has expired or has been used."
        raise UnauthenticatedError(
            "sign_in_link_invalid", message, "Use your password, or ask an admin for another link."
        )
    return link


def redeem(session: Session, secret: str) -> User:
    session.delete(link := require(session, secret))
    return link.user
