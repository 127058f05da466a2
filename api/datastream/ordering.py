"""How a route hands its request to an operation, and answers with that."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from typing import Annotated
from uuid import UUID

from fastapi import Depends, Query
from sqlalchemy.orm import Session

from tailrace.api.context import Context, RequestContext
from tailrace.api.datastream import operation_steps, operation_views
from tailrace.api.datastream.orders import Order
from tailrace.api.datastream.translation.masks import Mask
from tailrace.api.datastream.translation.names import ResourceName
from tailrace.api.datastream.translation.objections import invalid
from tailrace.core.refusals import ConflictError, UnavailableError
from tailrace.core.schema import Json
from tailrace.models.tables import Operation
from tailrace.services import idempotency

# How long a call waits for workers, so that its answer is usually done already.
_PATIENCE_SECONDS = 5

UpdateMask = Annotated[str | None, Query(alias="updateMask", max_length=8192)]
ValidateOnly = Annotated[bool, Query(alias="validateOnly")]


@dataclass(frozen=True)
class _Clerk:
    context: RequestContext
    request_id: UUID | None = None

    async def take(
        self,
        name: ResourceName,
        body: Json | None = None,
        mask: Mask = None,
        *,
        validate_only: bool = False,
        force: bool = False,
    ) -> Json:
        context = self.context
        order = Order(context.deed.action, name, body or {}, mask, validate_only, force)
        operation_id = await context.write(partial(self._begin_once, order))
        # A server that is shutting down has stored it all the same.
        with suppress(UnavailableError):
            await context.poll(partial(operation_steps.advance, context.control, operation_id), _PATIENCE_SECONDS)
        return await context.read(partial(_view, operation_id))

    def _begin_once(self, order: Order, session: Session) -> str:
        context = self.context

        def begin() -> Json:
            return {"id": operation_steps.begin(session, context.control, context.deed, order).id}

        # A rehearsal must not use up the id of the request that follows it.
        if self.request_id is None or order.validate_only:
            return str(begin()["id"])
        key = f"{context.actor.name} requestId {self.request_id}"
        return str(idempotency.once(session, context.vault, key, asdict(order), begin, key_name="requestId")["id"])


def _view(operation_id: str, session: Session) -> Json:
    if operation := session.get(Operation, operation_id):
        return operation_views.view_of(session, operation)
    message = "This request has been taken before, and its operation has been deleted."
    raise ConflictError("operation_deleted", message, "Use a new requestId for a new request.")


async def _clerk(context: Context, request_id: Annotated[UUID | None, Query(alias="requestId")] = None) -> _Clerk:
    if request_id is not None and not request_id.int:
        raise invalid("requestId", "must not be the zero UUID.")
    return _Clerk(context, request_id)


Clerk = Annotated[_Clerk, Depends(_clerk)]
