"""/api/v1/apply and /api/v1/export"""

from typing import Annotated, Any

from fastapi import Query
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from tailrace.api.connection_schemas import ListedConnection
from tailrace.api.context import Context
from tailrace.api.routing import new_router
from tailrace.core.config import Config
from tailrace.services import manifest
from tailrace.services.access import audit
from tailrace.services.stream_settings import NewStream

router = new_router("manifest")


class Manifest(Config):
    connections: list[ListedConnection] = Field([], max_length=500)
    streams: list[NewStream] = Field([], max_length=500)


class Applied(BaseModel):
    dry_run: bool
    changes: list[manifest.Change]


@router.post("/apply")
def apply_manifest(
    context: Context, _: Manifest, dry_run: Annotated[bool, Query(description="Only say what would change.")] = False
) -> Applied:
    """Does a PUT of each connection and stream: of all of them, or else of none. It deletes and starts nothing."""
    connections, streams = (context.body.get(kind, []) for kind in ("connections", "streams"))
    with context.rehearsing() if dry_run else context.writing() as session:
        changes = manifest.apply(session, context.editor(session), connections, streams)
    if dry_run:
        # It tells whether a password is the stored one, so it leaves a trace.
        with context.writing() as session:
            audit.note(session, "A dry run, which changed nothing.")
    return Applied(dry_run=dry_run, changes=changes)


@router.get("/export", response_model=Manifest)
def export_manifest(context: Context) -> Any:
    """Every connection and stream, with no secrets, as `apply` takes them."""
    return JSONResponse(context.read_now(manifest.export))
