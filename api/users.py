"""/api/v1/users"""

from datetime import datetime
from functools import partial
from typing import Annotated, Any

from fastapi import Query
from pydantic import BaseModel
from sqlalchemy import select

from tailrace.api.context import Context, IdempotencyKey, IfMatch
from tailrace.api.paging import Page, Pager, Search, by_name, containing, one_of
from tailrace.api.routing import ADMIN, new_router
from tailrace.core.roles import Role
from tailrace.models.tables import User
from tailrace.services.access import links, passwords, users
from tailrace.services.documents import require_version

router = new_router("access", "/users")


class UserView(BaseModel):
    name: str
    role: Role
    disabled: bool
    last_login_at: datetime | None
    etag: str
    created_at: datetime
    updated_at: datetime


class IssuedLink(BaseModel):
    url: str
    expires_at: datetime


_view = partial(UserView.model_validate, from_attributes=True)


@router.get("", response_model=Page[UserView], openapi_extra=ADMIN)
def list_users(
    context: Context,
    pager: Annotated[Pager, by_name(User)],
    q: Search = None,
    role: Annotated[list[Role] | None, Query()] = None,
) -> Any:
    """Everyone who can sign in."""
    with context.database.read() as session:
        return pager.page(session, select(User).where(*containing(User.name, q), *one_of(User.role, role)), _view)


@router.post("", status_code=201, response_model=UserView, openapi_extra=ADMIN)
def create_user(context: Context, new: users.NewUser, idempotency_key: IdempotencyKey = None) -> Any:
    """They can change the password once they have signed in."""
    password_hash = passwords.hashed(new.password)
    return context.create_once(
        idempotency_key, lambda session: _view(users.create(session, new.name, new.role, password_hash))
    )


@router.get("/{name}", openapi_extra=ADMIN)
def get_user(context: Context, name: str) -> UserView:
    """One user."""
    with context.database.read() as session:
        return context.tagged(_view(users.get(session, name)))


@router.patch("/{name}", openapi_extra=ADMIN)
def change_user(context: Context, name: str, change: users.UserChange, if_match: IfMatch = None) -> UserView:
    """It holds at once, for their sessions and tokens too. The last admin stays one."""
    password_hash = passwords.hashed(change.password) if change.password else None
    with context.writing() as session:
        require_version(user := users.get(session, name), if_match)
        users.change(session, user, change, password_hash)
        return context.tagged(_view(user))


@router.delete("/{name}", status_code=204, openapi_extra=ADMIN)
def delete_user(context: Context, name: str, if_match: IfMatch = None) -> None:
    """With their sessions and tokens."""
    with context.writing() as session:
        require_version(user := users.get(session, name), if_match)
        users.remove(session, user)


@router.post("/{name}/sign-in-link", status_code=201, response_model=IssuedLink, openapi_extra=ADMIN)
def create_sign_in_link(context: Context, name: str) -> Any:
    """It signs a browser in as this user, once, within a day. It replaces their last one."""
    with context.writing() as session:
        link, secret = links.create(session, users.get(session, name))
        return {"url": f"{context.control.settings.url}/sign-in#{secret}", "expires_at": link.expires_at}
