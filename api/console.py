"""Serves the web console: one page for all of its addresses, and that page's files."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse
from starlette.middleware.gzip import GZipMiddleware
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_BUILT = Path(__file__).with_name("static")
_SECTIONS = {"", "alerts", "connections", "new", "settings", "setup", "sign-in", "streams"}
_NOT_BUILT = "The console has not been built in this checkout. Run `make install`, and reload."
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'self'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)


class _Assets(StaticFiles):
    async def check_config(self) -> None:
        """A checkout may not have built them yet."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        # Each file's name has a hash of its content.
        response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
        return response


def mount_assets(app: FastAPI) -> None:
    app.mount("/assets", GZipMiddleware(_Assets(directory=_BUILT / "assets", check_dir=False), compresslevel=6))


def page_for(request: Request) -> Response | None:
    """For an address that no route has. None unless it is the console's, or a person has mistyped one."""
    first, *rest = request.scope["raw_path"].decode("latin-1").removeprefix("/").split("/")
    is_mistyped = first not in ("api", "assets") and "text/html" in request.headers.get("accept", "")
    if request.method not in ("GET", "HEAD") or not (first in _SECTIONS or is_mistyped):
        return None
    if not (index := _BUILT / "index.html").is_file():
        return PlainTextResponse(_NOT_BUILT, 503)
    # Relative, so that it also works under the prefix of a proxy.
    page = index.read_text().replace('<base href="/"', f'<base href="./{"../" * len(rest)}"')
    return HTMLResponse(page, 200 if first in _SECTIONS else 404, {"Content-Security-Policy": _POLICY})
