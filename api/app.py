import threading
from importlib.metadata import version

from fastapi import APIRouter, Depends, FastAPI
from fastapi.security import HTTPBearer

from tailrace.api import connections, objects, streams
from tailrace.api.errors import ErrorDocument, handle_errors
from tailrace.api.gate import Gate
from tailrace.services.control import Control


def create_app(control: Control, token: str, stopping: threading.Event) -> FastAPI:
    # FastAPI's own documentation pages load scripts from a CDN.
    app = FastAPI(title="Tailrace", version=version("tailrace"), docs_url=None, redoc_url=None, redirect_slashes=False)
    app.state.control, app.state.stopping = control, stopping
    app.add_middleware(Gate, token=token)
    handle_errors(app)

    @app.get("/healthz", tags=["server"])
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    v1 = APIRouter(
        prefix="/api/v1",
        # The gate checks the token; this only says so in the OpenAPI document.
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        responses={"4XX": {"model": ErrorDocument, "description": "Refused"}},
        generate_unique_id_function=lambda route: route.name,
    )
    for resource in (connections, streams, objects):
        v1.include_router(resource.router)
    app.include_router(v1)
    return app
