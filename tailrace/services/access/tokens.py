"""API tokens. One never has more rights than its user has now."""

import secrets

from pydantic import Field
from sqlalchemy import Select, select, update
from sqlalchemy.orm import Session

from tailrace.core.config import Config, Name
from tailrace.core.refusals import ForbiddenError, NotFoundError
from tailrace.core.roles import Role
from tailrace.models.database import Database, now
from tailrace.models.tables import ApiToken
from tailrace.services.access import audit
from tailrace.services.access.actors import Actor, digest_of

# So that scanners can recognise one that has leaked.
_PREFIX = "tailrace_"
_USE_NOTED_SECONDS = 60


class NewToken(Config):
    name: Name = Field(description="What it is for.")
    role: Role | None = Field(None, description="Your own by default, and never a higher one.")
    expires_in_days: float | None = Field(None, gt=0, le=3650, description="Never, by default.")


def create(session: Session, actor: Actor, new: NewToken) -> tuple[ApiToken, str]:
    """Returns the token's text too, which is not stored."""
    role = new.role or actor.role
    if not actor.role.covers(role):
        raise ForbiddenError("forbidden", f"Your role, {actor.role}, cannot make a token for {role}.", "Ask an admin.")
    wanted_end = new.expires_in_days and now(session) + new.expires_in_days * 86_400
    secret = _PREFIX + secrets.token_urlsafe(32)
    token = ApiToken(digest=digest_of(secret), name=new.name, role=role, user_id=actor.user_id, created_at=now(session))
    # Or a token could outlive its own expiry by making another.
    token.expires_at = min(filter(None, (wanted_end, actor.expires_at)), default=None)
    session.add(token)
    session.flush()
    audit.note(session, f"Created token {token.name} ({token.id}) for {role}.")
    return token, secret


def visible_to(actor: Actor) -> Select[ApiToken]:
    if actor.role is Role.ADMIN:
        return select(ApiToken)
    if actor.user_id is None:
        return select(ApiToken).where(ApiToken.id == actor.token_id)
    mine = select(ApiToken).where(ApiToken.user_id == actor.user_id)
    return mine if actor.token_id is None else mine.where(ApiToken.role.in_(list(filter(actor.role.covers, Role))))


def revoke(session: Session, actor: Actor, token_id: str) -> None:
    token = session.scalar(visible_to(actor).where(ApiToken.id == token_id))
    if token is None:
        raise NotFoundError("token_not_found", "You have no token with this id.", "List the tokens.")
    session.delete(token)
    audit.note(session, f"Revoked token {token.name} ({token.id}).")


def actor_for(database: Database, secret: str) -> Actor | None:
    with database.read() as session:
        token, moment = session.scalar(select(ApiToken).where(ApiToken.digest == digest_of(secret))), now(session)
    if token is None or (token.expires_at or moment + 1) <= moment or (token.user and token.user.disabled):
        return None
    if (token.last_used_at or 0) < moment - _USE_NOTED_SECONDS:
        database.update(update(ApiToken).where(ApiToken.id == token.id).values(last_used_at=moment))
    user = token.user
    role = user.role if user and token.role.covers(user.role) else token.role
    name = user.name if user else f"token:{token.id}"
    return Actor(name, role, token.user_id, token.id, token.name, token.expires_at)
