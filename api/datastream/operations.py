"""…/operations"""

from typing import Annotated

from fastapi import Query
from sqlalchemy import select
from sqlalchemy.orm import Session

from tailrace.api.context import Context
from tailrace.api.datastream import operation_steps
from tailrace.api.datastream.listing import Filter, Paged, parse_filter
from tailrace.api.datastream.operation_views import ID_PREFIX, outline_of, view_of
from tailrace.api.datastream.routing import Parent, WideParent, body_of, new_router
from tailrace.api.datastream.translation.messages import OUTPUT, Message
from tailrace.api.datastream.translation.names import is_under
from tailrace.core.refusals import ConflictError, NotFoundError
from tailrace.core.schema import Json
from tailrace.models.tables import Operation

router = new_router("/operations")


@router.get("")
def list_operations(
    context: Context,
    parent: WideParent,
    paging: Paged,
    filter: Filter = "",
    _: Annotated[bool, Query(alias="returnPartialSuccess")] = False,
) -> Json:
    """The latest first. No location is ever out of reach, so a list is never partial."""
    passes = parse_filter(filter, ("name", "done", "metadata.target", "metadata.verb"))
    with context.database.read() as session:
        near = select(Operation).where(Operation.parent.startswith(parent.removesuffix("-"), autoescape=True))
        found = [each for each in session.scalars(near) if is_under(each.parent, parent) and passes(outline_of(each))]
        page = paging.page("operations", found, "createTime desc", lambda each: [f"{each.created_at:020.6f}", each.id])
        return page | ({"operations": [view_of(session, each) for each in page["operations"]]} if page else {})


@router.get("/{name}")
def get_operation(context: Context, parent: Parent, name: str) -> Json:
    with context.database.read() as session:
        return view_of(session, _get(session, parent, name))


@router.post("/{name}:cancel", dependencies=[body_of(Message(name=OUTPUT))])
def cancel_operation(context: Context, parent: Parent, name: str) -> Json:
    with context.writing() as session:
        operation_steps.cancel(session, _get(session, parent, name))
    return {}


@router.delete("/{name}")
def delete_operation(context: Context, parent: Parent, name: str) -> Json:
    with context.writing() as session:
        if (operation := _get(session, parent, name)).awaits:
            raise ConflictError("operation_unfinished", f"{name} is not done.", "Cancel it, or wait for it.")
        session.delete(operation)
    return {}


def _get(session: Session, parent: str, name: str) -> Operation:
    found = session.get(Operation, name.removeprefix(ID_PREFIX))
    if found is None or found.parent != parent:
        raise NotFoundError("operation_not_found", f"{parent} has no operation {name[:100]}.", "List its operations.")
    return found
