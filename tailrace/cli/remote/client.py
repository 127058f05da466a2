"""The API, as the CLI calls it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any
from urllib.parse import quote

from tailrace.cli.failure import Exit
from tailrace.cli.remote import credentials
from tailrace.cli.remote.errors import CommandError, local_error

# A job can take five minutes.
_ANSWER_SECONDS = 330
_LONGEST_PAGE = 1000


def path(*names: str) -> str:
    """Dots are escaped too, or a name of two would lead to another route."""
    if not all(names):
        raise local_error("invalid_request", "A name is empty.", "Check the variable that was to hold it.")
    refuse_url_as_name(names[min(1, len(names) - 1)])
    return "".join("/" + quote(name, safe="", errors="replace").replace(".", "%2E") for name in names)


def refuse_url_as_name(name: str) -> None:
    """Before it, and its password, are sent as a path that proxies log."""
    if "://" in name:
        raise local_error("invalid_request", "A URL stands where a name belongs.", "Give the name first.")


class Client:
    def __init__(self, url: str, token: str | None) -> None:
        import httpx

        self.url = url
        # A proxy's variables are meant for the way out, not for this machine.
        self.http = httpx.Client(base_url=f"{url}/api/v1", trust_env=not credentials.is_loopback(url))
        if token and not (token.isascii() and token.isprintable()):
            raise local_error("invalid_token", "The token has characters that no token has.", "Copy it again.")
        if token:
            self.http.headers["Authorization"] = f"Bearer {token}"

    def call(self, method: str, route: str, body: object = None, **parameters: Any) -> Any:
        import httpx

        try:
            response = self.http.request(
                method,
                route,
                content=None if body is None else json.dumps(body),
                headers={"Content-Type": "application/json"},
                params={name: value for name, value in parameters.items() if value is not None},
                timeout=httpx.Timeout(parameters.get("timeout", 0) + _ANSWER_SECONDS, connect=10),
            )
        except httpx.HTTPError as error:
            fix = "Start it with `tailrace serve`, or name it with --url or TAILRACE_URL."
            message = f"Tailrace does not answer at {self.url} ({type(error).__name__}: {error})."
            raise local_error("server_unreachable", message, fix, Exit.UNAVAILABLE) from None
        if response.status_code == httpx.codes.NO_CONTENT:
            return None
        with suppress(ValueError):
            if response.is_success:
                return response.json()
            if response.headers.get("content-type") == "application/problem+json":
                raise CommandError(self._for_a_terminal(response.json()))
        message = f"{self.url} answered {response.status_code}, and not as Tailrace does."
        raise local_error("server_unreachable", message, "Check the URL, and any proxy before it.", Exit.UNAVAILABLE)

    def _for_a_terminal(self, error: dict[str, Any]) -> dict[str, Any]:
        """The server's own advice is about HTTP headers."""
        if error.get("code") != "unauthorized":
            return error
        if "Authorization" in self.http.headers:
            detail = f"{self.url} does not accept the token: it is wrong, revoked, expired or another server's."
        else:
            detail = f"You are not signed in to {self.url}."
        fix = f"Run `tailrace login {self.url}`, set TAILRACE_TOKEN, or go to the folder where `tailrace serve` runs."
        return error | {"detail": detail, "fix": fix}

    def get(self, route: str, **parameters: Any) -> Any:
        return self.call("GET", route, **parameters)

    def items(self, route: str, limit: int | None = None, **parameters: Any) -> list[Any]:
        """From every page, up to `limit`."""
        return list(islice(self.each(route, min(_LONGEST_PAGE, limit or _LONGEST_PAGE), **parameters), limit))

    def each(self, route: str, page_size: int = _LONGEST_PAGE, **parameters: Any) -> Iterator[Any]:
        """A page is only asked for when it is reached."""
        cursor = None
        while True:
            page = self.get(route, limit=page_size, cursor=cursor, **parameters)
            yield from page["items"]
            if not (cursor := page["next"]):
                return
