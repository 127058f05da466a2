"""/api/v1/tokens"""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, Field

from tailrace.api.context import Context
from tailrace.api.paging import Page, Pager, Search, containing, paged
from tailrace.api.routing import VIEWER, new_router
from tailrace.core.roles import Role
from tailrace.core.schema import Json
from tailrace.models.tables import ApiToken
from tailrace.services.access import tokens
from tailrace.services.listing import Listing

router = new_router("access", "/tokens")

_LISTING = Listing(ApiToken.id, {"name": ApiToken.name, "created_at": ApiToken.created_at}, "created_at")


class TokenView(BaseModel):
    id: str
    name: str
    role: Role
    user: str | None = Field(description="Null for one that was made with the server's own token.")
    created_at: datetime
    expires_at: datetime | None
    last_used_at: datetime | None = Field(description="To within a minute.")


class IssuedToken(TokenView):
    token: str = Field(description="Only its digest is stored, so it is shown this once.")


@router.get("", response_model=Page[TokenView])
def list_tokens(context: Context, pager: Annotated[Pager, paged(_LISTING)], q: Search = None) -> Any:
    """Your own, or for an admin everyone's."""
    with context.database.read() as session:
        return pager.page(session, tokens.visible_to(context.actor).where(*containing(ApiToken.name, q)), _view)


@router.post("", status_code=201, response_model=IssuedToken, openapi_extra=VIEWER)
def create_token(context: Context, new: tokens.NewToken) -> Json:
    """It acts in your name."""
    with context.writing() as session:
        token, secret = tokens.create(session, context.actor, new)
        return _view(token) | {"token": secret}


@router.delete("/{id}", status_code=204, openapi_extra=VIEWER)
def revoke_token(context: Context, id: str) -> None:
    """It stops working at once."""
    with context.writing() as session:
        tokens.revoke(session, context.actor, id)


def _view(token: ApiToken) -> Json:
    return {name: getattr(token, name) for name in TokenView.model_fields} | {"user": token.user and token.user.name}
