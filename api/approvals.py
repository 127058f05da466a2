"""/api/v1/approvals: work that would destroy or spend much, and waits for a person."""

from datetime import datetime
from typing import Annotated, Any, Self

from fastapi import Path, Query
from pydantic import BaseModel, Field

from tailrace.api.context import Context
from tailrace.api.paging import Page, Pager, one_of, paged
from tailrace.api.routing import new_router
from tailrace.core.healing import ApprovalKind
from tailrace.models import stream_states
from tailrace.models.tables import Approval, ApprovalState, Stream, StreamObject
from tailrace.services import approvals, streams
from tailrace.services.access import audit
from tailrace.services.listing import Listing

router = new_router("approvals", "/approvals")

Id = Annotated[int, Path(ge=1, lt=2**63)]


class ApprovalView(BaseModel):
    id: int
    stream: str
    object: str
    kind: ApprovalKind
    state: ApprovalState = Field(description="It is withdrawn if its work is no longer needed, or has changed.")
    message: str = Field(description="What would be done, and why it waits.")
    size_bytes: int | None = Field(description="Of the table at the source.")
    rows: int | None = Field(description="That a sweep would delete; otherwise an estimate of the table's.")
    created_at: datetime
    decided_at: datetime | None
    decided_by: str | None

    @classmethod
    def of(cls, approval: Approval) -> Self:
        derived = {"stream": stream_states.of(approval.object).name, "object": approval.object.name}
        return cls.model_validate(
            {name: getattr(approval, name) for name in cls.model_fields.keys() - derived} | derived
        )


@router.get("", response_model=Page[ApprovalView])
def list_approvals(
    context: Context,
    pager: Annotated[Pager, paged(Listing(Approval.id, {"id": Approval.id}, "-id"))],
    stream: Annotated[str | None, Query(max_length=1024)] = None,
    object: Annotated[str | None, Query(max_length=1024)] = None,
    state: Annotated[list[ApprovalState] | None, Query()] = None,
) -> Any:
    """The latest first."""
    with context.database.read() as session:
        stream_id = None if stream is None else streams.get(session, stream).id
        filters = (*one_of(Stream.id, stream_id), *one_of(StreamObject.name, object), *one_of(Approval.state, state))
        return pager.page(session, approvals.every().where(*filters), ApprovalView.of)


@router.get("/{id}")
def get_approval(context: Context, id: Id) -> ApprovalView:
    """What it is for, with its size."""
    with context.database.read() as session:
        return ApprovalView.of(approvals.get(session, id))


@router.post("/{id}/approve")
def approve(context: Context, id: Id) -> ApprovalView:
    """The work goes ahead."""
    return _decide(context, id, approves=True)


@router.post("/{id}/decline")
def decline(context: Context, id: Id) -> ApprovalView:
    """The work is dropped. The object keeps a warning that says what it lacks, or is parked if it cannot go on."""
    return _decide(context, id, approves=False)


def _decide(context: Context, approval_id: int, *, approves: bool) -> ApprovalView:
    with context.writing() as session:
        approvals.decide(approval := approvals.get(session, approval_id), approves=approves)
        view = ApprovalView.of(approval)
        audit.note(session, f"The {view.kind} of {view.object} in stream {view.stream}.")
        return view
