"""/api/v1/session and /api/v1/setup: signing in, and making the first admin."""

from dataclasses import replace

from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from tailrace.api.authentication import COOKIE, CSRF_HEADER
from tailrace.api.context import Context
from tailrace.api.routing import ANYONE, VIEWER, new_router
from tailrace.core.config import Config, Secret, Text
from tailrace.core.refusals import ConflictError
from tailrace.core.roles import Role
from tailrace.models.tables import User
from tailrace.services.access import audit, links, passwords, sessions, users
from tailrace.services.access.actors import Actor

router = new_router("access")


class Login(Config):
    name: Text
    password: passwords.Password


class LinkLogin(Config):
    secret: Secret = Field(description="What follows the # in the link.")


class FirstAdmin(Config):
    secret: Secret = Field(description="What follows the # in the link that the server printed.")
    name: users.Username
    password: passwords.NewPassword


class PasswordChange(Config):
    current_password: passwords.Password
    new_password: passwords.NewPassword


class SessionView(BaseModel):
    name: str
    role: Role
    token_id: str | None = Field(description="If the request came with an API token.")
    csrf_token: str | None = Field(description=f"With a session's cookie, each change needs this as {CSRF_HEADER}.")


class SetupView(BaseModel):
    needed: bool


@router.get("/setup", openapi_extra=ANYONE)
def get_setup(context: Context) -> SetupView:
    """Whether the first admin has yet to be made."""
    return SetupView(needed=context.read_now(users.needs_setup))


@router.post("/setup", status_code=201, openapi_extra=ANYONE)
def set_up(context: Context, admin: FirstAdmin) -> SessionView:
    """Makes the first admin, and signs them in. The link works once."""
    secret = admin.secret.get_secret_value()
    context.read_now(lambda session: users.require_setup_link(session, secret))
    password_hash = passwords.hashed(admin.password)
    with context.database.write() as session:
        users.require_setup_link(session, secret)
        return _sign_in(context, session, users.create(session, admin.name, Role.ADMIN, password_hash))


@router.post("/session", status_code=201, openapi_extra=ANYONE)
def sign_in(context: Context, login: Login) -> SessionView:
    """Sets a cookie that lasts twelve hours. After five wrong passwords it answers 429 for a while."""
    user = sessions.check_password(context.database, login.name.lower(), login.password, context.deed)
    with context.database.write() as session:
        return _sign_in(context, session, user)


@router.post("/session/link", status_code=201, openapi_extra=ANYONE)
def sign_in_by_link(context: Context, login: LinkLogin) -> SessionView:
    """Sets the same cookie, and uses the link up."""
    secret = login.secret.get_secret_value()
    context.read_now(lambda session: links.require(session, secret))
    with context.database.write() as session:
        return _sign_in(context, session, links.redeem(session, secret))


@router.get("/session")
def get_session(context: Context) -> SessionView:
    """Who you are to Tailrace, by cookie or by token."""
    return _view(context.actor, context.request.cookies[COOKIE] if context.actor.session_digest else None)


@router.delete("/session", status_code=204, openapi_extra=VIEWER)
def sign_out(context: Context) -> None:
    """Ends the cookie's session. A token is not revoked by this."""
    with context.writing() as session:
        sessions.end(session, context.actor)
    context.response.delete_cookie(COOKIE)


@router.post("/session/password", status_code=204, openapi_extra=VIEWER)
def change_own_password(context: Context, change: PasswordChange) -> None:
    """Your other sessions end. Your tokens go on working."""
    actor = context.actor
    if actor.user_id is None:
        raise ConflictError("not_a_user", "This token belongs to no user.", "Set a user's password under /users.")
    sessions.check_password(context.database, actor.name, change.current_password, context.deed)
    password_hash = passwords.hashed(change.new_password)
    with context.writing() as session:
        (user := users.get(session, actor.name)).password_hash = password_hash
        users.end_sessions(session, user, but=actor.session_digest)


def _sign_in(context: Context, session: Session, user: User) -> SessionView:
    secret, actor = sessions.begin(session, user)
    audit.record(session, replace(context.deed, actor=actor))
    is_secure = context.request.url.scheme == "https" or context.control.settings.url.startswith("https:")
    context.response.set_cookie(COOKIE, secret, sessions.SESSION_SECONDS, secure=is_secure, httponly=True)
    return _view(actor, secret)


def _view(actor: Actor, cookie: str | None) -> SessionView:
    csrf_token = cookie and sessions.csrf_token_for(cookie)
    return SessionView(name=actor.name, role=actor.role, token_id=actor.token_id, csrf_token=csrf_token)
