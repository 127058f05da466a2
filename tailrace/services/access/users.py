"""Users, and the one-time link that makes the first."""

import secrets
from typing import Annotated

from pydantic import AfterValidator, Field
from sqlalchemy import delete, exists, select
from sqlalchemy.orm import Session

from tailrace.core.config import Config, in_words
from tailrace.core.refusals import ConflictError, ForbiddenError
from tailrace.core.roles import Role
from tailrace.core.schema import Json
from tailrace.models.database import now
from tailrace.models.tables import LoginSession, SetupLink, SignInLink, User
from tailrace.services import named
from tailrace.services.access import throttle
from tailrace.services.access.actors import digest_of
from tailrace.services.access.passwords import NewPassword
from tailrace.services.documents import Difference, differences

Username = Annotated[
    str,
    Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.@+-]{0,127}$"),
    in_words("up to 128 letters, digits and _ . @ + -"),
    AfterValidator(str.lower),
]
LINK_SECONDS = 86_400


class NewUser(Config):
    name: Username = Field(description="It may be an email address. Case does not matter.")
    password: NewPassword
    role: Role = Role.VIEWER


class UserChange(Config):
    """What is left out stays."""

    role: Role | None = None
    disabled: bool | None = Field(None, description="A disabled user's sessions end, and their tokens stop working.")
    password: NewPassword | None = Field(None, description="A new one ends the user's sessions.")


def get(session: Session, name: str) -> User:
    return named.get(session, User, name.lower())


def create(session: Session, name: str, role: Role, password_hash: str) -> User:
    named.require_free(session, User, name)
    if role is Role.ADMIN:
        session.execute(delete(SetupLink))
    return named.add(session, User(name=name, role=role, password_hash=password_hash))


def change(session: Session, user: User, wanted: UserChange, password_hash: str | None) -> None:
    before: Json = {"role": user.role, "disabled": user.disabled}
    after = before | wanted.model_dump(exclude={"password"}, exclude_none=True)
    if after["disabled"] or after["role"] is not Role.ADMIN:
        _keep_an_admin(session, user)
    user.role, user.disabled = after["role"], after["disabled"]
    changed = differences(before, after)
    if user.disabled or password_hash:
        end_sessions(session, user)
    if password_hash:
        user.password_hash = password_hash
        throttle.forgive(session, user.name)
        changed.append(Difference(field="password", is_secret=True))
    if changed:
        named.revise(session, user, changed)


def remove(session: Session, user: User) -> None:
    _keep_an_admin(session, user)
    named.remove(session, user)


def end_sessions(session: Session, user: User, but: str | None = None) -> None:
    session.execute(delete(LoginSession).where(LoginSession.user_id == user.id, LoginSession.digest != (but or "")))
    session.execute(delete(SignInLink).where(SignInLink.user_id == user.id))


def needs_setup(session: Session) -> bool:
    return not session.scalar(select(exists().where(User.role == Role.ADMIN)))


def new_setup_secret(session: Session) -> str | None:
    """Each API process makes its own while there is no admin. The first that is used ends them all."""
    if not needs_setup(session):
        return None
    secret = secrets.token_urlsafe(32)
    session.execute(delete(SetupLink).where(SetupLink.expires_at < now(session)))
    session.add(SetupLink(digest=digest_of(secret), expires_at=now(session) + LINK_SECONDS))
    return secret


def require_setup_link(session: Session, secret: str) -> None:
    link = session.get(SetupLink, digest_of(secret))
    if link is None or link.expires_at < now(session) or not needs_setup(session):
        fix = "Sign in. If there is no admin yet, restart the server, which prints a new link."
        raise ForbiddenError("setup_link_invalid", "The set-up link is wrong, has expired or has been used.", fix)


def _keep_an_admin(session: Session, leaving: User) -> None:
    others = exists().where(User.role == Role.ADMIN, ~User.disabled, User.id != leaving.id)
    if leaving.role is Role.ADMIN and not leaving.disabled and not session.scalar(select(others)):
        raise ConflictError("last_admin", f"{leaving.name} is the only admin.", "Make another user an admin first.")
