"""Who may come in, and what they did. Of a token, a session or a link, only its SHA-256 digest is stored."""

from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from tailrace.core.roles import Role
from tailrace.models.tables.base import NEVER_REUSE_IDS, SERIAL, Base, new_id
from tailrace.models.tables.replication import Revised


class User(Revised, Base):
    __tablename__ = "users"
    noun = "user"

    role: Mapped[Role]
    password_hash: Mapped[str]
    disabled: Mapped[bool] = mapped_column(default=False)
    last_login_at: Mapped[float | None]


class LoginSession(Base):
    __tablename__ = "sessions"

    digest: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[str] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"))
    expires_at: Mapped[float]

    user: Mapped[User] = relationship(lazy="joined")


class ApiToken(Base):
    __tablename__ = "tokens"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    digest: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    role: Mapped[Role]
    user_id: Mapped[str | None] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"))
    """None for one that was made with the server's own token."""
    created_at: Mapped[float]
    expires_at: Mapped[float | None]
    last_used_at: Mapped[float | None]

    user: Mapped[User | None] = relationship(lazy="joined")


class SetupLink(Base):
    __tablename__ = "setup_links"

    digest: Mapped[str] = mapped_column(primary_key=True)
    expires_at: Mapped[float]


class SignInLink(Base):
    __tablename__ = "sign_in_links"

    digest: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[str] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"))
    expires_at: Mapped[float]

    user: Mapped[User] = relationship(lazy="joined")


class LoginAttempt(Base):
    """One that failed, or is still being checked."""

    __tablename__ = "login_attempts"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    name_digest: Mapped[str]
    """People type their password into the wrong box."""
    address: Mapped[str]
    at: Mapped[float]


class Outcome(StrEnum):
    DONE = "done"
    DENIED = "denied"


class AuditEntry(Base):
    __tablename__ = "audit_entries"
    __table_args__ = (Index(None, "at"), NEVER_REUSE_IDS)

    id: Mapped[int] = mapped_column(SERIAL, primary_key=True)
    at: Mapped[float]
    actor: Mapped[str | None]
    token: Mapped[str | None]
    address: Mapped[str | None]
    action: Mapped[str]
    path: Mapped[str | None]
    outcome: Mapped[Outcome]
    details: Mapped[list[Any]]
