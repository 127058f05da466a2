"""/api/v1/audit-log"""

from datetime import datetime
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, Field
from sqlalchemy import select

from tailrace.api.context import Context
from tailrace.api.paging import Page, Pager, Since, not_before, one_of, paged
from tailrace.api.routing import ADMIN, new_router
from tailrace.models.tables import AuditEntry, Outcome
from tailrace.services.listing import Listing

router = new_router("access", "/audit-log")


class AuditView(BaseModel):
    id: int
    at: datetime
    actor: str | None = Field(description="Null for an unknown name at sign-in, and for a command run on the server.")
    token: str | None = Field(description="The name of the token that was used.")
    address: str | None
    action: str = Field(description="The route's operationId.")
    path: str | None
    outcome: Outcome
    details: list[str]


@router.get("", response_model=Page[AuditView], openapi_extra=ADMIN)
def list_audit_entries(
    context: Context,
    pager: Annotated[Pager, paged(Listing(AuditEntry.id, {"at": AuditEntry.id}, "-at"))],
    actor: str | None = None,
    action: str | None = None,
    outcome: Outcome | None = None,
    since: Since = None,
) -> Any:
    """Every change, sign-in and refusal of a role, the latest first."""
    filters = (*one_of(AuditEntry.actor, actor), *one_of(AuditEntry.action, action))
    query = select(AuditEntry).where(*filters, *one_of(AuditEntry.outcome, outcome), *not_before(AuditEntry.at, since))
    with context.database.read() as session:
        return pager.page(session, query, partial(AuditView.model_validate, from_attributes=True))
