"""…/streams"""

from typing import Annotated

from tailrace.api.context import Context
from tailrace.api.datastream import homes
from tailrace.api.datastream.listing import Listed
from tailrace.api.datastream.ordering import Clerk, UpdateMask, ValidateOnly
from tailrace.api.datastream.routing import Id, Parent, WideParent, body_of, new_id, new_router
from tailrace.api.datastream.stream_views import view_of
from tailrace.api.datastream.translation.masks import parse_mask
from tailrace.api.datastream.translation.names import STREAMS, ResourceName
from tailrace.api.datastream.translation.strategies import RUN
from tailrace.api.datastream.translation.streams import STREAM
from tailrace.core.schema import Json
from tailrace.models.tables import Stream

router = new_router(f"/{STREAMS}")

Given = Annotated[Json, body_of(STREAM)]


@router.get("")
def list_streams(context: Context, parent: WideParent, listing: Listed) -> Json:
    with context.database.read() as session:
        found = homes.under(session, homes.all_of(Stream), parent)
        return listing.page(STREAMS, (view_of(stream, parent) for stream in found), "state")


@router.post("")
async def create_stream(
    clerk: Clerk,
    parent: Parent,
    id: Annotated[str, new_id("streamId")],
    stream: Given,
    validate_only: ValidateOnly = False,
    force: bool = False,
) -> Json:
    return await clerk.take(ResourceName(parent, STREAMS, id), stream, validate_only=validate_only, force=force)


@router.get("/{id}")
def get_stream(context: Context, parent: Parent, id: Id) -> Json:
    with context.database.read() as session:
        return view_of(homes.get(session, Stream, ResourceName(parent, STREAMS, id)), parent)


@router.patch("/{id}")
async def update_stream(
    clerk: Clerk,
    parent: Parent,
    id: Id,
    stream: Given,
    mask: UpdateMask = None,
    validate_only: ValidateOnly = False,
    force: bool = False,
) -> Json:
    name = ResourceName(parent, STREAMS, id)
    return await clerk.take(name, stream, parse_mask(STREAM, mask), validate_only=validate_only, force=force)


@router.post("/{id}:run")
async def run_stream(clerk: Clerk, parent: Parent, id: Id, request: Annotated[Json, body_of(RUN)]) -> Json:
    return await clerk.take(ResourceName(parent, STREAMS, id), request, force=request.get("force", False))


@router.delete("/{id}")
async def delete_stream(clerk: Clerk, parent: Parent, id: Id) -> Json:
    return await clerk.take(ResourceName(parent, STREAMS, id))
